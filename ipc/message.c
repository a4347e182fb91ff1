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

#define TERMINATE(field) ((field)[sizeof(field) - 1] = '\0')

static void terminate_texts(struct ipc_message *message)
{
	switch (message->header.type) {
	case IPC_OPEN_DEVICE:
		TERMINATE(message->OPEN_DEVICE.name);
		TERMINATE(message->OPEN_DEVICE.node);
		break;
	case IPC_ADD_ADDRESS:
		TERMINATE(message->ADD_ADDRESS.text);
		TERMINATE(message->ADD_ADDRESS.interface);
		break;
	case IPC_HELLO:
		TERMINATE(message->HELLO.name);
		break;
	case IPC_ENDPOINT_STATUS:
		TERMINATE(message->ENDPOINT_STATUS.status.problem);
		break;
	case IPC_EVENT:
		TERMINATE(message->EVENT.text);
		break;
	case IPC_OPEN_RAW_UMAD:
		TERMINATE(message->OPEN_RAW_UMAD.adapter);
		break;
	case IPC_OPEN_SHM:
	case IPC_UNLINK_SHM:
		TERMINATE(message->OPEN_SHM.name);
		break;
	case IPC_FATAL:
	case IPC_LOG:
	case IPC_ADMIN_NOTE:
		TERMINATE(message->LOG.text);
		break;
	case IPC_ADMIN_COMMAND:
		TERMINATE(message->ADMIN_COMMAND.name);
		break;
	case IPC_ADMIN_DAEMON:
		TERMINATE(message->ADMIN_DAEMON.version);
		TERMINATE(message->ADMIN_DAEMON.reload.reason);
		break;
	case IPC_ADMIN_PROVIDER:
		TERMINATE(message->ADMIN_PROVIDER.name);
		TERMINATE(message->ADMIN_PROVIDER.file);
		TERMINATE(message->ADMIN_PROVIDER.last_failure);
		TERMINATE(message->ADMIN_PROVIDER.grants.shm_prefix);
		TERMINATE(message->ADMIN_PROVIDER.refusals[GRANT_UMAD]);
		TERMINATE(message->ADMIN_PROVIDER.refusals[GRANT_SHM]);
		break;
	case IPC_ADMIN_PORT:
		TERMINATE(message->ADMIN_PORT.device);
		TERMINATE(message->ADMIN_PORT.provider);
		TERMINATE(message->ADMIN_PORT.problem);
		break;
	case IPC_ADMIN_ENDPOINT:
		TERMINATE(message->ADMIN_ENDPOINT.device);
		TERMINATE(message->ADMIN_ENDPOINT.provider);
		TERMINATE(message->ADMIN_ENDPOINT.problem);
		TERMINATE(message->ADMIN_ENDPOINT.status.problem);
		break;
	case IPC_ADMIN_ADDRESS:
		TERMINATE(message->ADMIN_ADDRESS.text);
		TERMINATE(message->ADMIN_ADDRESS.interface);
		break;
	case IPC_ADMIN_ANSWER:
		TERMINATE(message->ADMIN_ANSWER.refusal);
		TERMINATE(message->ADMIN_ANSWER.left_to_kernel);
		TERMINATE(message->ADMIN_ANSWER.device);
		break;
	case IPC_ADMIN_EVENT:
		TERMINATE(message->ADMIN_EVENT.text);
		break;
	case IPC_ADMIN_SETTING:
		TERMINATE(message->ADMIN_SETTING.name);
		TERMINATE(message->ADMIN_SETTING.value);
		TERMINATE(message->ADMIN_SETTING.origin);
		TERMINATE(message->ADMIN_SETTING.after_restart);
		break;
	case IPC_ADMIN_DONE:
		TERMINATE(message->ADMIN_DONE.text);
		break;
	default:
		break;
	}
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
	if (route & (TO_WORKER | WORKER_CALL | CALL_RESULT)) {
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
