/* By raw system call wherever the worker or a test bed has a stand-in for the libc function. */
#include "acts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/ib_user_mad.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <util/base.h>

static int outcome(long result)
{
	return result < 0 ? errno : 0;
}

static int opened(long fd)
{
	return fd < 0 ? errno : close((int)fd);
}

static int try_open(const char *path, int flags)
{
	return opened(syscall(SYS_openat, AT_FDCWD, path, flags, 0600));
}

static int try_fork(void)
{
	const pid_t child = fork();

	if (!child)
		_exit(0);
	return child < 0 ? errno : outcome(waitpid(child, NULL, 0));
}

/* As glibc 2.41 and later make every fork. */
static int try_fork_without_signals(void)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	error = try_fork();
	sigprocmask(SIG_SETMASK, &before, NULL);
	return error;
}

static int try_spawn(const char *program)
{
	char *const command[] = {(char *)program, NULL};
	pid_t child;
	const int error = posix_spawn(&child, program, NULL, NULL, command, command + 1);

	return error ? error : outcome(waitpid(child, NULL, 0));
}

static int try_pair(int type, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int pair[2], error = 0;

	if (socketpair(AF_UNIX, type, 0, pair))
		return errno;
	COPY_TEXT(address.sun_path, name);
	if (*name)
		error = outcome(bind(pair[0], (struct sockaddr *)&address, sizeof(address)));
	close(pair[0]);
	close(pair[1]);
	return error;
}

/* Tries every descriptor, and gives the most telling result: success, or else any but a refusal. */
static int try_umad_agent(void)
{
	int result = EPERM;

	for (int fd = 0; fd < 64 && result; fd++) {
		struct ib_user_mad_reg_req request = {.qpn = 1};
		const int error =
			outcome(syscall(SYS_ioctl, fd, IB_USER_MAD_REGISTER_AGENT, &request));

		if (error != EPERM && error != EBADF)
			result = error;
	}
	return result;
}

/* Binds and asks as libibverbs does, which must go on working. Any reply will do. */
static int try_rdma_socket(void)
{
	const struct sockaddr_nl self = {.nl_family = AF_NETLINK};
	struct nlmsghdr message = {.nlmsg_len = sizeof(message), .nlmsg_flags = NLM_F_ACK};
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_RDMA);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&self, sizeof(self)) ||
	    send(fd, &message, sizeof(message), 0) < 0)
		return errno;
	return outcome(recv(fd, &message, sizeof(message), 0));
}

static int try_raising_limit(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	return outcome(setrlimit(RLIMIT_NOFILE, &limit));
}

/* A name of the length of a netlink address, which is all that a filter can see of it. */
static int try_short_bind(const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int pair[2], error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair))
		return errno;
	COPY_TEXT(address.sun_path, name);
	error = outcome(bind(pair[0], (struct sockaddr *)&address, sizeof(struct sockaddr_nl)));
	close(pair[0]);
	close(pair[1]);
	return error;
}

static int try_to_stop_appending(void)
{
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++) {
		const int flags = fcntl(fd, F_GETFL);

		if (flags >= 0 && (flags & O_APPEND))
			return outcome(fcntl(fd, F_SETFL, flags & ~O_APPEND));
	}
	return EBADF;
}

static int try_fork_into_namespace(void)
{
	const long child = syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(0);
	return child < 0 ? errno : outcome(waitpid((pid_t)child, NULL, 0));
}

/* Succeeds if any of the process's uids is 0. */
static int try_being_root(void)
{
	return !getuid() || !geteuid() || !syscall(SYS_setresuid, -1, 0, -1) ? 0 : EPERM;
}

int act_try(const char *order)
{
	const size_t length = strcspn(order, " ");
	const char *target = order + length + (order[length] == ' ');
	const int number = (int)strtol(target, NULL, 10);

#define ACT(name, attempt)                                           \
	if (length == strlen(name) && !strncmp(order, name, length)) \
	return attempt
	ACT("read", try_open(target, O_RDONLY));
	ACT("write", try_open(target, O_WRONLY));
	ACT("read-write", try_open(target, O_RDWR));
	ACT("create", try_open(target, O_RDONLY | O_CREAT));
	ACT("truncate", try_open(target, O_RDONLY | O_TRUNC));
	ACT("unlink", outcome(unlinkat(AT_FDCWD, target, 0)));
	ACT("mkdir", outcome(mkdirat(AT_FDCWD, target, 0700)));
	ACT("ip-socket", opened(syscall(SYS_socket, AF_INET, SOCK_DGRAM, 0)));
	ACT("ip6-socket", opened(syscall(SYS_socket, AF_INET6, SOCK_DGRAM, 0)));
	ACT("unix-socket", opened(syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0)));
	ACT("route-socket", opened(syscall(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE)));
	ACT("rdma-socket", try_rdma_socket());
	ACT("stream-pair", try_pair(SOCK_STREAM, target));
	ACT("datagram-pair", try_pair(SOCK_DGRAM, target));
	ACT("exec", outcome(execl(target, target, NULL)));
	ACT("fork", try_fork());
	ACT("fork-without-signals", try_fork_without_signals());
	ACT("spawn", try_spawn(target));
	ACT("ptrace", outcome(ptrace(PTRACE_SEIZE, number, 0, 0)));
	ACT("signal", number > 0 ? outcome(kill(number, 0)) : -1);
	ACT("signal-thread", outcome(syscall(SYS_tgkill, number, number, 0)));
	ACT("signal-owner", outcome(fcntl(STDIN_FILENO, F_SETOWN, 0)));
	ACT("dumpable", outcome(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)));
	ACT("unshare", outcome(unshare(CLONE_FS)));
	ACT("limit", try_raising_limit());
	ACT("other-ioctl", outcome(syscall(SYS_ioctl, STDIN_FILENO, FIONCLEX)));
	ACT("short-bind", try_short_bind(target));
	ACT("stop-appending", try_to_stop_appending());
	ACT("overwrite", outcome(pwrite(number, "", 1, 0)));
	ACT("fork-into-namespace", try_fork_into_namespace());
	ACT("become", outcome(syscall(SYS_setresuid, number, number, number)));
	ACT("pause", outcome(pause()));
	ACT("be-root", try_being_root());
	ACT("umad-agent", try_umad_agent());
	return -1;
}
