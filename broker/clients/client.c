/*
 * A connection has one request in hand at a time, and nothing more is read from it until the reply
 * has gone. So it can cost only its inbox, a few replies and one look-up, however it behaves.
 * Events only put it in its user's queue, and users then take turns at one request each.
 */
#include "broker/clients/client.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/service.h"
#include "broker/clients/codecs.h"
#include "broker/clients/endpoint_queries.h"
#include "broker/clients/fd_store.h"
#include "broker/clients/inbox.h"
#include "broker/clients/stall_guard.h"
#include "broker/resolve/librdmacm.h"
#include "broker/resolve/request.h"
#include "ipc/paths.h"

#define CLIENT_EVENTS ((uint32_t)(EPOLLIN | EPOLLRDHUP | EPOLLET))

enum {
	/* Closing would kill a librdmacm program, so connections past the limit linger for errors.
	 */
	MAX_REFUSED = 32,
	/* Bounds the replies that lie unread in the kernel, which doubles the figure. */
	SEND_BUFFER_BYTES = 4096,
	LONG_REPLY_BYTES = SEND_BUFFER_BYTES / 2,
	STEPS_PER_TURN = LOOP_BATCH,
	/* While more events wait, a newcomer's may be among them, so collect those first. */
	STEPS_PER_CROWDED_TURN = 8,
};

struct client {
	struct watch watch;
	struct inbox *inbox;
	struct user *user;
	struct account *connection; /* NULL if it was refused */
	struct account *long_reader;
	struct account *turns;
	struct ticket ticket;
	struct request *request;
	uint8_t *unsent;
	size_t unsent_size;
	bool is_readable, has_hung_up, is_drained;
	bool ends_after_reply;
	bool is_retired;
	bool needs_guard;
	unsigned replays; /* brokers that have ended with its first request in hand */
	enum asker asker;
	struct store_place place;
	TAILQ_ENTRY(client) link; /* among the refused */
};

static TAILQ_HEAD(, client) refused = TAILQ_HEAD_INITIALIZER(refused);
static struct ledger turns;
static size_t refused_count;
static uint64_t refused_ever;

uint64_t clients_refused(void)
{
	return refused_ever;
}

static void client_close(struct client *client)
{
	if (client->request)
		request_abandon(client->request);
	store_leave(&client->place);
	if (client->connection) {
		account_refund(client->connection);
	} else {
		TAILQ_REMOVE(&refused, client, link);
		refused_count--;
	}
	if (client->long_reader)
		account_refund(client->long_reader);
	ticket_remove(&client->ticket);
	account_refund(client->turns);
	user_release(client->user);
	/* The service manager's copy would keep it open; a hang-up makes that let go too. */
	if (client->inbox->socket_inode)
		shutdown(client->watch.fd, SHUT_RDWR);
	if (client->replays)
		inbox_forget_replays(client->watch.fd);
	inbox_clear(client->inbox);
	free(client->unsent);
	loop_remove(&loop, &client->watch);
	guarded_close(client->watch.fd, client->is_drained || !client->needs_guard);
	free(client);
}

static void set_send_buffer(int fd, int size)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
}

/* In one call, since librdmacm reads only once. What does not fit replaces the unsent bytes. */
static int client_send(struct client *client, const void *reply, size_t size)
{
	const ssize_t sent = send(client->watch.fd, reply, size, MSG_DONTWAIT | MSG_NOSIGNAL);
	const size_t left = size - (size_t)MAX(sent, 0);
	uint8_t *rest = NULL;

	if (sent < 0 && errno != EAGAIN)
		return -errno;
	if (left) {
		rest = malloc(left);
		if (!rest)
			return -ENOBUFS;
		memcpy(rest, (const uint8_t *)reply + size - left, left);
	}
	if (client->unsent)
		free(client->unsent);
	client->unsent = rest;
	client->unsent_size = left;
	loop_change(&loop, &client->watch, CLIENT_EVENTS | (left ? EPOLLOUT : 0));
	return 0;
}

/* The request goes first: if the broker dies in between, a lost reply beats a doubled one. */
static int client_reply(struct client *client, size_t request_length, const void *reply,
			size_t size)
{
	inbox_consume(client->inbox, request_length);
	if (client->replays)
		inbox_forget_replays(client->watch.fd);
	client->replays = 0;
	return client_send(client, reply, size);
}

static int client_refuse(struct client *client, size_t length, uint8_t status)
{
	struct acm_hdr reply;

	client_reply_header(&reply, &client->inbox->message.hdr, status, sizeof(reply));
	return client_reply(client, length, &reply, sizeof(reply));
}

static int client_reply_with(struct client *client, size_t length, const struct answer *answer)
{
	struct acm_msg reply;

	return client_reply(client, length, &reply,
			    client_reply_resolve(&reply, &client->inbox->message, length, answer));
}

/* ib_acme reads a list in one call, so the buffer grows to take it, at the user's expense. */
static int client_reply_long(struct client *client, size_t length, const void *reply, size_t size)
{
	int error, unread = 0;

	if (size <= LONG_REPLY_BYTES)
		return client_reply(client, length, reply, size);
	if (!client->long_reader)
		client->long_reader = quota_charge(client->user, RESOURCE_LONG_READER);
	if (!client->long_reader)
		return client_refuse(client, length, ACM_STATUS_ENOMEM);
	if (!ioctl(client->watch.fd, SIOCOUTQ, &unread) && !unread)
		set_send_buffer(client->watch.fd, (int)sizeof(union long_reply));
	error = client_reply(client, length, reply, size);
	set_send_buffer(client->watch.fd, SEND_BUFFER_BYTES);
	return error;
}

/* Closes it, or queues it if it has more to do. -EAGAIN means that its inbox needs more bytes. */
static void client_continue(struct client *client, int error)
{
	const bool is_idle = !client->request && !client->unsent;

	if ((error && error != -EAGAIN) || (is_idle && client->ends_after_reply))
		client_close(client);
	else if (is_idle && !client->ticket.account &&
		 (client->is_readable || (!error && client->inbox->used)))
		ticket_queue(&client->ticket, client->turns);
}

static void client_answered(void *owner, const struct answer *answer)
{
	struct client *client = owner;
	size_t length;

	client->request = NULL;
	client_frame(&client->inbox->message.hdr, &length);
	client_continue(client, client_reply_with(client, length, answer));
}

static int client_resolve(struct client *client, size_t length)
{
	struct answer answer;
	struct query query;
	const uint8_t status = client_parse_resolve(&client->inbox->message, length, &query);

	if (status) {
		answer = (struct answer){.status = status, .refusal = REFUSAL_MALFORMED};
		totals_record(NULL, client->user, &answer, 0);
	} else {
		query.asker = client->asker;
		client->request =
			request_start(&query, client->user, client_answered, client, &answer);
	}
	return client->request ? 0 : client_reply_with(client, length, &answer);
}

static int client_serve(struct client *client, size_t length)
{
	static union long_reply reply;
	const struct acm_msg *request = &client->inbox->message;

	if (!client->connection)
		return client_refuse(client, length, ACM_STATUS_ENOMEM);
	if (client->replays > INBOX_MAX_REPLAYS)
		return client_refuse(client, length, refusal_status(REFUSAL_CRASHES));
	switch (request->hdr.version == ACM_VERSION ? request->hdr.opcode & ACM_OP_MASK : 0) {
	case ACM_OP_RESOLVE:
		return client_resolve(client, length);
	case ACM_OP_PERF_QUERY:
		return client_reply(client, length, &reply,
				    answer_perf_query(&reply, request, length));
	case ACM_OP_EP_QUERY:
		return client_reply_long(client, length, &reply,
					 answer_endpoint_query(&reply, request));
	default:
		return client_refuse(client, length, ACM_STATUS_EINVAL);
	}
}

/* Deals with the first message in the inbox. -EAGAIN if it is not all there. */
static int client_step(struct client *client)
{
	struct inbox *inbox = client->inbox;
	size_t length = MIN(inbox->to_skip, inbox->used);

	if (length) {
		inbox->to_skip -= (uint32_t)length;
		inbox_consume(inbox, length);
	}
	if (inbox->used < ACM_MSG_HDR_LENGTH)
		return -EAGAIN;
	switch (client_frame(&inbox->message.hdr, &length)) {
	case FRAME_WHOLE:
		return inbox->used < length ? -EAGAIN : client_serve(client, length);
	case FRAME_OVERSIZE:
		inbox->to_skip = (uint32_t)length - ACM_MSG_HDR_LENGTH;
		break;
	case FRAME_LOST:
		client->ends_after_reply = true;
		break;
	}
	return client_refuse(client, ACM_MSG_HDR_LENGTH, ACM_STATUS_EINVAL);
}

static ssize_t plain_receive(int fd, void *buffer, size_t room)
{
	const ssize_t size = recv(fd, buffer, room, MSG_DONTWAIT);

	return size < 0 ? -errno : size;
}

static int client_receive(struct client *client)
{
	struct inbox *inbox = client->inbox;
	const size_t room = sizeof(inbox->bytes) - inbox->used;
	const ssize_t size =
		client->needs_guard
			? guarded_receive(client->watch.fd, inbox->bytes + inbox->used, room)
			: plain_receive(client->watch.fd, inbox->bytes + inbox->used, room);

	/* A short read has emptied the socket, unless it stopped at an attached descriptor. */
	client->is_readable =
		size > 0 && ((size_t)size == room || client->has_hung_up || stall_guard_is_wary());
	client->is_drained = !size;
	if (size <= 0)
		return size ? (int)size : -EPIPE;
	inbox->used += (uint32_t)size;
	return 0;
}

static int client_discard(struct client *client)
{
	inbox_consume(client->inbox, client->inbox->used);
	return client->is_readable ? client_receive(client) : -EAGAIN;
}

static int client_work(struct client *client)
{
	int error;

	if (client->is_retired)
		return client_discard(client);
	if (client->unsent)
		return client_send(client, client->unsent, client->unsent_size);
	if (client->request)
		return 0;
	error = client_step(client);
	if (error != -EAGAIN || !client->is_readable)
		return error;
	error = client_receive(client);
	return error ? error : client_step(client);
}

bool clients_serve(void)
{
	int steps = loop.batch_size == LOOP_BATCH ? STEPS_PER_CROWDED_TURN : STEPS_PER_TURN;

	for (struct ticket *ticket; steps-- && (ticket = ledger_next_ticket(&turns));) {
		struct client *client = CONTAINER_OF(ticket, struct client, ticket);

		ticket_remove(ticket);
		client_continue(client, client_work(client));
	}
	return ledger_has_tickets(&turns);
}

static void client_ready(struct watch *watch, uint32_t events)
{
	struct client *client = CONTAINER_OF(watch, struct client, watch);

	client->is_readable |= (events & ~(uint32_t)EPOLLOUT) != 0;
	client->has_hung_up |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
	if (client->request && (events & (EPOLLHUP | EPOLLERR)))
		client_close(client);
	else if (!client->ticket.account)
		ticket_queue(&client->ticket, client->turns);
}

/* A TCP client has no uid, so its address stands in. */
static uint64_t owner_of(int fd)
{
	const int on = 1;
	struct ucred credentials = {.uid = (uid_t)-1};
	struct sockaddr_in peer = {0};
	socklen_t size = sizeof(credentials);

	if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) &&
	    credentials.uid != (uid_t)-1)
		return credentials.uid;
	size = sizeof(peer);
	getpeername(fd, (struct sockaddr *)&peer, &size);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	/* Any local user can pick any loopback address. */
	if (ntohl(peer.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
		peer.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return OWNER_TCP | peer.sin_addr.s_addr;
}

static void client_mark_refused(struct client *client)
{
	static struct log_source refusals;

	log_from(&refusals, refused_ever++ ? LOG_INFO : LOG_WARNING,
		 "%s holds its share of the %zu connections, and gets errors on more",
		 user_name(client->user), quota_limit(RESOURCE_CONNECTION));
	client->user->connections_refused++;
	/* They take descriptors from the reserve, which is small under a low limit. */
	if (refused_count >= MIN(MAX_REFUSED, 1 + quota_limit(RESOURCE_CONNECTION) / 16))
		client_close(TAILQ_FIRST(&refused));
	refused_count++;
	TAILQ_INSERT_TAIL(&refused, client, link);
}

/*
 * Closing a connection would kill a librdmacm program with SIGPIPE, and errors would leave forked
 * ones waiting for each other's replies. At the end of the stream, each goes to the kernel.
 */
static void client_retire(struct client *client)
{
	client->is_retired = true;
	shutdown(client->watch.fd, SHUT_WR);
}

static bool was_retired(int fd)
{
	return send(fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 && errno == EPIPE;
}

static struct client *client_new(int fd, bool is_librdmacm, bool is_stored)
{
	struct client *client = calloc(1, sizeof(*client));
	struct user *user = client ? user_hold(owner_of(fd)) : NULL;

	if (user)
		*client = (struct client){.watch = {fd, CLIENT_EVENTS, client_ready},
					  .inbox = inbox_of(fd),
					  .user = user,
					  .turns = ledger_charge(&turns, user->owner, SIZE_MAX)};
	if (!user || !client->turns || !client->inbox || loop_add(&loop, &client->watch)) {
		if (user && client->turns)
			account_refund(client->turns);
		if (user)
			user_release(user);
		free(client);
		shutdown(fd, SHUT_RDWR);
		guarded_close(fd, false);
		return NULL;
	}
	set_send_buffer(fd, SEND_BUFFER_BYTES);
	client->needs_guard = stall_guard_is_needed(fd);
	if (is_librdmacm)
		client->asker = librdmacm_asker(fd);
	if (is_librdmacm && (!config_offers_librdmacm_socket() || was_retired(fd)))
		client_retire(client);
	client->connection = quota_charge(user, RESOURCE_CONNECTION);
	if (client->connection)
		store_enter(&client->place, fd, user, is_stored);
	else
		client_mark_refused(client);
	return client;
}

void client_adopt(int fd)
{
	client_new(fd, false, false);
}

void client_adopt_librdmacm(int fd)
{
	client_new(fd, true, false);
}

void client_adopt_stored(int fd)
{
	struct client *client = client_new(fd, socket_has_path(fd, LIBRDMACM_SOCKET_PATH), true);

	if (client) {
		client->replays = inbox_replays(fd);
		ticket_queue(&client->ticket, client->turns);
	}
}
