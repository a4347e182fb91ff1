/*
 * The system calls that a worker may make. Those that libraries try and can do without fail with an
 * errno; any other raises SIGSYS.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "ipc/lib/syscall_rules.h"
#include "worker/sandbox/sandbox.h"

/* clang-format off */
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

static const struct syscall_rule conditional[] = {
	READ_ONLY("open", 1),
	READ_ONLY("openat", 2),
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

/* Whole numbers are compared, since the verbs ioctl and umad's have the same type. */
static const struct syscall_rule verbs_only[] = {
	{"ioctl", ALLOW, {IS(1, RDMA_VERBS_IOCTL)}},
	{"ioctl", FAIL(EPERM), {IS_NOT(1, RDMA_VERBS_IOCTL)}},
};

/* RLIMIT_FSIZE bounds both. */
static const struct syscall_rule shared_memory[] = {
	{"ftruncate", ALLOW, {{0}}},
	{"fallocate", ALLOW, {IS(1, 0)}},
};

/* libseccomp cannot say "none of these", so each bit that leaves the RDMA type gets a rule. */
static int allow_rdma_ioctls(scmp_filter_ctx filter)
{
	const uint64_t mask = _IOC_TYPEMASK << _IOC_TYPESHIFT,
		       type = RDMA_IOCTL_MAGIC << _IOC_TYPESHIFT;
	const struct syscall_rule same = {"ioctl", ALLOW, {HAS_BITS(1, mask, type)}};
	int error = syscall_rule_add(filter, &same);

	for (uint64_t bit = 1 << _IOC_TYPESHIFT; (bit & mask) && !error; bit <<= 1) {
		const struct syscall_rule other = {
			"ioctl", FAIL(EPERM), {HAS_BITS(1, bit, ~type & bit)}};

		error = syscall_rule_add(filter, &other);
	}
	return error;
}

static int add_grants(scmp_filter_ctx filter, const struct provider_grants *grants)
{
	const int error = grants->umad
				  ? allow_rdma_ioctls(filter)
				  : syscall_rules_add(filter, verbs_only, ARRAY_SIZE(verbs_only));

	if (error || !*grants->shm_prefix)
		return error;
	return syscall_rules_add(filter, shared_memory, ARRAY_SIZE(shared_memory));
}

static int filter_fill(scmp_filter_ctx filter, uint32_t architecture, pid_t self)
{
	const unsigned clone_flags = architecture == SCMP_ARCH_S390X;
	const struct syscall_rule own[] = {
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
	error = error ? error
		      : syscall_rule_add(filter,
					 &(struct syscall_rule){"socketcall", FAIL(ENOSYS), {{0}}});
	error = error ? error
		      : syscall_names_add(filter, ALLOW, common_calls, ARRAY_SIZE(common_calls));
	error = error ? error : syscall_names_add(filter, FAIL(ENOSYS), absent, ARRAY_SIZE(absent));
	error = error ? error
		      : syscall_names_add(filter, FAIL(EPERM), refused, ARRAY_SIZE(refused));
	error = error ? error : syscall_rules_add(filter, conditional, ARRAY_SIZE(conditional));
	return error ? error : syscall_rules_add(filter, own, ARRAY_SIZE(own));
}

int syscall_filter_build(scmp_filter_ctx *filter, uint32_t architecture, pid_t self,
			 const struct provider_grants *grants)
{
	int error;

	*filter = seccomp_init(SCMP_ACT_TRAP);
	if (!*filter)
		return -ENOMEM;
	error = filter_fill(*filter, architecture, self);
	if (!error)
		error = add_grants(*filter, grants);
	if (error)
		seccomp_release(*filter);
	return error;
}
