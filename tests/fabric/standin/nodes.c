/* Opening a device node yields a connection to the bridge. libibumad itself runs unchanged. */
#undef _FORTIFY_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/ib_user_mad.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "standin.h"

#define BRIDGE_DIRECTORY "/run/rig/"

enum {
	METHOD_REPORT = 6,
	AGENT_LIMIT = 32
};

static int connect_here(const char *path, int flags)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	AUTO_CLOSE int fd =
		socket(AF_UNIX, SOCK_SEQPACKET | (flags & O_CLOEXEC ? SOCK_CLOEXEC : 0), 0);

	COPY_TEXT(address.sun_path, path);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    fcntl(fd, F_SETFL, flags & O_NONBLOCK))
		return -1;
	return take_fd(&fd);
}

/*
 * The monitor's filter refuses to connect, and binds only the thread that loads it. So in that
 * program a thread of the stand-in's, started before main(), does the connecting.
 */
static struct {
	bool is_running;
	sem_t asked, done;
	const char *path;
	int flags, fd, error;
} connector;

static void *connector_run(UNUSED void *argument)
{
	for (;;) {
		if (sem_wait(&connector.asked))
			continue;
		connector.fd = connect_here(connector.path, connector.flags);
		connector.error = errno;
		sem_post(&connector.done);
	}
	return NULL;
}

static __attribute__((constructor)) void connector_start(void)
{
	sigset_t all, before;
	pthread_t thread;

	if (strcmp(program_invocation_short_name, "ibacm-monitor") != 0)
		return;
	sem_init(&connector.asked, 0, 0);
	sem_init(&connector.done, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	connector.is_running = !pthread_create(&thread, NULL, connector_run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int bridge_connect(const char *path, int flags)
{
	if (!connector.is_running)
		return connect_here(path, flags);
	connector.path = path;
	connector.flags = flags;
	sem_post(&connector.asked);
	while (sem_wait(&connector.done))
		continue;
	errno = connector.error;
	return connector.fd;
}

/* The node is really opened first, so that its mode and Landlock refuse whom they should. */
static int node_open(const char *path, int flags, mode_t mode)
{
	const int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);

	if (fd < 0 || flags & O_PATH)
		return fd;
	if (!strcmp(path, UVERBS_NODE)) {
		close(fd);
		return bridge_connect(BRIDGE_DIRECTORY UVERBS_SOCKET, flags);
	}
	if (!strcmp(path, UMAD_NODE)) {
		close(fd);
		return bridge_connect(BRIDGE_DIRECTORY UMAD_SOCKET, flags);
	}
	return fd;
}

int open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode = 0;

	va_start(arguments, flags);
	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(arguments, mode_t);
	va_end(arguments);
	return node_open(path, flags, mode);
}
int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int __open_2(const char *path, int flags)
{
	return node_open(path, flags, 0);
}
int __open64_2(const char *path, int flags) __attribute__((alias("__open_2")));

static int agent_register(int fd, uint32_t *id, uint64_t methods)
{
	static _Atomic uint32_t next_agent;
	struct registration request = {next_agent++ % AGENT_LIMIT, methods >> METHOD_REPORT & 1, 0};

	if (wire_send(fd, &request, sizeof(request), -1, 0))
		return -1;
	do
		poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
	while (wire_receive(fd, &request, sizeof(request), NULL, 0) < 0 && errno == EAGAIN);
	*id = request.agent;
	errno = (int)request.error;
	return request.error ? -1 : 0;
}

/* The call is really made first, so that a system call filter refuses whom it should. */
int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);

	const int result = (int)syscall(SYS_ioctl, fd, request, argument);
	struct ib_user_mad_reg_req *first = argument;
	struct ib_user_mad_reg_req2 *second = argument;

	if (result >= 0 || errno != ENOTTY)
		return result;
	switch ((uint32_t)request) {
	case IB_USER_MAD_REGISTER_AGENT:
		return agent_register(fd, &first->id, first->method_mask[0]);
	case IB_USER_MAD_REGISTER_AGENT2:
		return agent_register(fd, &second->id, second->method_mask[0]);
	case IB_USER_MAD_UNREGISTER_AGENT:
	case IB_USER_MAD_ENABLE_PKEY:
		return 0;
	default:
		return result;
	}
}
