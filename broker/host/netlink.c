#include "broker/host/netlink.h"

#include <netinet/in.h>

#include <util/key.h>

#include "broker/base/broker.h"

enum {
	DATAGRAM_SIZE = 4096,
	RECEIVE_BATCH = 56
};

static struct mmsghdr headers[RECEIVE_BATCH];
static struct datagram {
	struct sockaddr_nl sender;
	struct iovec room;
	_Alignas(struct nlmsghdr) char bytes[DATAGRAM_SIZE];
} datagrams[RECEIVE_BATCH];

int netlink_open(int protocol, uint32_t groups)
{
	const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = groups};
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		return -errno;
	return take_fd(&fd);
}

static void prepare_batch(void)
{
	for (size_t i = 0; i < RECEIVE_BATCH; i++) {
		struct datagram *datagram = &datagrams[i];

		datagram->room = (struct iovec){datagram->bytes, sizeof(datagram->bytes)};
		headers[i].msg_hdr = (struct msghdr){.msg_name = &datagram->sender,
						     .msg_namelen = sizeof(datagram->sender),
						     .msg_iov = &datagram->room,
						     .msg_iovlen = 1};
	}
}

int netlink_receive(int fd)
{
	int count;

	if (!headers->msg_hdr.msg_iov)
		prepare_batch();
	count = recvmmsg(fd, headers, RECEIVE_BATCH, MSG_DONTWAIT, NULL);
	return count < 0 ? -errno : count;
}

bool netlink_deliver(int count, netlink_message_fn *received)
{
	bool are_whole = true;

	for (int i = 0; i < count; i++) {
		int left = datagrams[i].sender.nl_pid ? 0 : (int)headers[i].msg_len;

		are_whole &= !(headers[i].msg_hdr.msg_flags & MSG_TRUNC);
		for (struct nlmsghdr *message = (struct nlmsghdr *)datagrams[i].bytes;
		     nlmsg_ok(message, left); message = nlmsg_next(message, &left))
			received(message);
	}
	return are_whole;
}

struct nl_sock *netlink_connect(void)
{
	struct nl_sock *socket = must(nl_socket_alloc());

	nl_socket_disable_auto_ack(socket);
	if (!nl_connect(socket, NETLINK_ROUTE) && !set_nonblocking(nl_socket_get_fd(socket)))
		return socket;
	nl_socket_free(socket);
	return NULL;
}

/* Returns the next datagram from the kernel, for the caller to free. */
static struct nlmsghdr *reply_receive(struct nl_sock *socket)
{
	struct sockaddr_nl sender;
	unsigned char *bytes = NULL;

	while (nl_recv(socket, &sender, &bytes, NULL) > 0) {
		if (!sender.nl_pid)
			return (struct nlmsghdr *)bytes;
		free(bytes);
	}
	return NULL;
}

/* The kernel has replied by the time that the request is sent. */
struct nlmsghdr *netlink_ask(struct nl_msg *request)
{
	static struct nl_sock *socket;
	struct nlmsghdr *reply = NULL;

	if (!socket)
		socket = netlink_connect();
	if (socket && nl_send_auto(socket, request) > 0)
		reply = reply_receive(socket);
	nlmsg_free(request);
	if (reply && reply->nlmsg_type != NLMSG_ERROR)
		return reply;
	free(reply);
	return NULL;
}

struct acm_key netlink_ip(const struct nl_addr *address)
{
	const size_t length = address ? nl_addr_get_len(address) : 0;

	if (length != sizeof(struct in_addr) && length != sizeof(struct in6_addr))
		return (struct acm_key){0};
	return key_make(length == sizeof(struct in_addr) ? ACM_EP_INFO_ADDRESS_IP
							 : ACM_EP_INFO_ADDRESS_IP6,
			nl_addr_get_binary_addr(address));
}
