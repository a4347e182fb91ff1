#include "broker/clients/librdmacm.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <util/key.h>

#include "broker/broker.h"
#include "broker/config.h"

#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71 /* since Linux 5.14 */
#endif

enum {
	READ_WITHIN_MS = 50
};

static LIST_HEAD(, librdmacm_state) have_waited;

/* 0 where the kernel does not say. An accepted socket belongs to its client's namespace. */
static uint64_t namespace_of(int fd)
{
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
	return cookie;
}

static uint64_t own_namespace(void)
{
	static uint64_t cookie;
	int ends[2];

	if (!cookie && !socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		cookie = namespace_of(ends[0]);
		close(ends[0]);
		close(ends[1]);
	}
	return cookie;
}

static void forget_path(struct librdmacm_state *state)
{
	if (state->link.le_prev)
		LIST_REMOVE(state, link);
	state->link.le_prev = NULL;
	state->path_may_be_unread = false;
}

/* What is sent cannot be taken back, but librdmacm discards two replies that it reads together. */
static void spoil_unread_path(struct librdmacm_state *state)
{
	const struct acm_hdr request = {.opcode = ACM_OP_RESOLVE};
	struct acm_hdr error;

	client_reply_header(&error, &request, refusal_status(REFUSAL_OUT_OF_STEP), sizeof(error));
	send(state->fd, &error, sizeof(error), MSG_DONTWAIT | MSG_NOSIGNAL);
	/* It may only have been slow to wake. */
	timer_start(&loop, &state->timer, READ_WITHIN_MS);
}

/* A client that is in step reads its reply at once. One that is not gets only errors meanwhile. */
static void check_step(struct librdmacm_state *state)
{
	const struct inbox *inbox = inbox_of(state->fd);
	int unread = 0, unanswered = 0;

	/* In this order: it sends before it reads, so one that has just read has also sent. */
	ioctl(state->fd, SIOCOUTQ, &unread);
	ioctl(state->fd, SIOCINQ, &unanswered);
	if (unread || (!unanswered && !inbox->used))
		state->is_out_of_step = unread != 0;
	if (unread && state->path_may_be_unread)
		spoil_unread_path(state);
	forget_path(state);
}

static void reading_is_due(struct timer *timer)
{
	check_step(CONTAINER_OF(timer, struct librdmacm_state, timer));
}

void librdmacm_before_kernel_gets(const union ibv_gid *dgid)
{
	for (struct librdmacm_state *state = LIST_FIRST(&have_waited), *next; state; state = next) {
		next = LIST_NEXT(state, link);
		if (!memcmp(&state->awaited_gid, dgid, sizeof(*dgid)))
			check_step(state);
	}
}

void librdmacm_attach(struct librdmacm_state *state, int fd)
{
	const uint64_t cookie = namespace_of(fd);

	*state = (struct librdmacm_state){
		.timer.expired = reading_is_due,
		.fd = fd,
		.is_librdmacm = true,
		.is_in_other_namespace = cookie && cookie != own_namespace(),
	};
}

void librdmacm_detach(struct librdmacm_state *state)
{
	timer_stop(&loop, &state->timer);
	forget_path(state);
}

void librdmacm_qualify(const struct librdmacm_state *state, struct query *query)
{
	query->from_librdmacm = state->is_librdmacm;
	if (state->is_librdmacm && config.options.acme_plus_kernel_only && arguments.systemd)
		query->refusal = REFUSAL_KERNEL_ONLY;
	else if (state->is_in_other_namespace && key_is_ip(&query->question.destination))
		query->refusal = REFUSAL_NAMESPACE;
	else if (state->is_out_of_step)
		query->refusal = REFUSAL_OUT_OF_STEP;
}

static bool is_unnumbered_resolve(const struct acm_hdr *header)
{
	return header->version == ACM_VERSION && header->opcode == ACM_OP_RESOLVE && !header->tid;
}

void librdmacm_note_reply(struct librdmacm_state *state, const struct acm_hdr *request,
			  const struct acm_hdr *reply)
{
	forget_path(state);
	if (!state->is_librdmacm || !is_unnumbered_resolve(request))
		return;
	state->path_may_be_unread = !reply->status;
	/* One that was only slow must not need a pause to be served again. */
	if (!state->is_out_of_step || !timer_is_running(&state->timer))
		timer_start(&loop, &state->timer, READ_WITHIN_MS);
}

void librdmacm_note_wait(struct librdmacm_state *state, const union ibv_gid *dgid)
{
	if (!state->path_may_be_unread)
		return;
	state->awaited_gid = *dgid;
	LIST_INSERT_HEAD(&have_waited, state, link);
}

void librdmacm_note_restart(struct librdmacm_state *state)
{
	if (!state->is_librdmacm)
		return;
	state->path_may_be_unread = true;
	check_step(state);
}

bool librdmacm_may_give_up(const struct librdmacm_state *state, const struct inbox *inbox)
{
	return state->is_librdmacm && is_unnumbered_resolve(&inbox->message.hdr) &&
	       inbox->used == inbox->message.hdr.length && inbox->used < sizeof(inbox->bytes);
}

size_t librdmacm_second_request(const struct inbox *inbox)
{
	const size_t first = inbox->message.hdr.length;
	struct acm_hdr second;

	if (inbox->used < first + sizeof(second))
		return 0;
	memcpy(&second, inbox->bytes + first, sizeof(second));
	return is_unnumbered_resolve(&second) && inbox->used == first + second.length
		       ? second.length
		       : 0;
}
