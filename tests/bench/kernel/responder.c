/*
 * usage: responder LID
 * The floor of any daemon: it runs as root, and answers each of the kernel's path queries with that
 * LID, in one recv() and one send(). It prints a line once it listens.
 */
#include <endian.h>
#include <err.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include <infiniband/sa.h>
#include <rdma/rdma_netlink.h>

enum {
	BUFFER_BYTES = 8 << 20
};

int main(int argc, char **argv)
{
	const struct sockaddr_nl group = {.nl_family = AF_NETLINK,
					  .nl_groups = 1U << (RDMA_NL_GROUP_LS - 1)};
	const int kernel = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA), size = BUFFER_BYTES;
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		struct ibv_path_data data;
	} __attribute__((packed, aligned(NLMSG_ALIGNTO))) reply = {
		{.nlmsg_len = sizeof(reply),
		 .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE)},
		{sizeof(reply) - sizeof(reply.header), LS_NLA_TYPE_PATH_RECORD},
		{.flags = IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_BIDIRECTIONAL},
	};
	struct nlmsghdr query[32];

	if (argc != 2)
		errx(2, "usage: responder LID");
	reply.data.path.dlid = htobe16(strtol(argv[1], NULL, 10));
	if (bind(kernel, (const struct sockaddr *)&group, sizeof(group)) ||
	    setsockopt(kernel, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		err(1, "RDMA netlink");
	puts("listening");
	fflush(stdout);
	while (recv(kernel, query, sizeof(query), 0) > 0) {
		reply.header.nlmsg_seq = query->nlmsg_seq;
		send(kernel, &reply, sizeof(reply), 0);
	}
	err(1, "recv");
}
