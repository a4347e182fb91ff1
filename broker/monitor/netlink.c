/* The two netlink sends that need CAP_NET_ADMIN. The kernel asks that of the sender, each time. */
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <time.h>

#include <rdma/rdma_netlink.h>

#include "broker/monitor/monitor.h"

enum {
	NEIGHBOUR_FLAGS_EXT = 15, /* NDA_FLAGS_EXT, which headers before Linux 5.16 lack */
};

struct neighbour_message {
	struct nlmsghdr header;
	struct ndmsg entry;
	struct rtattr destination;
	uint8_t ip[sizeof(struct in6_addr)];
};

union kernel_reply {
	struct nlmsghdr header;
	char bytes[1024];
};

static int rdma_socket = -1, route_socket = -1;

/* The socket is made at its first use, as the protocol's module may be loaded late. */
static int send_to_kernel(int *fd, int protocol, const struct nlmsghdr *message)
{
	const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};

	if (*fd < 0)
		*fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
	if (*fd < 0 || sendto(*fd, message, message->nlmsg_len, 0, (const struct sockaddr *)&kernel,
			      sizeof(kernel)) < 0)
		return -errno;
	return 0;
}

int answer_kernel(const struct monitor_answer_kernel *answer, struct call *call UNUSED)
{
	/* With any other flags the kernel fails its query, and does not ask the SA. */
	const uint32_t use = answer->is_one_way ? IBV_PATH_FLAG_OUTBOUND
						: IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_BIDIRECTIONAL;
	const struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		struct ibv_path_data path;
	} __attribute__((packed, aligned(NLMSG_ALIGNTO))) message = {
		.header = {.nlmsg_len = answer->has_path ? sizeof(message) : sizeof(message.header),
			   .nlmsg_type = (uint16_t)RDMA_NL_GET_TYPE(RDMA_NL_LS, answer->operation),
			   .nlmsg_flags = answer->has_path ? 0 : RDMA_NL_LS_F_ERR,
			   .nlmsg_seq = answer->sequence},
		.attribute = {sizeof(message.attribute) + sizeof(message.path),
			      LS_NLA_TYPE_PATH_RECORD},
		.path = {.flags = IBV_PATH_FLAG_PRIMARY | use, .path = answer->path},
	};

	/* Any other operation gets no path, and the one that sets the kernel's timeout no message.
	 */
	if (answer->operation != RDMA_NL_LS_OP_RESOLVE &&
	    (answer->operation != RDMA_NL_LS_OP_IP_RESOLVE || answer->has_path))
		return -EINVAL;
	return send_to_kernel(&rdma_socket, NETLINK_RDMA, &message.header);
}

/* The kernel has replied by the time that a send returns. A long reply is cut, which is enough. */
static int ask_kernel(const struct nlmsghdr *question, union kernel_reply *reply)
{
	int error = send_to_kernel(&route_socket, NETLINK_ROUTE, question);

	memset(reply, 0, sizeof(*reply));
	if (!error)
		error = or_errno(recv(route_socket, reply, sizeof(*reply), 0));
	if (error >= 0 && reply->header.nlmsg_type == NLMSG_ERROR)
		error = ((const struct nlmsgerr *)NLMSG_DATA(&reply->header))->error;
	return MIN(error, 0);
}

static bool is_infiniband(int interface_index)
{
	const struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} question = {{.nlmsg_len = sizeof(question),
		       .nlmsg_type = RTM_GETLINK,
		       .nlmsg_flags = NLM_F_REQUEST},
		      {.ifi_index = interface_index}};
	union kernel_reply reply;

	return !ask_kernel(&question.header, &reply) &&
	       ((const struct ifinfomsg *)NLMSG_DATA(&reply.header))->ifi_type == ARPHRD_INFINIBAND;
}

/* An entry that the administrator or another daemon has pinned is not ours to change. */
static bool may_change(const struct neighbour_message *question)
{
	union kernel_reply reply;
	const int error = ask_kernel(&question->header, &reply);
	struct ndmsg *entry = NLMSG_DATA(&reply.header);
	size_t left = MIN(reply.header.nlmsg_len, sizeof(reply)) - NLMSG_LENGTH(sizeof(*entry));

	if (error)
		return error == -ENOENT;
	for (struct rtattr *at = (struct rtattr *)(entry + 1); RTA_OK(at, left);
	     at = RTA_NEXT(at, left))
		if (at->rta_type == NEIGHBOUR_FLAGS_EXT)
			return false;
	return !(entry->ndm_state & (NUD_PERMANENT | NUD_NOARP)) &&
	       !(entry->ndm_flags & NTF_EXT_LEARNED);
}

static bool is_within_rate(void)
{
	static time_t second;
	static unsigned changes;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	changes = now.tv_sec == second ? changes + 1 : 1;
	second = now.tv_sec;
	return changes <= MONITOR_NEIGHBOUR_CHANGES_PER_SECOND;
}

/* No change carries a link address, so none can point an entry at another port. */
int change_neighbour(const struct monitor_change_neighbour *request, struct call *call UNUSED)
{
	static const struct {
		uint16_t type, flags, state;
		uint8_t entry_flags;
	} changes[NEIGHBOUR_CHANGES] = {
		[NEIGHBOUR_RESOLVE] = {RTM_NEWNEIGH, NLM_F_CREATE, NUD_NONE, NTF_USE},
		[NEIGHBOUR_PROBE] = {RTM_NEWNEIGH, NLM_F_REPLACE, NUD_PROBE, 0},
		[NEIGHBOUR_DELETE] = {RTM_DELNEIGH, 0, NUD_NONE, 0},
	};
	const uint16_t length = request->is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);
	struct neighbour_message message = {
		.header = {.nlmsg_len = (uint32_t)offsetof(struct neighbour_message, ip) + length,
			   .nlmsg_type = RTM_GETNEIGH,
			   .nlmsg_flags = NLM_F_REQUEST},
		.entry = {.ndm_family = request->is_ipv6 ? AF_INET6 : AF_INET,
			  .ndm_ifindex = request->interface_index},
		.destination = {(uint16_t)RTA_LENGTH(length), NDA_DST},
	};
	union kernel_reply reply;

	memcpy(message.ip, request->ip, length);
	if (request->change >= NEIGHBOUR_CHANGES || !is_within_rate() ||
	    !is_infiniband(request->interface_index) || !may_change(&message))
		return -EPERM;
	message.header.nlmsg_type = changes[request->change].type;
	message.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | changes[request->change].flags;
	message.entry.ndm_state = changes[request->change].state;
	message.entry.ndm_flags = changes[request->change].entry_flags;
	return ask_kernel(&message.header, &reply);
}
