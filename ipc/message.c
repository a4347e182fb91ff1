#include "ipc/message.h"

#include <errno.h>
#include <sys/socket.h>

static const struct {
	const char *name;
	size_t size;
	unsigned routes;
	unsigned fds;
} types[] = {
#define X(type, body, route, fds) {#type, sizeof(struct body), route, fds},
	IPC_MESSAGES(X)
#undef X
};

/* Room for exactly one descriptor, though alignment may let the kernel fit a second. */
union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

const char *ipc_type_name(enum ipc_type type)
{
	return types[type].name;
}

size_t ipc_body_size(enum ipc_type type)
{
	return types[type].size;
}

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): these name members
#define TEXT(type, field) \
	{IPC_##type, offsetof(struct ipc_message, type.field) + \
		     sizeof(((struct ipc_message *)0)->type.field) - 1}
// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

/* Where each array of char in each message ends. `make lint` fails if one is missing. */
static const struct {
	enum ipc_type type;
	size_t last_byte;
} texts[] = {
	TEXT(OPEN_DEVICE, name),
	TEXT(OPEN_DEVICE, node),
	TEXT(ADD_ADDRESS, text),
	TEXT(ADD_ADDRESS, interface),
	TEXT(HELLO, name),
	TEXT(FATAL, text),
	TEXT(LOG, text),
	TEXT(ENDPOINT_STATUS, status.problem),
	TEXT(EVENT, text),
	TEXT(OPEN_RAW_UMAD, adapter),
	TEXT(OPEN_SHM, name),
	TEXT(UNLINK_SHM, name),
	TEXT(ADMIN_COMMAND, name),
	TEXT(ADMIN_DAEMON, version),
	TEXT(ADMIN_DAEMON, reload.reason),
	TEXT(ADMIN_PROVIDER, name),
	TEXT(ADMIN_PROVIDER, file),
	TEXT(ADMIN_PROVIDER, last_failure),
	TEXT(ADMIN_PROVIDER, grants.shm_prefix),
	TEXT(ADMIN_PROVIDER, refusals[0]),
	TEXT(ADMIN_PROVIDER, refusals[1]),
	TEXT(ADMIN_PORT, device),
	TEXT(ADMIN_PORT, provider),
	TEXT(ADMIN_PORT, problem),
	TEXT(ADMIN_ENDPOINT, device),
	TEXT(ADMIN_ENDPOINT, provider),
	TEXT(ADMIN_ENDPOINT, problem),
	TEXT(ADMIN_ENDPOINT, status.problem),
	TEXT(ADMIN_ADDRESS, text),
	TEXT(ADMIN_ADDRESS, interface),
	TEXT(ADMIN_ANSWER, refusal),
	TEXT(ADMIN_ANSWER, device),
	TEXT(ADMIN_EVENT, text),
	TEXT(ADMIN_SETTING, name),
	TEXT(ADMIN_SETTING, value),
	TEXT(ADMIN_SETTING, origin),
	TEXT(ADMIN_SETTING, after_restart),
	TEXT(ADMIN_NOTE, text),
	TEXT(ADMIN_DONE, text),
};

static void terminate_texts(struct ipc_message *message)
{
	/* Unrolled, this compiles to a switch. */
#pragma GCC unroll 128
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i].type == message->header.type)
			((char *)message)[texts[i].last_byte] = '\0';
}

int ipc_check(struct ipc_message *message, size_t size, unsigned fd_count, enum ipc_route route)
{
	const struct ipc_header *header = &message->header;

	if (size < sizeof(*header))
		return -EBADMSG;
	if (header->version != IPC_VERSION)
		return -EPROTONOSUPPORT;
	if (header->type >= IPC_TYPE_COUNT || !(types[header->type].routes & route) ||
	    size != sizeof(*header) + types[header->type].size ||
	    fd_count != types[header->type].fds)
		return -EBADMSG;
	if (header->type == IPC_CACHE_PAGE && message->CACHE_PAGE.count > IPC_CACHE_PAGE_SIZE)
		return -EBADMSG;
	terminate_texts(message);
	return 0;
}

int ipc_send(int socket, enum ipc_type type, const void *body, int fd)
{
	struct ipc_header header = {IPC_VERSION, type};
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)body, types[type].size}};
	struct msghdr packet = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
	union fd_control control;

	if (fd >= 0) {
		memset(&control, 0, sizeof(control));
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

/* Keeps the first descriptor of a packet, closes any others, and counts them all. */
static unsigned take_descriptors(struct msghdr *packet, int *first)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(packet);
	unsigned count = 0;

	if (control && control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS)
		for (; CMSG_LEN((count + 1) * sizeof(int)) <= control->cmsg_len; count++) {
			int fd;

			memcpy(&fd, CMSG_DATA(control) + count * sizeof(fd), sizeof(fd));
			if (count)
				close(fd);
			else
				*first = fd;
		}
	return count;
}

int ipc_receive(int socket, enum ipc_route route, struct ipc_message *message, int *fd)
{
	struct iovec whole = {message, sizeof(*message)};
	union fd_control control;
	struct msghdr packet = {.msg_iov = &whole, .msg_iovlen = 1};
	ssize_t size;
	unsigned fd_count;
	int error;

	/* Where no type has a descriptor, none is let in: the kernel drops them and says so. */
	if (route & WORKER_CALL) {
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	*fd = -1;
	/* A reset only says that the peer left mail unread; what it sent is still there. */
	do
		size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);
	while (size < 0 && (errno == EINTR || errno == ECONNRESET));
	if (size < 0)
		return -errno;
	fd_count = take_descriptors(&packet, fd);
	if (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		error = -EBADMSG;
	else
		error = size ? ipc_check(message, (size_t)size, fd_count, route) : -EPIPE;
	if (error)
		close_fd(fd);
	return error;
}

int ipc_receive_file(int socket)
{
	char byte;
	struct iovec whole = {&byte, sizeof(byte)};
	union fd_control control;
	struct msghdr packet = {.msg_iov = &whole,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};
	int fd = -EMFILE; /* the kernel drops one for which there is no room */

	if (recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0)
		return -ENOENT;
	take_descriptors(&packet, &fd);
	return fd;
}
