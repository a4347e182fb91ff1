/*
 * Library functions that the worker exports in place of the real ones, so that libibverbs and
 * providers built for a root daemon get from the monitor what they would have taken for themselves.
 * These are conveniences: a provider that goes around them meets the sandbox.
 */
#undef _FORTIFY_SOURCE /* which would define open() itself */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "worker/base/objects.h"
#include "worker/preload/files.h"
#include "worker/sandbox/grants.h"

/* Named by label, since the headers may rename the real functions. */
#define EXPORTED_AS(symbol) __asm__(symbol)
#define ALIAS_OF(symbol) __attribute__((alias(symbol)))

int override_open(const char *path, int flags, ...) EXPORTED_AS("open");
int override_open64(const char *path, int flags, ...) EXPORTED_AS("open64") ALIAS_OF("open");
int override_open_2(const char *path, int flags, ...) EXPORTED_AS("__open_2") ALIAS_OF("open");
int override_open64_2(const char *path, int flags, ...) EXPORTED_AS("__open64_2") ALIAS_OF("open");
FILE *override_fopen(const char *path, const char *mode) EXPORTED_AS("fopen");
FILE *override_fopen64(const char *path, const char *mode) EXPORTED_AS("fopen64") ALIAS_OF("fopen");
_Noreturn void override_fork(void) EXPORTED_AS("fork");
_Noreturn void override_daemon(void) EXPORTED_AS("daemon") ALIAS_OF("fork");
_Noreturn void override_system(void) EXPORTED_AS("system") ALIAS_OF("fork");
_Noreturn void override_popen(void) EXPORTED_AS("popen") ALIAS_OF("fork");
_Noreturn void override_spawn(void) EXPORTED_AS("posix_spawn") ALIAS_OF("fork");
_Noreturn void override_spawnp(void) EXPORTED_AS("posix_spawnp") ALIAS_OF("fork");

/* Returns a descriptor, or -ESRCH if `path` is not the node of one of our devices. */
static int uverbs_open(const char *path)
{
	struct ipc_number device_id = {0};

	/* The verbs library opens sysfs files while we hold the lock. */
	if (strncmp(path, "/dev/", strlen("/dev/")))
		return -ESRCH;
	worker_lock();
	OBJECTS_FOREACH(device, device, OBJECT_DEVICE)
		if (!strcmp(device->node, path))
			device_id.value = device->object.id;
	worker_unlock();
	if (!device_id.value)
		return -ESRCH;
	return broker_open(IPC(OPEN_UVERBS, &device_id), NULL);
}

static int as_libc_returns(int result)
{
	if (result < 0)
		errno = -result;
	return MAX(result, -1);
}

int override_open(const char *path, int flags, ...)
{
	int fd = uverbs_open(path);

	if (fd == -ESRCH)
		fd = umad_node_open(path, flags);
	if (fd == -ESRCH && (flags & O_ACCMODE) == O_RDONLY)
		fd = data_file_open(path);
	/* The mode is left out, as nothing can be created. */
	return fd == -ESRCH ? openat(AT_FDCWD, path, flags, 0) : as_libc_returns(fd);
}

int shm_open(const char *name, int flags, mode_t mode)
{
	return as_libc_returns(shared_memory_open(name, flags, mode));
}

int shm_unlink(const char *name)
{
	return as_libc_returns(shared_memory_unlink(name));
}

/* A datagram pair could send to any named socket. This kind also keeps messages apart. */
int socketpair(int domain, int type, int protocol, int fds[2])
{
	const int flags = type & (SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (type == (SOCK_DGRAM | flags))
		type = SOCK_SEQPACKET | flags;
	return (int)syscall(SYS_socketpair, domain, type, protocol, fds);
}

FILE *override_fopen(const char *path, const char *mode)
{
	FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen64");
	int fd;

	if (mode[0] != 'r' || strchr(mode, '+'))
		return real(path, mode);
	if (!strcmp(path, acm_get_opts_file()))
		return files_open_options();
	fd = data_file_open(path);
	if (fd == -ESRCH)
		return real(path, mode);
	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	return data_file_stream(fd);
}

/*
 * glibc blocks all signals while it makes a process, and with SIGSYS blocked the kernel ends the
 * worker before it can name the call. This meets the filter with the signal unblocked.
 */
void override_fork(void)
{
	sigset_t none;

	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	_exit(EXIT_FAILURE);
}

/* The peer protocol's Q_Key needs CAP_NET_RAW. The QP gets another, which the monitor replaces. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	int (*real)(struct ibv_qp *, struct ibv_qp_attr *, int) =
		dlvsym(RTLD_NEXT, "ibv_modify_qp", "IBVERBS_1.1");
	const struct ipc_set_qkey call = {qp->handle};
	struct ibv_qp_attr harmless;
	int error;

	if (!real)
		return errno = ENOSYS;
	error = real(qp, attr, attr_mask);
	if (error != EPERM || !(attr_mask & IBV_QP_QKEY) || attr->qkey != IPC_PEER_QKEY)
		return error;
	harmless = *attr;
	harmless.qkey = 0;
	error = real(qp, &harmless, attr_mask);
	if (!error)
		error = -broker_call(IPC(SET_QKEY, &call), qp->context->cmd_fd);
	return errno = error;
}
