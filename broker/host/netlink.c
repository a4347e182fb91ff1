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

ssize_t netlink_receive(int fd, void *buffer, size_t size)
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
