#include "broker/privileged.h"

#include <fcntl.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <sys/ioctl.h>

#include <infiniband/umad_types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <util/key.h>

#include "broker/broker.h"

/* Without RMPP an agent could send any management class; with it, only those that use RMPP. */
enum {
	RMPP_VERSION = 1
};
enum {
	MAX_DRIVER_ID = 63
};

/* Once libibumad has found ib_umad missing, it never looks again. */
static bool umad_is_loaded(void)
{
	AUTO_CLOSE int fd = open(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, O_RDONLY | O_CLOEXEC);

	return fd >= 0;
}

int privileged_open_uverbs(const char *node)
{
	const int fd = open(node, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int privileged_open_umad(const char *adapter, uint8_t port, bool wants_reports,
			 struct ipc_open_port *call)
{
	long methods[16 / sizeof(long)] = {1L << UMAD_METHOD_REPORT};
	const int handle = umad_is_loaded() ? umad_open_port(adapter, port) : -ENODEV;
	int agent = -1, fd;

	if (handle < 0)
		return handle;
	/* Only one agent on a port can have Reports, and another program may be that one. */
	if (wants_reports)
		agent = umad_register(handle, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
				      RMPP_VERSION, methods);
	call->gets_reports = agent >= 0;
	if (agent < 0)
		agent = umad_register(handle, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
				      RMPP_VERSION, NULL);
	call->agent = (uint32_t)agent;
	fd = agent < 0 ? -1 : fcntl(umad_get_fd(handle), F_DUPFD_CLOEXEC, 0);
	umad_close_port(handle);
	return fd < 0 ? -EIO : fd;
}

int privileged_set_qkey(int fd, uint32_t qp_handle)
{
	const struct ib_uverbs_modify_qp change = {
		.qp_handle = qp_handle, .attr_mask = IBV_QP_QKEY, .qkey = IPC_PEER_QKEY};
	const struct ib_uverbs_attr attributes[] = {
		{.attr_id = UVERBS_ATTR_WRITE_CMD,
		 .flags = UVERBS_ATTR_F_MANDATORY,
		 .len = sizeof(uint64_t),
		 .data = IB_USER_VERBS_CMD_MODIFY_QP},
		{.attr_id = UVERBS_ATTR_CORE_IN,
		 .flags = UVERBS_ATTR_F_MANDATORY,
		 .len = sizeof(change),
		 .data = (uintptr_t)&change},
	};
	union {
		struct ib_uverbs_ioctl_hdr header;
		char bytes[sizeof(struct ib_uverbs_ioctl_hdr) + sizeof(attributes)];
	} command = {.header = {.length = sizeof(command),
				.object_id = UVERBS_OBJECT_DEVICE,
				.method_id = UVERBS_METHOD_INVOKE_WRITE,
				.num_attrs = ARRAY_SIZE(attributes)}};

	memcpy(command.bytes + sizeof(command.header), attributes, sizeof(attributes));
	/*
	 * The command must name the adapter's driver. The kernel refuses any other before it does
	 * anything, so trying them in turn saves a netlink exchange and its parser.
	 */
	for (; command.header.driver_id <= MAX_DRIVER_ID; command.header.driver_id++) {
		if (!ioctl(fd, RDMA_VERBS_IOCTL, &command))
			return 0;
		if (errno != EINVAL)
			break;
	}
	return -errno;
}

void privileged_reply_to_kernel(int fd, const struct kernel_ticket *ticket,
				const struct ibv_path_record *path)
{
	const struct sockaddr_nl kernel = {.nl_family = AF_NETLINK};
	/* With any other flags the kernel fails its query, and does not ask the SA. */
	const uint32_t use = ticket->one_way ? IBV_PATH_FLAG_OUTBOUND
					     : IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_BIDIRECTIONAL;
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		struct ibv_path_data data;
	} __attribute__((packed)) reply = {
		.header = {.nlmsg_len = path ? sizeof(reply) : sizeof(reply.header),
			   .nlmsg_type = ticket->type,
			   .nlmsg_flags = path ? 0 : RDMA_NL_LS_F_ERR,
			   .nlmsg_seq = ticket->sequence},
		.attribute = {sizeof(reply.attribute) + sizeof(reply.data),
			      LS_NLA_TYPE_PATH_RECORD},
		.data.flags = IBV_PATH_FLAG_PRIMARY | use,
	};

	if (path)
		reply.data.path = *path;
	if (sendto(fd, &reply, reply.header.nlmsg_len, MSG_DONTWAIT,
		   (const struct sockaddr *)&kernel, sizeof(kernel)) < 0)
		log_info("cannot answer the kernel: %s", strerror(errno));
}

void privileged_change_neighbour(int interface_index, const struct acm_key *ip,
				 enum neighbour_change change)
{
	const size_t length = key_length(ip->type, ip->bytes);
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct ndmsg neighbour;
		struct nlattr destination;
		uint8_t ip[sizeof(struct in6_addr)];
	} request = {
		.header = {.nlmsg_len = (uint32_t)(sizeof(request) - sizeof(request.ip) + length),
			   .nlmsg_type = change == NEIGHBOUR_DELETE ? RTM_DELNEIGH : RTM_NEWNEIGH,
			   .nlmsg_flags = NLM_F_REQUEST},
		.neighbour = {.ndm_family = length == sizeof(struct in_addr) ? AF_INET : AF_INET6,
			      .ndm_ifindex = interface_index},
		.destination = {(uint16_t)(sizeof(struct nlattr) + length), NDA_DST},
	};

	if (change == NEIGHBOUR_PROBE) {
		request.header.nlmsg_flags |= NLM_F_REPLACE;
		request.neighbour.ndm_state = NUD_PROBE;
	} else if (change == NEIGHBOUR_RESOLVE) {
		request.header.nlmsg_flags |= NLM_F_CREATE;
		request.neighbour.ndm_flags = NTF_USE;
	}
	memcpy(request.ip, ip->bytes, length);
	send(fd, &request, request.header.nlmsg_len, MSG_DONTWAIT);
}
