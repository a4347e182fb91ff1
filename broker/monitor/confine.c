/* The monitor's own capabilities and system call filter. */
#include <cap-ng.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <rdma/rdma_user_ioctl_cmds.h>

#include "broker/monitor/monitor.h"
#include "ipc/lib/syscall_rules.h"

/*
 * With the bounding set empty, a program that root runs gets only the inheritable capabilities.
 * Those are the reader's: to give up root, and perhaps to open private files.
 */
int capabilities_limit(uint32_t *kept)
{
	const capng_type_t usable = CAPNG_EFFECTIVE | CAPNG_PERMITTED;
	const uint32_t for_reader = 1U << CAP_SETUID | 1U << CAP_SETGID |
				    (setup.has_private_files ? 1U << CAP_DAC_READ_SEARCH : 0);
	const uint32_t wanted = for_reader | 1U << CAP_NET_ADMIN | /* to answer the kernel */
				1U << CAP_NET_RAW |		   /* to set the Q_Key */
				1U << CAP_KILL;			   /* to end workers */

	/* A container may have withheld some; then only what needs those fails, and says so. */
	if (capng_get_caps_process())
		return -EPERM;
	for (unsigned bit = 0; bit < 32; bit++)
		if (capng_have_capability(CAPNG_PERMITTED, bit))
			*kept |= wanted & 1U << bit;
	capng_clear(CAPNG_SELECT_BOTH);
	for (unsigned bit = 0; bit < 32; bit++)
		if (*kept & 1U << bit)
			capng_update(CAPNG_ADD,
				     usable | (for_reader & 1U << bit ? CAPNG_INHERITABLE : 0),
				     bit);
	/* Two steps, as nothing can become inheritable once the bounding set is empty. */
	if (capng_update(CAPNG_ADD, usable, CAP_SETPCAP) || capng_apply(CAPNG_SELECT_CAPS) ||
	    capng_update(CAPNG_DROP, usable, CAP_SETPCAP) || capng_apply(CAPNG_SELECT_BOTH))
		return -EPERM;
	return or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

/* clang-format off */
static const char *const allowed[] = {
	"open", "openat", "fcntl", "memfd_create", "unlink", "unlinkat", "socketpair", "wait4", "kill",
	"fchmod",
	/* Children inherit the filter. These start a program, and let it confine itself. */
	"setsid", "execveat", "arch_prctl", "set_tid_address", "prctl", "capget", "capset",
	"getresuid", "prlimit64", "setrlimit", "seccomp", "chdir", "pwrite64", "sendfile",
	/* A worker's own filter allows these in part. */
	"setsockopt", "tgkill", "ftruncate", "fallocate",
};
/* clang-format on */

enum {
	IOCTL_TYPE_MASK = 0xff00,
	NEW_NAMESPACES = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
			 CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET,
};

int filter_load(void)
{
	const unsigned clone_flags = seccomp_arch_native() == SCMP_ARCH_S390X;
	const struct syscall_rule conditional[] = {
		{"socketcall", FAIL(EPERM), {{0}}}, /* its arguments are out of a filter's sight */
		{"socket", ALLOW, {IS(0, AF_NETLINK), IS(2, NETLINK_RDMA)}},
		{"ioctl", ALLOW, {HAS_BITS(1, IOCTL_TYPE_MASK, RDMA_IOCTL_MAGIC << 8)}},
		{"clone", ALLOW, {HAS_BITS(clone_flags, NEW_NAMESPACES, 0)}},
		{"setgroups", ALLOW, {IS(0, 0)}},
		{"setresgid", ALLOW, {IS(1, setup.worker_gid)}},
		{"setresuid", ALLOW, {IS(1, setup.worker_uid)}},
	};
	/* ENOSYS makes libc fall back from a new call to an old one. */
	scmp_filter_ctx filter = seccomp_init(FAIL(ENOSYS));
	int error = syscall_rules_add(filter, conditional, ARRAY_SIZE(conditional));

	if (!error)
		error = syscall_names_add(filter, ALLOW, common_calls, ARRAY_SIZE(common_calls));
	if (!error)
		error = syscall_names_add(filter, ALLOW, allowed, ARRAY_SIZE(allowed));
	if (!error)
		error = syscall_landlock_allow(filter);
	if (!error)
		error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}
