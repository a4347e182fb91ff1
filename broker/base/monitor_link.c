/*
 * The monitor ends when its socket is full, as it never waits. So only a window of requests is with
 * it at a time, and the rest wait here. They are bounded by their callers, each of which has one
 * call open, and has to hear from the monitor before it goes on to another.
 */
#include "broker/base/monitor_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/base/broker.h"
#include "broker/base/confinement.h"

enum {
	WINDOW = 32,
	OVERDUE_MS = 1000,
	START_WAIT_MS = 20000, /* a driver can take seconds to open an adapter */
	STOP_WAIT_MS = 5000,
};

struct unsent {
	TAILQ_ENTRY(unsent) link;
	struct monitor_request request;
	int fd;
};

static void socket_ready(struct watch *watch, uint32_t events);
static void answer_is_late(struct timer *timer);

static struct watch monitor = {-1, EPOLLIN, socket_ready};
static struct timer patience = {.expired = answer_is_late};
static struct confinement confinement;
static LIST_HEAD(, monitor_call) open_calls;
static TAILQ_HEAD(, unsent) queue = TAILQ_HEAD_INITIALIZER(queue);
static unsigned unanswered;
static bool is_overdue, has_said_why, is_stopping;

const struct confinement *monitor_confinement(void)
{
	return &confinement;
}

bool monitor_is_running(void)
{
	return monitor.fd >= 0;
}

bool monitor_is_overdue(void)
{
	return is_overdue;
}

static void dequeue(struct unsent *unsent)
{
	TAILQ_REMOVE(&queue, unsent, link);
	close_fd(&unsent->fd);
	free(unsent);
}

/* After a failure, which is for want of memory, the timer has it tried again. */
static void send_queue(void)
{
	QUEUE_FOREACH_SAFE(next, &queue, link) {
		if (unanswered == WINDOW ||
		    message_send(monitor.fd, &next->request, sizeof(next->request), &next->fd,
				 next->fd >= 0) < 0)
			break;
		unanswered++;
		dequeue(next);
	}
	if ((unanswered || !TAILQ_EMPTY(&queue)) && !timer_is_running(&patience))
		timer_start(&loop, &patience, OVERDUE_MS);
}

/* Returns the request's id. */
static uint32_t enqueue(const struct monitor_request *request, int fd)
{
	static uint32_t last_id;
	struct unsent *unsent = must(malloc(sizeof(*unsent)));

	last_id = last_id % UINT32_MAX + 1;
	unsent->request = *request;
	unsent->request.id = last_id;
	unsent->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	/* Without its file the request would be malformed. This one is merely refused. */
	if (fd >= 0 && unsent->fd < 0)
		unsent->request =
			(struct monitor_request){.type = MONITOR_OPEN_UMAD, .id = last_id};
	TAILQ_INSERT_TAIL(&queue, unsent, link);
	send_queue();
	return last_id;
}

void monitor_ask(struct monitor_call *call, const struct monitor_request *request, int fd)
{
	if (!call) {
		enqueue(request, fd);
		return;
	}
	monitor_cancel(call);
	call->request = *request;
	call->request.id = enqueue(request, fd);
	call->result = (struct monitor_result){.fds = {-1, -1}};
	call->is_open = true;
	LIST_INSERT_HEAD(&open_calls, call, link);
}

void monitor_kill(const struct monitor_call *call)
{
	const struct monitor_request end = {.type = MONITOR_END_CHILD, .number = call->request.id};

	if (call->is_open)
		enqueue(&end, -1);
}

static void close_files(struct monitor_result *result)
{
	ARRAY_FOREACH(fd, result->fds, ARRAY_SIZE(result->fds))
		close_fd(fd);
}

static void call_close(struct monitor_call *call)
{
	LIST_REMOVE(call, link);
	call->is_open = false;
}

void monitor_cancel(struct monitor_call *call)
{
	struct unsent *unsent;

	if (!call->is_open)
		return;
	TAILQ_FOREACH(unsent, &queue, link)
		if (unsent->request.id == call->request.id)
			break;
	if (unsent)
		dequeue(unsent);
	else
		monitor_kill(call);
	call_close(call);
	close_files(&call->result);
}

/* The callback may use the call again. */
static void call_finish(struct monitor_call *call)
{
	struct monitor_result result = call->result;

	call_close(call);
	call->finished(call, &result);
	close_files(&result);
}

static size_t files_expected(const struct monitor_call *call)
{
	if (call->request.type == MONITOR_START_WORKER)
		return 2;
	return call->request.type == MONITOR_READ_CONFIG ||
	       (call->request.type == MONITOR_OPEN_UVERBS && !call->request.worker);
}

static void call_advance(struct monitor_call *call, const struct monitor_reply *reply)
{
	struct monitor_result *result = &call->result;

	if (reply->kind == MONITOR_CHILD_FAILING) {
		COPY_TEXT(result->failure, reply->failure);
	} else if (reply->kind == MONITOR_CHILD_ENDED) {
		result->status = reply->status;
		if (!call->started && !result->error)
			result->error =
				WIFEXITED(reply->status) ? -WEXITSTATUS(reply->status) : -EINTR;
		call_finish(call);
	} else if (reply->kind == MONITOR_ANSWERED) {
		result->error = reply->error;
		result->pid = reply->pid;
		result->umad_agent = reply->umad_agent;
		result->gets_reports = reply->gets_reports;
		/* The kernel drops the descriptors for which we have no room. */
		if (!result->error && files_expected(call) &&
		    result->fds[files_expected(call) - 1] < 0)
			result->error = -EMFILE;
		if (!result->pid)
			call_finish(call);
		else if (result->error)
			monitor_kill(call);
		else if (call->started)
			call->started(call, result);
	}
}

static void note_answer(void)
{
	if (is_overdue)
		log_notice("ibacm-monitor answers again");
	is_overdue = false;
	unanswered--;
	timer_stop(&loop, &patience);
	send_queue();
}

static void reply_received(const struct monitor_reply *reply, const int *fds, size_t fd_count)
{
	struct monitor_call *call;

	LIST_FOREACH(call, &open_calls, link)
		if (call->request.id == reply->id)
			break;
	for (size_t i = 0; i < fd_count; i++)
		if (call && i < ARRAY_SIZE(call->result.fds))
			call->result.fds[i] = fds[i];
		else
			close(fds[i]);
	if (reply->kind == MONITOR_ANSWERED && unanswered)
		note_answer();
	if (call) {
		call_advance(call, reply);
	} else if (!reply->id && reply->kind == MONITOR_CHILD_FAILING) {
		log_error("ibacm-monitor: %s", reply->failure);
		has_said_why = true;
	} else if (!reply->id && reply->kind == MONITOR_ANSWERED) {
		confinement.layers = SANDBOX_NO_NEW_PRIVS | SANDBOX_SECCOMP;
		confinement.capabilities = reply->capabilities;
	}
}

/* Its socket closes a moment before it can be reaped. */
static void monitor_gone(void)
{
	int status = 0;

	loop_remove(&loop, &monitor);
	close_fd(&monitor.fd);
	timer_stop(&loop, &patience);
	is_overdue = false;
	waitpid((pid_t)confinement.pid, &status, 0);
	if (WIFSIGNALED(status))
		log_error("ibacm-monitor was killed by signal %d (%s)", WTERMSIG(status),
			  strsignal(WTERMSIG(status)));
	else if (!has_said_why && !is_stopping)
		log_error("ibacm-monitor exited with status %d", WEXITSTATUS(status));
}

static void receive_replies(void)
{
	while (monitor_is_running()) {
		struct monitor_reply reply;
		int fds[MONITOR_MAX_FDS];
		size_t count;
		const ssize_t size =
			message_receive(monitor.fd, &reply, sizeof(reply), fds, &count);

		if (size == sizeof(reply))
			reply_received(&reply, fds, count);
		else if (!size)
			monitor_gone();
		else if (size != -ECONNRESET) /* which only says that it left requests unread */
			return;
	}
}

static void socket_ready(struct watch *watch UNUSED, uint32_t events UNUSED)
{
	receive_replies();
}

static void answer_is_late(struct timer *timer)
{
	/* It may be the broker that was held up. */
	receive_replies();
	if (!monitor_is_running())
		return;
	if (unanswered && !timer_is_running(timer) && !is_overdue) {
		log_warning("ibacm-monitor does not answer; until it does, no worker can start or "
			    "open a device");
		is_overdue = true;
	}
	send_queue();
}

static bool await_replies(uint64_t deadline_ms)
{
	struct pollfd watched = {monitor.fd, POLLIN, 0};
	const uint64_t now = now_ms();

	if (!monitor_is_running() || now >= deadline_ms)
		return false;
	poll(&watched, 1, (int)(deadline_ms - now));
	receive_replies();
	return true;
}

void monitor_await_answers(void)
{
	const uint64_t deadline = now_ms() + START_WAIT_MS;

	while (unanswered && await_replies(deadline))
		continue;
}

int monitor_adopt(pid_t pid, int socket)
{
	confinement.pid = (uint32_t)pid;
	monitor.fd = socket;
	unanswered = 1;
	monitor_await_answers();
	if (confinement.layers)
		return loop_add(&loop, &monitor);
	return monitor_is_running() ? -ETIMEDOUT : -EPIPE;
}

void monitor_stop(void)
{
	const uint64_t deadline = now_ms() + STOP_WAIT_MS;

	is_stopping = true;
	LIST_INIT(&open_calls);
	shutdown(monitor.fd, SHUT_WR);
	while (await_replies(deadline))
		continue;
}
