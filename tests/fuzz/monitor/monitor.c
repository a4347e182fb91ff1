/*
 * Sends the monitor whatever a broker could. An input is a row of requests, each after a byte of
 * enum delivery. The kernel and libibumad are stood in for, and require that all the monitor opens,
 * signals and sends is what it may. No input may leave a descriptor open.
 */
#include <fcntl.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "broker/monitor/monitor.h"
#include "tests/fuzz/fuzz.h"

enum delivery {
	WITH_DEVICE = 1 << 0,
	WITH_SOCKET = 1 << 1,
	CUT_SHORT = 1 << 2,
	THEN_REAP = 1 << 3,
};

enum {
	FIRST_PID = 1000,
	INFINIBAND_LINK = 1,
	PINNED_HOST = 9, /* the last byte of its IPv4 address */
	FD_LIMIT = 64,
};

#define SHM_PREFIX "T"

struct monitor_setup setup;
int setup_fds[SETUP_FD_COUNT];
char **reader_command;

static const char *const listed[] = {"/log", "/hosts", "", "/provider"};
static int broker_end, monitor_end, events, device, regular_file, list, netlink[2];
static bool is_serving, is_alive[MONITOR_SLOTS];
static union {
	struct nlmsghdr header;
	char bytes[64];
} kernel_reply;

/* libFuzzer's own calls are wrapped too. */
int __real_open(const char *path, int flags, mode_t mode);
int __real_stat(const char *path, struct stat *status);
int __real_access(const char *path, int mode);
int __real_lstat(const char *path, struct stat *status);
int __real_unlink(const char *path);

static bool is_uverbs_node(const char *path)
{
	int length = 0;

	sscanf(path, "/dev/infiniband/uverbs%*[0-9]%n", &length); // NOLINT(cert-err34-c)
	return length && !path[length];
}

static bool is_granted_memory(const char *path)
{
	const size_t length = strlen(SHM_DIRECTORY SHM_PREFIX);

	return !strncmp(path, SHM_DIRECTORY SHM_PREFIX, length) && !strchr(path + length, '/');
}

/* Names that end in an odd character are root's files, and the rest are links. */
int __wrap_lstat(const char *path, struct stat *status)
{
	if (!is_serving)
		return __real_lstat(path, status);
	REQUIRE(is_granted_memory(path));
	*status = (struct stat){.st_mode = path[strlen(path) - 1] % 2 ? S_IFREG : S_IFLNK,
				.st_nlink = 1};
	return 0;
}

int __wrap_unlink(const char *path)
{
	REQUIRE(!is_serving || is_granted_memory(path));
	return is_serving ? 0 : __real_unlink(path);
}

int __wrap_fchmod(UNUSED int fd, mode_t mode)
{
	REQUIRE(!(mode & ~0644U));
	return 0;
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
	if (!is_serving)
		return __real_open(path, flags, mode);
	if (is_uverbs_node(path))
		return dup(device);
	if (!strcmp(path, "/log"))
		REQUIRE((flags & (O_ACCMODE | O_APPEND | O_TRUNC)) == (O_WRONLY | O_APPEND));
	else if (is_granted_memory(path))
		REQUIRE(path[strlen(path) - 1] % 2 || ((flags & O_CREAT) && (flags & O_EXCL)));
	else
		REQUIRE((!strcmp(path, "/hosts") || !strcmp(path, "/provider")) &&
			!(flags & (O_ACCMODE | O_CREAT | O_TRUNC)));
	REQUIRE(flags & O_NONBLOCK);
	return dup(regular_file);
}

int __wrap_stat(const char *path, struct stat *status)
{
	REQUIRE(!is_serving || is_uverbs_node(path));
	return __real_stat(is_serving ? "/dev/null" : path, status);
}

int __wrap_access(const char *path, int mode)
{
	return is_serving ? 0 : __real_access(path, mode);
}

int __wrap_ioctl(int fd, unsigned long request, UNUSED void *argument)
{
	struct stat file;

	REQUIRE(request == RDMA_VERBS_IOCTL && !fstat(fd, &file) && S_ISCHR(file.st_mode));
	return 0;
}

pid_t __wrap_fork(void)
{
	const bool *unused = memchr(is_alive, false, sizeof(is_alive));

	REQUIRE(unused);
	is_alive[unused - is_alive] = true;
	return FIRST_PID + (pid_t)(unused - is_alive);
}

int __wrap_kill(pid_t pid, int signal)
{
	REQUIRE(pid >= FIRST_PID && pid < FIRST_PID + MONITOR_SLOTS && is_alive[pid - FIRST_PID]);
	REQUIRE(signal == SIGKILL);
	return 0;
}

pid_t __wrap_waitpid(UNUSED pid_t which, int *status, int options)
{
	bool *alive = memchr(is_alive, true, sizeof(is_alive));

	REQUIRE(options & WNOHANG);
	if (!alive)
		return 0;
	*alive = false;
	*status = 0;
	return FIRST_PID + (pid_t)(alive - is_alive);
}

int __wrap_socket(int domain, int type, int protocol)
{
	REQUIRE(domain == AF_NETLINK && (type & SOCK_NONBLOCK));
	return netlink[protocol == NETLINK_RDMA];
}

static void serve_route_message(const struct nlmsghdr *message)
{
	const struct ndmsg *entry = NLMSG_DATA(message);
	const uint8_t *ip = RTA_DATA((const struct rtattr *)(entry + 1));
	bool is_pinned;

	memset(&kernel_reply, 0, sizeof(kernel_reply));
	kernel_reply.header.nlmsg_len = NLMSG_LENGTH(sizeof(struct ndmsg));
	if (message->nlmsg_type == RTM_GETLINK) {
		const struct ifinfomsg *asked = NLMSG_DATA(message);

		((struct ifinfomsg *)NLMSG_DATA(&kernel_reply.header))->ifi_type =
			asked->ifi_index == INFINIBAND_LINK ? ARPHRD_INFINIBAND : ARPHRD_ETHER;
		return;
	}
	is_pinned = ip[3] == PINNED_HOST;
	REQUIRE(entry->ndm_ifindex == INFINIBAND_LINK);
	/* An address, and so no link address. */
	REQUIRE(ip + (entry->ndm_family == AF_INET ? 4 : 16) ==
		(const uint8_t *)message + message->nlmsg_len);
	if (message->nlmsg_type == RTM_GETNEIGH)
		((struct ndmsg *)NLMSG_DATA(&kernel_reply.header))->ndm_state =
			is_pinned ? NUD_PERMANENT : NUD_STALE;
	else
		REQUIRE(!is_pinned && !(entry->ndm_state & ~NUD_PROBE) &&
			(message->nlmsg_type == RTM_NEWNEIGH ||
			 message->nlmsg_type == RTM_DELNEIGH));
}

ssize_t __wrap_sendto(int fd, const struct nlmsghdr *message, size_t size, UNUSED int flags,
		      const struct sockaddr_nl *to, UNUSED socklen_t to_size)
{
	REQUIRE(!to->nl_pid && !to->nl_groups && size == message->nlmsg_len);
	if (fd == netlink[false])
		serve_route_message(message);
	else
		REQUIRE(RDMA_NL_GET_CLIENT(message->nlmsg_type) == RDMA_NL_LS &&
			RDMA_NL_GET_OP(message->nlmsg_type) != RDMA_NL_LS_OP_SET_TIMEOUT &&
			!(message->nlmsg_flags & NLM_F_REQUEST));
	return (ssize_t)size;
}

ssize_t __wrap_recv(UNUSED int fd, void *buffer, UNUSED size_t size, UNUSED int flags)
{
	memcpy(buffer, &kernel_reply, sizeof(kernel_reply));
	return sizeof(kernel_reply);
}

int umad_debug(int level)
{
	return level;
}

int umad_open_port(const char *adapter, int port)
{
	REQUIRE(*adapter && strlen(adapter) < 64 && !strchr(adapter, '/') && port > 0);
	return strcmp(adapter, "hca") != 0 ? -ENODEV : port;
}

/* Port 2 has its Reports taken, and port 3 refuses every agent. */
int umad_register(int port, int class, int version, uint8_t rmpp, long methods[16 / sizeof(long)])
{
	REQUIRE(class == UMAD_CLASS_SUBN_ADM && version == UMAD_SA_CLASS_VERSION && rmpp == 1);
	errno = EINVAL;
	return port == 3 || (port == 2 && methods) ? -EPERM : 0;
}

int umad_get_fd(UNUSED int port)
{
	return device;
}

int umad_close_port(UNUSED int port)
{
	return 0;
}

static void start(void)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	broker_end = ends[0];
	monitor_end = ends[1];
	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	events = ends[0];
	setup_fds[SETUP_FD_EVENTS] = ends[1];
	REQUIRE(!pipe(netlink));
	device = open("/dev/null", O_RDWR, 0);
	regular_file = memfd_create("file", 0);
	list = memfd_create("list", 0);
	REQUIRE(write(list, &(struct file_list){0}, sizeof(struct file_list)) > 0);
	ARRAY_FOREACH(path, listed, ARRAY_SIZE(listed)) {
		struct listed_file file = {.shm_prefix = SHM_PREFIX};

		COPY_TEXT(file.path, *path);
		REQUIRE(write(list, &file, sizeof(file)) == sizeof(file));
	}
	in_force = (struct configuration){-1, -1};
}

/* Returns how many descriptors came with what was waiting. */
static size_t drain(int socket)
{
	int fds[MONITOR_MAX_FDS];
	size_t count, total = 0;
	char body[256];

	while (message_receive(socket, body, sizeof(body), fds, &count) > 0)
		for (total += count; count;)
			close(fds[--count]);
	return total;
}

static void reap(void)
{
	REQUIRE(!children_reap());
	drain(events);
}

static uint64_t open_descriptors(void)
{
	uint64_t mask = 0;

	for (int fd = 0; fd < FD_LIMIT; fd++)
		mask |= (uint64_t)(fcntl(fd, F_GETFD) >= 0) << fd;
	return mask;
}

/* Returns false if the monitor would now end. */
static bool deliver(struct input *input)
{
	const uint8_t how = input_byte(input);
	const uint64_t before = open_descriptors();
	struct monitor_request request;
	int fds[2], error;
	size_t count = 0;

	input_take(input, &request, sizeof(request));
	if (how & WITH_DEVICE)
		fds[count++] = device;
	if (how & WITH_SOCKET)
		fds[count++] = events;
	REQUIRE(message_send(broker_end, &request, sizeof(request) - !!(how & CUT_SHORT), fds,
			     count) > 0);
	error = request_serve(monitor_end);
	REQUIRE(drain(broker_end) <= 2);
	REQUIRE(error == -EBADMSG || (!error && !(how & (WITH_SOCKET | CUT_SHORT))));
	/* Its exit would close what came with the request. */
	for (uint64_t left = error ? open_descriptors() & ~before : 0; left; left &= left - 1)
		close(__builtin_ctzll(left));
	if (how & THEN_REAP)
		reap();
	return !error;
}

/* Leaves no child, an empty configuration staged, and the first one in force. */
static int reset(void)
{
	struct call call = {0};

	reap();
	REQUIRE(!read_config(NULL, &call));
	close(call.reply_fds[0]);
	reap();
	close_fd(&in_force.file_list);
	close_fd(&in_force.worker_options);
	in_force = (struct configuration){dup(list), dup(regular_file)};
	return __builtin_popcountll(open_descriptors());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	int held;

	if (!device)
		start();
	is_serving = true;
	held = reset();
	while (input.size && deliver(&input))
		continue;
	REQUIRE(reset() == held);
	is_serving = false;
	return 0;
}
