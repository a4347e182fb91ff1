/* Checks each of the broker's requests against the table, has it carried out, and answers. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "broker/monitor/monitor.h"

static const struct {
	int (*handle)(struct call *call);
	size_t fd_count;
} rules[] = {
#define X(type, handler, fds) {handler, fds},
	MONITOR_REQUESTS(X)
#undef X
};

int give_to_broker(struct call *call, int fd)
{
	if (fd >= 0)
		call->reply_fds[call->reply_fd_count++] = fd;
	return MIN(fd, 0);
}

int give_to_worker(const struct call *call, int fd)
{
	const ssize_t sent = fd < 0 ? fd : message_send(call->worker->files, "", 1, &fd, 1);

	close_fd(&fd);
	return (int)MIN(sent, 0);
}

void report_failure(uint32_t id, const char *step, int error)
{
	struct monitor_reply reply = {.kind = MONITOR_CHILD_FAILING, .id = id};

	snprintf(reply.failure, sizeof(reply.failure), "cannot %s: %s", step, strerror(-error));
	message_send(BROKER_SOCKET, &reply, sizeof(reply), NULL, 0);
}

/* Asks nothing of the file's own file system, which could keep us waiting. */
static bool is_device(int fd)
{
	struct statx file;

	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file) &&
	       S_ISCHR(file.stx_mode);
}

int request_serve(void)
{
	struct call call = {0};
	struct monitor_request *request = &call.request;
	int fds[MONITOR_MAX_FDS];
	size_t fd_count;
	ssize_t size = message_receive(BROKER_SOCKET, request, sizeof(*request), fds, &fd_count);

	if (size <= 0)
		return size && size != -ECONNRESET ? (int)size : -EPIPE;
	/* A refusal closes no descriptor: a socket can linger in close(), but not in exit(). */
	if (size != sizeof(*request) || request->type >= MONITOR_REQUEST_TYPES)
		return -EBADMSG;
	if (fd_count != rules[request->type].fd_count || (fd_count && !is_device(fds[0])))
		return -EBADMSG;
	if (!memchr(request->name, 0, sizeof(request->name)))
		return -EBADMSG;
	call.given_fd = fd_count ? fds[0] : -1;
	call.worker = worker_find(request->worker);
	call.reply.id = request->id;
	call.reply.error = rules[request->type].handle(&call);
	size = message_send(BROKER_SOCKET, &call.reply, sizeof(call.reply), call.reply_fds,
			    call.reply.error ? 0 : call.reply_fd_count);
	close_fd(&call.given_fd);
	while (call.reply_fd_count)
		close(call.reply_fds[--call.reply_fd_count]);
	return (int)MIN(size, 0);
}
