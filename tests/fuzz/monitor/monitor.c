/*
 * Sends the monitor whatever a broker could. An input is a row of requests, each after a byte of
 * enum delivery. The kernel and libibumad are stood in for, and require that all the monitor opens,
 * signals and sends is what it may. No input may leave a descriptor open, or get the
 * broker a umad file.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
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
	FD_LIMIT = 64,
};

#define SHM_PREFIX "T"

struct monitor_setup setup;
int setup_fds[SETUP_FD_COUNT];

static const char *const listed[] = {"/log", "/hosts", "", "/provider"};
static int broker_end, device, umad_device, regular_file, list;
static bool is_serving, is_in_errand, is_alive[MAX_CHILDREN];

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
		REQUIRE((flags & (O_ACCMODE | O_APPEND | O_TRUNC | O_NOFOLLOW)) ==
			(O_WRONLY | O_APPEND | O_NOFOLLOW));
	else if (is_granted_memory(path))
		REQUIRE(path[strlen(path) - 1] % 2 || ((flags & O_CREAT) && (flags & O_EXCL)));
	else
		REQUIRE(!strcmp(path, "/hosts") && !(flags & (O_ACCMODE | O_CREAT | O_TRUNC)));
	REQUIRE(is_in_errand);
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

	REQUIRE(is_in_errand && request == RDMA_VERBS_IOCTL && !fstat(fd, &file) &&
		S_ISCHR(file.st_mode));
	return 0;
}

int __wrap_errand_start(struct call *call, int (*job)(struct call *call))
{
	const int first_free = dup(device);

	close(first_free);
	is_in_errand = true;
	job(call);
	is_in_errand = false;
	/* Its exit would close the one file that it may have left open. */
	close(first_free);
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
	REQUIRE(pid >= FIRST_PID && pid < FIRST_PID + MAX_CHILDREN && is_alive[pid - FIRST_PID]);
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
	return umad_device;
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
	REQUIRE(dup2(ends[1], BROKER_SOCKET) == BROKER_SOCKET);
	umad_device = open("/dev/zero", O_RDWR, 0);
	device = open("/dev/null", O_RDWR, 0);
	regular_file = memfd_create("file", 0);
	list = memfd_create("list", 0);
	REQUIRE(write(list, &(struct file_list){0}, sizeof(struct file_list)) > 0);
	ARRAY_FOREACH(path, listed, ARRAY_SIZE(listed)) {
		struct listed_file file = {.grants.shm_prefix = SHM_PREFIX, .may_have_qkey = true};

		COPY_TEXT(file.path, *path);
		REQUIRE(write(list, &file, sizeof(file)) == sizeof(file));
	}
	in_force = (struct configuration){-1, -1};
}

/* Returns how many descriptors the broker was sent. */
static size_t drain(void)
{
	int fds[MONITOR_MAX_FDS];
	struct monitor_reply reply;
	struct stat umad, file;
	size_t count, total = 0;

	REQUIRE(!fstat(umad_device, &umad));
	while (message_receive(broker_end, &reply, sizeof(reply), fds, &count) > 0)
		for (size_t i = 0; i < count; i++, total++) {
			REQUIRE(!fstat(fds[i], &file) && file.st_rdev != umad.st_rdev);
			close(fds[i]);
		}
	return total;
}

static void reap(void)
{
	REQUIRE(!children_reap());
	drain();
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
		fds[count++] = broker_end;
	REQUIRE(message_send(broker_end, &request, sizeof(request) - !!(how & CUT_SHORT), fds,
			     count) > 0);
	error = request_serve();
	REQUIRE(drain() <= 2);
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
	struct call call = {.given_fd = -1};

	reap();
	REQUIRE(!read_config(&call));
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
