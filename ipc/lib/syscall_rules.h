/*
 * System call filters as tables. Calls go by name, and one that libseccomp or the architecture
 * lacks is skipped. Inline, so that only the programs with a filter need the library.
 */
#ifndef IPC_LIB_SYSCALL_RULES_H
#define IPC_LIB_SYSCALL_RULES_H

#include <seccomp.h>

#include <util/base.h>

struct syscall_rule {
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

/* What each of our processes may do, whatever the arguments. */
static const char *const common_calls[] = {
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
/* clang-format on */

static inline int syscall_rule_add(scmp_filter_ctx filter, const struct syscall_rule *rule)
{
	const int number = seccomp_syscall_resolve_name(rule->name);
	unsigned count = 0;

	if (number == __NR_SCMP_ERROR)
		return 0;
	while (count < ARRAY_SIZE(rule->conditions) && rule->conditions[count].op)
		count++;
	return seccomp_rule_add_array(filter, rule->action, number, count, rule->conditions);
}

static inline int syscall_rules_add(scmp_filter_ctx filter, const struct syscall_rule *rules,
				    size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = syscall_rule_add(filter, &rules[i]);
	return error;
}

static inline int syscall_names_add(scmp_filter_ctx filter, uint32_t action,
				    const char *const *names, size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count && !error; i++)
		error = syscall_rule_add(
			filter, &(struct syscall_rule){.name = names[i], .action = action});
	return error;
}

/* By number, the same on every processor, as older libseccomp would skip their names. */
static inline int syscall_landlock_allow(scmp_filter_ctx filter)
{
	int error = 0;

	for (int call = 444; call <= 446 && !error; call++)
		error = seccomp_rule_add(filter, ALLOW, call, 0);
	return error;
}

#endif
