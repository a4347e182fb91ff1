/* Messages with descriptors, for both ends. */
#include <errno.h>
#include <sys/socket.h>

#include "broker/monitor/messages.h"

/* Room for any number: the kernel would close those that do not fit, and a close can block. */
union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(MONITOR_MAX_FDS * sizeof(int))];
};

ssize_t message_send(int socket, const void *body, size_t size, const int *fds, size_t count)
{
	union control control = {.header = {.cmsg_len = CMSG_LEN(count * sizeof(int)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS}};
	struct iovec part = {(void *)body, size};
	struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
	ssize_t sent;

	if (count) {
		memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	sent = sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	return sent < 0 ? -errno : sent;
}

ssize_t message_receive(int socket, void *body, size_t size, int fds[MONITOR_MAX_FDS],
			size_t *count)
{
	union control control = {0};
	struct iovec part = {body, size};
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};
	const ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);

	*count = 0;
	if (got < 0)
		return -errno;
	if (control.header.cmsg_type == SCM_RIGHTS)
		*count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
	memcpy(fds, CMSG_DATA(&control.header), *count * sizeof(int));
	return got;
}
