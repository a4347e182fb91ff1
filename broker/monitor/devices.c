/* What the broker and the workers need done to an adapter, and have no right to do. */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "broker/monitor/monitor.h"
#include "ipc/worker_start.h"

enum {
	NODE_PATH_SIZE = 40,
	MAX_DRIVER_ID = 63,
	/* With RMPP, an agent can send only the management classes that use it. */
	RMPP_VERSION = 1,
};

static int uverbs_find(uint32_t number, char path[NODE_PATH_SIZE], struct stat *node)
{
	snprintf(path, NODE_PATH_SIZE, UVERBS_NODE_PREFIX "%u", number);
	if (stat(path, node))
		return -errno;
	return S_ISCHR(node->st_mode) ? 0 : -ENODEV;
}

/* No context is made here: mlx5 would record the creator's capabilities in it. */
int open_uverbs(struct call *call)
{
	char path[NODE_PATH_SIZE];
	struct stat node;
	int fd = uverbs_find(call->request.number, path, &node);

	if (call->request.worker && !call->worker)
		return -EPERM;
	if (!fd)
		fd = or_errno(open(path, O_RDWR | O_CLOEXEC));
	return call->worker ? give_to_worker(call, fd) : give_to_broker(call, fd);
}

/* libibumad makes paths of it, and takes an empty one to mean any adapter. */
static bool is_adapter_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isgraph((unsigned char)*at) || *at == '/')
			return false;
	return *name && *name != '.';
}

static int register_sa_agent(int port, long *methods)
{
	return umad_register(port, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, RMPP_VERSION,
			     methods);
}

/* Whoever holds the file can manage the subnet, unless a worker's filter keeps it from ioctl(). */
int open_umad(struct call *call)
{
	const struct monitor_request *request = &call->request;
	long reports[16 / sizeof(long)] = {1L << UMAD_METHOD_REPORT};
	struct file_list settings = {0};
	int port, agent = -1, fd;

	if (!call->worker)
		return -EPERM;
	if (request->agent == AGENT_NONE && !call->worker->grants.umad)
		return -EACCES;
	if (!is_adapter_name(request->name) || !request->number || request->number > UINT8_MAX)
		return -EINVAL;
	/* Once libibumad has found ib_umad missing, it never looks again. */
	if (access(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, F_OK))
		return -ENOPKG;
	if (pread(in_force.file_list, &settings, sizeof(settings), 0) > 0)
		umad_debug(settings.umad_debug_level);
	/* Whichever system call fails, the library returns the same code, but errno is right. */
	errno = 0;
	port = umad_open_port(request->name, (int)request->number);
	if (port < 0)
		return port == -EIO && errno ? -errno : port;
	/* Only one agent on a port can have Reports, and another program may be that one. */
	if (request->agent == AGENT_FOR_SA_AND_REPORTS)
		agent = register_sa_agent(port, reports);
	call->reply.gets_reports = agent >= 0;
	if (agent < 0)
		agent = request->agent == AGENT_NONE ? 0 : register_sa_agent(port, NULL);
	call->reply.umad_agent = (uint32_t)agent;
	fd = or_errno(agent < 0 ? -1 : fcntl(umad_get_fd(port), F_DUPFD_CLOEXEC, 0));
	umad_close_port(port);
	return give_to_worker(call, fd);
}

static int modify_qp(int fd, const struct ib_uverbs_modify_qp *change)
{
	const struct ib_uverbs_attr attributes[] = {
		{.attr_id = UVERBS_ATTR_WRITE_CMD,
		 .flags = UVERBS_ATTR_F_MANDATORY,
		 .len = sizeof(uint64_t),
		 .data = IB_USER_VERBS_CMD_MODIFY_QP},
		{.attr_id = UVERBS_ATTR_CORE_IN,
		 .flags = UVERBS_ATTR_F_MANDATORY,
		 .len = sizeof(*change),
		 .data = (uintptr_t)change},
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

static int qkey_errand(struct call *call)
{
	const struct ib_uverbs_modify_qp change = {.qp_handle = call->request.qp_handle,
						   .attr_mask = IBV_QP_QKEY,
						   .qkey = IPC_PEER_QKEY};
	char path[NODE_PATH_SIZE];
	struct stat node, file;

	if (!call->worker || !call->worker->may_have_qkey)
		return -EPERM;
	if (uverbs_find(call->request.number, path, &node) || fstat(call->given_fd, &file) ||
	    file.st_rdev != node.st_rdev)
		return -ENODEV;
	return modify_qp(call->given_fd, &change);
}

/* Even a refusal is the errand's, as a worker can make the file slow to close. */
int set_qkey(struct call *call)
{
	return errand_start(call, qkey_errand);
}
