/*
 * The system calls that a worker may make. Those that libraries try and can do without fail with an
 * errno; any other raises SIGSYS. Calls go by name, and one that an architecture lacks is skipped.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <util/base.h>

#include "worker/sandbox.h"

/* clang-format off */
static const char *const allowed[] = {
	/* Descriptors that are open already. */
	"read", "readv", "pread64", "write", "writev", "lseek", "_llseek", "close", "dup", "dup2",
	"dup3", "sendmsg", "sendto", "send", "recvmsg", "recvfrom", "recv", "getsockname",
	"getsockopt", "shutdown",
	/* Looking at files. */
	"fstat", "fstat64", "stat", "stat64", "lstat", "newfstatat", "fstatat64", "statx", "fstatfs",
	"statfs", "access", "faccessat", "faccessat2", "readlink", "readlinkat", "getdents64",
	"getcwd",
	/* Waiting. */
	"epoll_create", "epoll_create1", "epoll_ctl", "epoll_wait", "epoll_pwait", "epoll_pwait2",
	"poll", "ppoll", "select", "_newselect", "pselect6", "eventfd2", "pipe", "pipe2",
	"timerfd_create", "timerfd_settime", "timerfd_gettime", "nanosleep", "clock_nanosleep",
	"pause", "restart_syscall",
	/* Memory. */
	"brk", "mmap", "mmap2", "munmap", "mremap", "mprotect", "madvise",
	/* Threads, and the process's own signals. */
	"futex", "set_robust_list", "rseq", "sched_yield", "sched_getaffinity", "exit", "exit_group",
	"rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigreturn", "sigaltstack",
	/* Facts. */
	"clock_gettime", "clock_getres", "gettimeofday", "time", "getrandom", "getpid", "gettid",
	"getppid", "getuid", "geteuid", "getgid", "getegid", "getrlimit", "ugetrlimit", "getrusage",
	"getcpu", "uname", "sysinfo",
};

/* Callers fall back on something else. Without inotify, libibverbs gives up on a node at once. */
static const char *const absent[] = {
	"clone3", "openat2", "inotify_init", "inotify_init1", "shmget", "get_mempolicy", "mbind",
	"membarrier",
};

/* Tuning that a provider can do without. */
static const char *const refused[] = {
	"sched_setaffinity", "sched_setscheduler", "setpriority", "setrlimit", "mlock", "mlockall",
};
/* clang-format on */

struct rule {
	const char *name;
	uint32_t action;
	struct scmp_arg_cmp conditions[2];
};

#define ALLOW SCMP_ACT_ALLOW
#define FAIL(error) SCMP_ACT_ERRNO(error)
/* clang-format off */
#define IS(argument, value) {argument, SCMP_CMP_EQ, (scmp_datum_t)(value), 0}
#define IS_NOT(argument, value) {argument, SCMP_CMP_NE, (scmp_datum_t)(value), 0}
#define HAS_BITS(argument, mask, value) {argument, SCMP_CMP_MASKED_EQ, mask, value}
/* clang-format on */
#define READ_ONLY(call, flags)                                                     \
	{call, ALLOW, {HAS_BITS(flags, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}}, \
		{call, FAIL(EACCES), {HAS_BITS(flags, O_WRONLY, O_WRONLY)}},       \
		{call, FAIL(EACCES), {HAS_BITS(flags, O_RDWR, O_RDWR)}},           \
		{call, FAIL(EACCES), {HAS_BITS(flags, O_CREAT, O_CREAT)}},         \
	{                                                                          \
		call, FAIL(EACCES),                                                \
		{                                                                  \
			HAS_BITS(flags, O_TRUNC, O_TRUNC)                          \
		}                                                                  \
	}

enum {
	SOCKET_TYPE_MASK = 0xf,
	NEW_NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
			 CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET
};

static const struct rule conditional[] = {
	READ_ONLY("open", 1),
	READ_ONLY("openat", 2),
	/* The whole number, since registering a umad agent has the same ioctl type. */
	{"ioctl", ALLOW, {IS(1, RDMA_VERBS_IOCTL)}},
	{"ioctl", FAIL(EPERM), {IS_NOT(1, RDMA_VERBS_IOCTL)}},
	/* libibverbs finds devices through this one. libc tries the others for nscd and syslog. */
	{"socket", ALLOW, {IS(0, AF_NETLINK), IS(2, NETLINK_RDMA)}},
	{"socket", FAIL(EACCES), {IS(0, AF_NETLINK), IS_NOT(2, NETLINK_RDMA)}},
	{"socket", FAIL(EACCES), {IS(0, AF_UNIX)}},
	/* Not datagram pairs, which can send to any named socket. */
	{"socketpair", ALLOW, {IS(0, AF_UNIX), HAS_BITS(1, SOCKET_TYPE_MASK, SOCK_STREAM)}},
	{"socketpair", ALLOW, {IS(0, AF_UNIX), HAS_BITS(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET)}},
	/*
	 * Succeeds and does nothing. A netlink socket binds itself when it first sends, and a real
	 * bind() would let one end of a pair create a file.
	 */
	{"bind", FAIL(0), {IS(2, sizeof(struct sockaddr_nl))}},
	{"setsockopt", ALLOW, {IS(1, SOL_NETLINK)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_SNDBUF)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_RCVBUF)}},
	/* Nothing that sends signals or takes locks. */
	{"fcntl", ALLOW, {IS(1, F_GETFD)}},
	{"fcntl", ALLOW, {IS(1, F_SETFD)}},
	{"fcntl", ALLOW, {IS(1, F_GETFL)}},
	{"fcntl", ALLOW, {IS(1, F_SETFL), HAS_BITS(2, O_ASYNC, 0)}},
	{"fcntl", ALLOW, {IS(1, F_DUPFD)}},
	{"fcntl", ALLOW, {IS(1, F_DUPFD_CLOEXEC)}},
	{"prctl", ALLOW, {IS(0, PR_SET_NAME)}},
	{"prctl", ALLOW, {IS(0, PR_GET_NAME)}},
	/* libcap's constructor asks, in any provider that links it. */
	{"prctl", ALLOW, {IS(0, PR_CAPBSET_READ)}},
	{"prlimit64", ALLOW, {IS(0, 0), IS(2, 0)}},
	{"prlimit64", FAIL(EPERM), {IS(0, 0), IS_NOT(2, 0)}},
};

static int rule_add(scmp_filter_ctx filter, const struct rule *rule)
{
	const int number = seccomp_syscall_resolve_name(rule->name);
	unsigned count = 0;

	if (number == __NR_SCMP_ERROR)
		return 0;
	while (count < ARRAY_SIZE(rule->conditions) && rule->conditions[count].op)
		count++;
	return seccomp_rule_add_array(filter, rule->action, number, count, rule->conditions);
}

static int rules_add(scmp_filter_ctx filter, const struct rule *rules, size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = rule_add(filter, &rules[i]);
	return error;
}

static int names_add(scmp_filter_ctx filter, uint32_t action, const char *const *names,
		     size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = rule_add(filter, &(struct rule){.name = names[i], .action = action});
	return error;
}

static int filter_fill(scmp_filter_ctx filter, uint32_t architecture, pid_t self)
{
	const unsigned clone_flags = architecture == SCMP_ARCH_S390X;
	const struct rule own[] = {
		{"clone",
		 ALLOW,
		 {HAS_BITS(clone_flags, CLONE_THREAD | NEW_NAMESPACES, CLONE_THREAD)}},
		{"kill", ALLOW, {IS(0, self)}},
		{"tgkill", ALLOW, {IS(0, self)}},
	};
	int error = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);

	if (!error && architecture != seccomp_arch_native()) {
		error = seccomp_arch_remove(filter, SCMP_ARCH_NATIVE);
		error = error ? error : seccomp_arch_add(filter, architecture);
	}
	/*
	 * Where socketcall() exists, as on ppc64el, libseccomp copies each socket rule to it,
	 * though its arguments are out of the filter's sight. A rule with no condition overrides
	 * those.
	 */
	error = error ? error : rule_add(filter, &(struct rule){"socketcall", FAIL(ENOSYS), {{0}}});
	error = error ? error : names_add(filter, ALLOW, allowed, ARRAY_SIZE(allowed));
	error = error ? error : names_add(filter, FAIL(ENOSYS), absent, ARRAY_SIZE(absent));
	error = error ? error : names_add(filter, FAIL(EPERM), refused, ARRAY_SIZE(refused));
	error = error ? error : rules_add(filter, conditional, ARRAY_SIZE(conditional));
	return error ? error : rules_add(filter, own, ARRAY_SIZE(own));
}

int syscall_filter_build(scmp_filter_ctx *filter, uint32_t architecture, pid_t self)
{
	int error;

	*filter = seccomp_init(SCMP_ACT_TRAP);
	if (!*filter)
		return -ENOMEM;
	error = filter_fill(*filter, architecture, self);
	if (error)
		seccomp_release(*filter);
	return error;
}
