/*
 * A call that is not listed fails with ENOSYS, and does not end the broker: an adapter's driver
 * library may try one that it can do without, and libc then falls back from a new call to an old.
 */
#include "broker/base/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <rdma/rdma_user_ioctl_cmds.h>

#include "ipc/lib/syscall_rules.h"

enum {
	SOCKET_TYPE_MASK = 0xf,
	OPEN_CHANGES = O_ACCMODE | O_CREAT | O_TRUNC,
};

static const char *const allowed[] = {"accept4", "recvmmsg", "getpeername", "timer_settime",
				      "wait4"};

/* Before Linux 5.11 every call runs through the filter, so those of a cache hit come first. */
static const char *const hot[] = {"epoll_wait", "epoll_pwait", "recvmmsg", "write",
				  "recvmsg",	"recvfrom",    "sendto"};

static const struct syscall_rule conditional[] = {
	{"socketcall", FAIL(EPERM), {{0}}}, /* its arguments are out of a filter's sight */
	{"open", ALLOW, {HAS_BITS(1, OPEN_CHANGES, O_RDONLY)}},
	{"openat", ALLOW, {HAS_BITS(2, OPEN_CHANGES, O_RDONLY)}},
	{"ioctl", ALLOW, {IS(1, RDMA_VERBS_IOCTL)}},
	{"ioctl", ALLOW, {IS(1, FIONBIO)}},
	{"ioctl", ALLOW, {IS(1, SIOCOUTQ)}},
	{"ioctl", ALLOW, {IS(1, FIONREAD)}},
	/* Without capabilities, these can only ask. */
	{"socket", ALLOW, {IS(0, AF_NETLINK), IS(2, NETLINK_ROUTE)}},
	{"socket", ALLOW, {IS(0, AF_NETLINK), IS(2, NETLINK_RDMA)}},
	/* Does nothing. A netlink socket binds itself, and a Unix one would make a file. */
	{"bind", FAIL(0), {IS(2, sizeof(struct sockaddr_nl))}},
	{"socketpair", ALLOW, {IS(0, AF_UNIX), HAS_BITS(1, SOCKET_TYPE_MASK, SOCK_SEQPACKET)}},
	{"setsockopt", ALLOW, {IS(1, SOL_NETLINK)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_SNDBUF)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_RCVBUF)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_ATTACH_FILTER)}},
	{"setsockopt", ALLOW, {IS(1, SOL_SOCKET), IS(2, SO_DETACH_FILTER)}},
	{"setsockopt", ALLOW, {IS(1, IPPROTO_TCP), IS(2, TCP_NODELAY)}},
	/* Nothing that sends signals, takes locks, or clears the log's O_APPEND. */
	{"fcntl", ALLOW, {IS(1, F_GETFD)}},
	{"fcntl", ALLOW, {IS(1, F_SETFD)}},
	{"fcntl", ALLOW, {IS(1, F_GETFL)}},
	{"fcntl", ALLOW, {IS(1, F_DUPFD_CLOEXEC)}},
	{"prlimit64", ALLOW, {IS(0, 0), IS(2, 0)}},
};

int broker_filter_load(void)
{
	const struct syscall_rule abort_self = {"tgkill", ALLOW, {IS(0, getpid())}};
	scmp_filter_ctx filter = seccomp_init(FAIL(ENOSYS));
	int error = syscall_rules_add(filter, conditional, ARRAY_SIZE(conditional));

	if (!error)
		error = syscall_rule_add(filter, &abort_self);
	if (!error)
		error = syscall_names_add(filter, ALLOW, common_calls, ARRAY_SIZE(common_calls));
	if (!error)
		error = syscall_names_add(filter, ALLOW, allowed, ARRAY_SIZE(allowed));
	ARRAY_FOREACH(name, hot, ARRAY_SIZE(hot))
		seccomp_syscall_priority(filter, seccomp_syscall_resolve_name(*name), UINT8_MAX);
	if (!error)
		error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}
