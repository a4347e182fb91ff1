/*
 * The kernel takes a reply only from a sender with CAP_NET_ADMIN. A thread of its own sends them,
 * so that no program waits for whatever else the monitor is doing. It takes no lock, so the monitor
 * can fork. Every message is built here: the broker chooses only the sequence number and the path.
 */
#include "broker/monitor/kernel_replies.h"

#include <linux/netlink.h>
#include <pthread.h>
#include <sys/socket.h>

#include <rdma/rdma_netlink.h>
#include <util/base.h>

struct message {
	struct nlmsghdr header;
	struct nlattr attribute;
	struct ibv_path_data path;
} __attribute__((packed, aligned(NLMSG_ALIGNTO)));

/* With any other path flags the kernel fails its query, and does not ask the SA. */
static const struct form {
	uint8_t operation;
	uint16_t flags;
	uint32_t path_flags;
} forms[KERNEL_REPLY_KINDS] = {
	[KERNEL_REPLY_NO_PATH] = {RDMA_NL_LS_OP_RESOLVE, RDMA_NL_LS_F_ERR, 0},
	[KERNEL_REPLY_PATH] = {RDMA_NL_LS_OP_RESOLVE, 0,
			       IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_GMP |
				       IBV_PATH_FLAG_BIDIRECTIONAL},
	[KERNEL_REPLY_ONE_WAY_PATH] = {RDMA_NL_LS_OP_RESOLVE, 0,
				       IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_OUTBOUND},
	[KERNEL_REPLY_NO_ADDRESS] = {RDMA_NL_LS_OP_IP_RESOLVE, RDMA_NL_LS_F_ERR, 0},
};

static int replies_pipe;

static void message_build(struct message *message, const struct kernel_reply *reply)
{
	const struct form *form =
		&forms[reply->kind < KERNEL_REPLY_KINDS ? reply->kind : KERNEL_REPLY_NO_PATH];

	*message = (struct message){
		.header = {.nlmsg_len = sizeof(*message),
			   .nlmsg_type = (uint16_t)RDMA_NL_GET_TYPE(RDMA_NL_LS, form->operation),
			   .nlmsg_flags = form->flags,
			   .nlmsg_seq = reply->sequence},
		.attribute = {sizeof(message->attribute) + sizeof(message->path),
			      LS_NLA_TYPE_PATH_RECORD},
		.path = {.flags = form->path_flags, .path = reply->path},
	};
}

static void *pass_on(void *unused UNUSED)
{
	static struct kernel_reply replies[KERNEL_REPLY_BATCH];
	static struct message messages[KERNEL_REPLY_BATCH];
	int kernel = -1;

	for (ssize_t size; (size = read(replies_pipe, replies, sizeof(replies))) > 0;) {
		const size_t count = (size_t)size / sizeof(*replies);

		for (size_t i = 0; i < count; i++)
			message_build(&messages[i], &replies[i]);
		/* Made at its first use, as a host may have no RDMA modules. */
		if (kernel < 0)
			kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
		send(kernel, messages, count * sizeof(*messages), MSG_DONTWAIT);
	}
	return NULL;
}

int kernel_replies_start(int pipe)
{
	pthread_t thread;

	replies_pipe = pipe;
	return -pthread_create(&thread, NULL, pass_on, NULL);
}
