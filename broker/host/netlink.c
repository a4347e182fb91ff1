#include "broker/host/netlink.h"

#include "broker/broker.h"

enum {
	SOCKET_BUFFER_BYTES = 1 << 20,
	DATAGRAM_SIZE = 16384,
	RECEIVE_BATCH = 32
};

int netlink_open(int protocol, uint32_t groups)
{
	const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		return -errno;
	return take_fd(&fd);
}

/* Returns the size of a datagram from the kernel; 0 if it came from anyone else. */
static ssize_t netlink_receive(int fd, void *buffer, size_t size)
{
	struct sockaddr_nl sender = {0};
	socklen_t sender_size = sizeof(sender);
	const ssize_t got = recvfrom(fd, buffer, size, MSG_DONTWAIT | MSG_TRUNC,
				     (struct sockaddr *)&sender, &sender_size);

	if (got < 0)
		return -errno;
	if (sender.nl_pid)
		return 0;
	return (size_t)got > size ? -ENOBUFS : got;
}

static int asking_socket = -1;

int netlink_prepare_asking(void)
{
	asking_socket = netlink_open(NETLINK_ROUTE, 0);
	return MIN(asking_socket, 0);
}

int netlink_ask(struct nl_msg *request, union netlink_reply *reply)
{
	const struct nlmsghdr *header = nlmsg_hdr(request);
	ssize_t size = send(asking_socket, header, header->nlmsg_len, 0) < 0 ? -errno : 0;

	nlmsg_free(request);
	for (int i = 0; !size && i < RECEIVE_BATCH; i++)
		size = netlink_receive(asking_socket, reply, sizeof(*reply));
	if (size < 0)
		return (int)size;
	return size && nlmsg_ok(&reply->header, (int)size) ? 0 : -EBADMSG;
}

static void netlink_ready(struct watch *watch, uint32_t events UNUSED)
{
	const struct netlink_listener *listener =
		CONTAINER_OF(watch, struct netlink_listener, watch);
	_Alignas(struct nlmsghdr) char buffer[DATAGRAM_SIZE];

	for (int i = 0; i < RECEIVE_BATCH; i++) {
		int left = (int)netlink_receive(watch->fd, buffer, sizeof(buffer));

		if (left == -ENOBUFS && listener->overrun)
			listener->overrun();
		if (left < 0)
			return;
		for (struct nlmsghdr *message = (struct nlmsghdr *)buffer; nlmsg_ok(message, left);
		     message = nlmsg_next(message, &left))
			listener->received(message);
	}
}

int netlink_listen(struct netlink_listener *listener, int fd)
{
	const int size = SOCKET_BUFFER_BYTES;
	int error;

	if (fd < 0)
		return fd;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	listener->watch = (struct watch){fd, EPOLLIN, netlink_ready};
	error = loop_add(&loop, &listener->watch);
	if (error)
		close_fd(&listener->watch.fd);
	return error;
}
