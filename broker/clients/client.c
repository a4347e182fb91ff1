/*
 * A connection has one request in hand at a time, and nothing more is read from it until the reply
 * has gone. So it can cost only its inbox, one reply and one look-up, however it behaves.
 */
#include "broker/clients/client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "broker/broker.h"
#include "broker/clients/endpoint_queries.h"
#include "broker/clients/fd_store.h"
#include "broker/clients/inbox.h"
#include "broker/clients/request.h"
#include "broker/clients/stall_guard.h"

enum {
	/* Closing would kill a librdmacm program, so connections past the limit linger for errors.
	 */
	MAX_REFUSED = 64,
	/* What all the remainders of long replies may take, beyond which their readers are dropped.
	 */
	MAX_LONG_UNSENT_BYTES = 16 << 20,
};

struct client {
	struct watch watch;
	struct inbox *inbox;
	struct account *account; /* NULL if it was refused */
	struct request *request;
	uint8_t *unsent;
	size_t unsent_size;
	bool ends_after_reply;
	bool is_drained;
	struct store_place place;
	TAILQ_ENTRY(client) link; /* among the refused */
};

static TAILQ_HEAD(, client) refused = TAILQ_HEAD_INITIALIZER(refused);
static size_t refused_count, long_unsent_bytes;
static uint64_t refused_ever;

uint64_t clients_refused(void)
{
	return refused_ever;
}

static size_t long_part(size_t size)
{
	return size > sizeof(struct acm_msg) ? size : 0;
}

static void client_drop_unsent(struct client *client)
{
	long_unsent_bytes -= long_part(client->unsent_size);
	free(client->unsent);
	client->unsent = NULL;
	client->unsent_size = 0;
}

static void client_close(struct client *client)
{
	if (client->request)
		request_abandon(client->request);
	store_leave(&client->place);
	if (client->account) {
		quota_refund(client->account, RESOURCE_CONNECTION);
	} else {
		TAILQ_REMOVE(&refused, client, link);
		refused_count--;
	}
	/* The service manager's copy would keep it open; a hang-up makes that let go too. */
	if (client->inbox->socket_inode)
		shutdown(client->watch.fd, SHUT_RDWR);
	inbox_clear(client->inbox);
	client_drop_unsent(client);
	loop_remove(&loop, &client->watch);
	guarded_close(client->watch.fd, client->is_drained);
	free(client);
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
		if (long_unsent_bytes + long_part(left) > MAX_LONG_UNSENT_BYTES ||
		    !(rest = malloc(left)))
			return -ENOBUFS;
		memcpy(rest, (const uint8_t *)reply + size - left, left);
	}
	if (client->unsent)
		client_drop_unsent(client);
	client->unsent = rest;
	client->unsent_size = left;
	long_unsent_bytes += long_part(left);
	return 0;
}

/* The request goes first: if the broker dies in between, a lost reply beats a doubled one. */
static int client_reply(struct client *client, size_t request_length, const void *reply,
			size_t size)
{
	inbox_consume(client->inbox, request_length);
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

static void client_continue(struct client *client, int error);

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
		answer = (struct answer){.status = status};
		totals_count(status);
	} else {
		client->request =
			request_start(&query, client->account, client_answered, client, &answer);
	}
	return client->request ? 0 : client_reply_with(client, length, &answer);
}

static int client_serve(struct client *client, size_t length)
{
	static union long_reply reply;
	const struct acm_msg *request = &client->inbox->message;

	if (!client->account)
		return client_refuse(client, length, ACM_STATUS_ENOMEM);
	switch (request->hdr.version == ACM_VERSION ? request->hdr.opcode & ACM_OP_MASK : 0) {
	case ACM_OP_RESOLVE:
		return client_resolve(client, length);
	case ACM_OP_PERF_QUERY:
		return client_reply(client, length, &reply,
				    answer_perf_query(&reply, request, length));
	case ACM_OP_EP_QUERY:
		return client_reply(client, length, &reply, answer_endpoint_query(&reply, request));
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

static void client_continue(struct client *client, int error)
{
	while (!error && !client->request && !client->unsent)
		error = client->ends_after_reply ? -EPROTO : client_step(client);
	if (error && error != -EAGAIN)
		client_close(client);
	else if (!client->request)
		loop_change(&loop, &client->watch, client->unsent ? EPOLLOUT : EPOLLIN);
}

static int client_receive(struct client *client)
{
	struct inbox *inbox = client->inbox;
	const ssize_t size = guarded_receive(client->watch.fd, inbox->bytes + inbox->used,
					     sizeof(inbox->bytes) - inbox->used);

	client->is_drained = !size;
	if (size <= 0)
		return size ? (int)size : -EPIPE;
	inbox->used += (uint32_t)size;
	return 0;
}

static void client_ready(struct watch *watch, uint32_t events)
{
	struct client *client = CONTAINER_OF(watch, struct client, watch);

	/* Few clients send while they wait, so the watch is turned off only for those that do. */
	if (client->request && !(events & (EPOLLHUP | EPOLLERR)))
		loop_change(&loop, watch, 0);
	else if (client->request)
		client_close(client);
	else if (client->unsent)
		client_continue(client, client_send(client, client->unsent, client->unsent_size));
	else
		client_continue(client, client_receive(client));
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
		peer.sin_addr.s_addr = 0;
	return UINT64_C(1) << 32 | peer.sin_addr.s_addr;
}

static void client_mark_refused(struct client *client, uint64_t owner)
{
	static struct log_source refusals;

	log_from(&refusals, refused_ever++ ? LOG_INFO : LOG_WARNING,
		 "%s %u holds its share of the %zu connections, and gets errors on more",
		 owner >> 32 ? "TCP client" : "user", (uint32_t)owner,
		 quota_limit(RESOURCE_CONNECTION));
	if (refused_count == MAX_REFUSED)
		client_close(TAILQ_FIRST(&refused));
	refused_count++;
	TAILQ_INSERT_TAIL(&refused, client, link);
}

void client_adopt(int fd, bool is_stored)
{
	const uint64_t owner = owner_of(fd);
	struct client *client = calloc(1, sizeof(*client));

	if (client) {
		client->watch = (struct watch){fd, EPOLLIN, client_ready};
		client->inbox = inbox_of(fd);
	}
	if (!client || !client->inbox || loop_add(&loop, &client->watch)) {
		free(client);
		shutdown(fd, SHUT_RDWR);
		guarded_close(fd, false);
		return;
	}
	client->account = quota_connect(owner);
	if (client->account)
		store_enter(&client->place, fd, client->account, is_stored);
	else
		client_mark_refused(client, owner);
	if (is_stored)
		client_continue(client, 0);
}
