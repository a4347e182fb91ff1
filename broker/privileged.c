/* The two things that a worker needs done to an adapter, and has no right to do. */
#include <fcntl.h>
#include <sys/ioctl.h>

#include <infiniband/umad_types.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "broker/broker.h"
#include "broker/host/adapter.h"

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

int port_open_umad(const struct port *port, bool wants_reports, struct ipc_open_port *call)
{
	long methods[16 / sizeof(long)] = {1L << UMAD_METHOD_REPORT};
	const int handle =
		umad_is_loaded() ? umad_open_port(port->adapter->name, port->number) : -ENODEV;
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

int uverbs_set_peer_qkey(int fd, uint32_t qp_handle)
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
