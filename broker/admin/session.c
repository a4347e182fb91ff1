#include "broker/admin/session.h"

#include <sys/socket.h>

#include "broker/base/broker.h"
#include "broker/clients/stall_guard.h"

enum {
	ROOT_SESSIONS = 32,
	USER_SESSIONS = 256,
	/* Once half of the users' sessions are taken, each user gets one. */
	SESSIONS_PER_USER = 8,
	TIME_TO_READ_MS = 5000
};

/* Root's come first. A slot is free while its channel is closed. */
static struct session sessions[ROOT_SESSIONS + USER_SESSIONS];
static session_fn *run_command;

static void session_stop_waiting(struct session *session)
{
	timer_stop(&loop, &session->deadline);
	if (session->request)
		request_abandon(session->request);
	session->request = NULL;
	session->review = NULL;
}

static void session_close(struct session *session)
{
	session_stop_waiting(session);
	channel_close(&session->channel);
	if (session->account)
		account_refund(session->account);
	session->account = NULL;
}

static void reader_too_slow(struct timer *timer)
{
	session_close(CONTAINER_OF(timer, struct session, deadline));
}

void session_wait(struct session *session, session_fn *review, void (*expired)(struct timer *timer),
		  uint64_t deadline_ms)
{
	session->review = review;
	session->deadline.expired = expired;
	timer_start(&loop, &session->deadline, deadline_ms);
}

void session_finish(struct session *session, int error, const char *text)
{
	IPC_BODY(ADMIN_DONE, done);

	done.error = (uint32_t)-error;
	done.count = session->count;
	COPY_TEXT(done.text, text);
	session_stop_waiting(session);
	channel_send(&session->channel, IPC(ADMIN_DONE, &done));
	if (session->account)
		session_wait(session, NULL, reader_too_slow, TIME_TO_READ_MS);
}

void session_time_out(struct timer *timer)
{
	session_finish(CONTAINER_OF(timer, struct session, deadline), -ETIMEDOUT,
		       "the provider did not respond in time");
}

struct session *session_next_waiting(const struct session *previous, session_fn *review)
{
	for (size_t i = previous ? (size_t)(previous - sessions) + 1 : 0; i < ARRAY_SIZE(sessions);
	     i++)
		if (sessions[i].review && (!review || sessions[i].review == review))
			return &sessions[i];
	return NULL;
}

static void session_broken(struct channel *channel, int error UNUSED)
{
	session_close(CONTAINER_OF(channel, struct session, channel));
}

static void session_received(struct channel *channel, struct ipc_message *message, int fd UNUSED)
{
	struct session *session = CONTAINER_OF(channel, struct session, channel);

	if (timer_is_running(&session->deadline) || session->request) {
		session_close(session);
		return;
	}
	session->command = message->ADMIN_COMMAND;
	session->started_us = now_us();
	session->count = 0;
	run_command(session);
}

static uid_t user_of(int fd)
{
	struct ucred peer = {.uid = (uid_t)-1};
	socklen_t size = sizeof(peer);

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return peer.uid;
}

static void close_unread(int fd)
{
	guarded_close(fd, false);
}

static void refuse(int fd, int error, const char *text)
{
	IPC_BODY(ADMIN_DONE, done);

	done.error = (uint32_t)-error;
	done.refuses_session = true;
	COPY_TEXT(done.text, text);
	ipc_send(fd, IPC(ADMIN_DONE, &done), -1);
	close_unread(fd);
}

static struct session *find_free(struct session *first, size_t count)
{
	ARRAY_FOREACH(session, first, count)
		if (!session->channel.loop)
			return session;
	return NULL;
}

void session_open_for_root(int fd, session_fn *run)
{
	struct session *session = find_free(sessions, ROOT_SESSIONS);

	/* The socket's mode says the same, but modes can be changed. */
	if (user_of(fd)) {
		refuse(fd, -EPERM, "only root may do that");
	} else if (!session) {
		refuse(fd, -EUSERS,
		       "ibacm already serves as many administrators as it can; end another "
		       "ibacmctl, such as an `events -f`");
	} else {
		*session = (struct session){.channel = {.route = FROM_ADMIN,
							.received = session_received,
							.broken = session_broken}};
		run_command = run;
		channel_open(&session->channel, &loop, fd);
	}
}

size_t session_count_users(void)
{
	size_t count = 0;

	ARRAY_FOREACH(session, sessions + ROOT_SESSIONS, USER_SESSIONS)
		count += session->account != NULL;
	return count;
}

static bool user_has_room(uid_t user)
{
	size_t held = 0;

	ARRAY_FOREACH(session, sessions + ROOT_SESSIONS, USER_SESSIONS)
		held += session->account && session->account->user == user;
	return held < (session_count_users() < USER_SESSIONS / 2 ? SESSIONS_PER_USER : 1);
}

struct session *session_open_for_user(int fd)
{
	struct session *session = find_free(sessions + ROOT_SESSIONS, USER_SESSIONS);
	const uid_t user = user_of(fd);
	struct account *account =
		session && user_has_room(user)
			? quota_charge(&(struct user){.owner = user}, RESOURCE_CONNECTION)
			: NULL;

	if (!account) {
		refuse(fd, -EUSERS,
		       session ? "this user has too many connections to ibacm; try again"
			       : "too many users are reading ibacm's status; try again");
		return NULL;
	}
	*session = (struct session){
		.channel = {.broken = session_broken, .close_socket = close_unread},
		.account = account,
		.started_us = now_us(),
	};
	if (!channel_open(&session->channel, &loop, fd))
		return session;
	session_close(session);
	return NULL;
}
