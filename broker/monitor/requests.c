/* Checks each of the broker's requests against the table, and has it carried out. */
#include <fcntl.h>
#include <sys/stat.h>

#include "broker/monitor/monitor.h"

static const struct request_rule {
	size_t fd_count;
	bool has_reply;
} rules[] = {
#define X(type, handler, body, fds, has_reply) {fds, has_reply},
	MONITOR_REQUESTS(X)
#undef X
};

static int dispatch(const struct monitor_request *request, struct call *call)
{
	switch ((enum monitor_request_type)request->type) {
#define X(type, handler, body, fds, has_reply) \
	case MONITOR_##type:                   \
		return handler(&request->handler, call);
		MONITOR_REQUESTS(X)
#undef X
	default:
		return -EBADMSG;
	}
}

/* Asks nothing of the file's own file system, which could keep us waiting. */
static bool is_device(int fd)
{
	struct statx file;

	return !statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &file) &&
	       S_ISCHR(file.stx_mode);
}

int request_serve(int socket)
{
	struct monitor_request request = {0};
	struct call call = {.given_fd = -1};
	const struct request_rule *rule;
	int fds[MONITOR_MAX_FDS];
	size_t fd_count;
	ssize_t size = message_receive(socket, &request, sizeof(request), fds, &fd_count);

	if (size <= 0)
		return size && size != -ECONNRESET ? (int)size : -EPIPE;
	/* A refusal leaves the descriptors open: a socket can linger in close(), but not in exit.
	 */
	if (size != sizeof(request) || request.type >= MONITOR_REQUEST_TYPES)
		return -EBADMSG;
	rule = &rules[request.type];
	if (fd_count != rule->fd_count || (fd_count && !is_device(fds[0])))
		return -EBADMSG;
	if (fd_count)
		call.given_fd = fds[0];
	call.reply.error = dispatch(&request, &call);
	if (rule->has_reply)
		size = message_send(socket, &call.reply, sizeof(call.reply), call.reply_fds,
				    call.reply.error ? 0 : call.reply_fd_count);
	close_fd(&call.given_fd);
	while (call.reply_fd_count)
		close(call.reply_fds[--call.reply_fd_count]);
	return (int)MIN(size, 0);
}
