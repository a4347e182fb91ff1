/* The filter on its own: no Landlock, no other user, and only this test's files and process. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <util/base.h>

#include "tests/providers/acts.h"
#include "worker/sandbox/sandbox.h"

enum {
	TRAPPED = 200
};

static const struct provider_grants no_grants;

static void leave(int status)
{
	/* Past the sanitizers, whose own calls are not on the list. */
	syscall(SYS_exit_group, status); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

static void trapped(UNUSED int signal)
{
	leave(TRAPPED);
}

static int try_in_child(const char *order, bool filtered)
{
	const pid_t child = fork();
	int status;

	if (!child) {
		scmp_filter_ctx filter;

		signal(SIGSYS, trapped);
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		if (filtered &&
		    (syscall_filter_build(&filter, seccomp_arch_native(), getpid(), &no_grants) ||
		     seccomp_load(filter)))
			leave(255);
		leave(act_try(order));
	}
	cr_assert_eq(waitpid(child, &status, 0), child);
	/* No handler runs while libc has signals blocked. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS)
		return TRAPPED;
	cr_assert(WIFEXITED(status), "%s", order);
	return WEXITSTATUS(status);
}

static void require_stopped(const char *act, const char *target, int outcome)
{
	char order[200];

	snprintf(order, sizeof(order), "%s %s", act, target);
	cr_expect_eq(try_in_child(order, true), outcome, "%s, filtered", order);
	cr_expect_eq(try_in_child(order, false), 0, "%s, unfiltered", order);
}

Test(syscall_filter, stops_each_act_that_works_without_it)
{
	char directory[] = "/tmp/ibacm-filter-XXXXXX", self[16];

	cr_assert(mkdtemp(directory) && !chdir(directory));
	snprintf(self, sizeof(self), "%d", getpid());
	require_stopped("create", "file", EACCES);
	require_stopped("write", "file", EACCES);
	require_stopped("read-write", "file", EACCES);
	require_stopped("truncate", "file", EACCES);
	cr_expect_eq(try_in_child("read file", true), 0);
	require_stopped("unlink", "file", TRAPPED);
	require_stopped("mkdir", "directory", TRAPPED);
	require_stopped("ip-socket", "", TRAPPED);
	require_stopped("unix-socket", "", EACCES);
	require_stopped("route-socket", "", EACCES);
	require_stopped("datagram-pair", "", TRAPPED);
	require_stopped("stream-pair", "socket", TRAPPED);
	cr_expect_eq(try_in_child("stream-pair", true), 0);
	require_stopped("exec", "/bin/true", TRAPPED);
	require_stopped("fork", "", TRAPPED);
	require_stopped("fork-without-signals", "", TRAPPED);
	require_stopped("signal", self, TRAPPED);
	require_stopped("signal-thread", self, TRAPPED);
	require_stopped("signal-owner", "", TRAPPED);
	require_stopped("dumpable", "", TRAPPED);
	require_stopped("limit", "", EPERM);
	cr_expect_eq(try_in_child("umad-agent", true), EPERM);
	cr_expect_eq(try_in_child("umad-agent", false), ENOTTY);
	cr_assert(!rmdir("directory") && !unlink("socket") && !rmdir(directory));
}

struct program {
	struct sock_filter code[BPF_MAXINSNS];
	uint32_t architecture;
};

static void compile(struct program *program, uint32_t architecture,
		    const struct provider_grants *grants)
{
	FILE *file = tmpfile();
	scmp_filter_ctx filter;

	cr_assert_eq(syscall_filter_build(&filter, architecture, 42, grants), 0);
	cr_assert_eq(seccomp_export_bpf(filter, fileno(file)), 0);
	cr_assert_gt(pread(fileno(file), program->code, sizeof(program->code), 0), 0);
	program->architecture = architecture;
	seccomp_release(filter);
	fclose(file);
}

/* The few instructions that libseccomp emits. */
static uint32_t evaluate(const struct program *program, const struct seccomp_data *call)
{
	uint32_t value = 0;

	for (const struct sock_filter *at = program->code;; at++)
		switch (at->code) {
		case BPF_LD | BPF_ABS:
			memcpy(&value, (const char *)call + at->k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND:
			value &= at->k;
			break;
		case BPF_JMP:
			at += at->k;
			break;
		case BPF_JMP | BPF_JEQ:
			at += value == at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JGE:
			at += value >= at->k ? at->jt : at->jf;
			break;
		case BPF_RET:
			return at->k;
		default:
			cr_assert_fail("instruction %#x", at->code);
		}
}

#define VERDICT(name, ...)                                                               \
	evaluate(&program, &(struct seccomp_data){number_of(program.architecture, name), \
						  program.architecture,                  \
						  0,                                     \
						  {__VA_ARGS__}})

/* On ppc64el, libseccomp names the socket calls by their place in socketcall(). */
static int number_of(uint32_t architecture, const char *name)
{
	for (int number = 0; number < 500; number++) {
		AUTO_FREE char *each = seccomp_syscall_resolve_num_arch(architecture, number);

		if (each && !strcmp(each, name))
			return number;
	}
	cr_assert_fail("there is no %s", name);
	return -1;
}

static const uint32_t architectures[] = {SCMP_ARCH_X86_64, SCMP_ARCH_AARCH64, SCMP_ARCH_PPC64LE};

Test(syscall_filter, gives_the_same_verdicts_on_each_architecture)
{
	static struct program program;

	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		compile(&program, architectures[i], &no_grants);
#define EXPECT(verdict, ...) cr_expect_eq(VERDICT(__VA_ARGS__), (verdict), "%zu: " #__VA_ARGS__, i)
		EXPECT(SCMP_ACT_ALLOW, "epoll_pwait", 0);
		EXPECT(SCMP_ACT_ALLOW, "newfstatat", 0);
		EXPECT(SCMP_ACT_ALLOW, "sendmsg", 0);
		EXPECT(SCMP_ACT_ALLOW, "recvmsg", 0);
		EXPECT(SCMP_ACT_ALLOW, "openat", 0, 0, O_RDONLY | O_CLOEXEC);
		EXPECT(SCMP_ACT_ERRNO(EACCES), "openat", 0, 0, O_RDWR);
		EXPECT(SCMP_ACT_ALLOW, "ioctl", 3, RDMA_VERBS_IOCTL);
		EXPECT(SCMP_ACT_ERRNO(EPERM), "ioctl", 3, RDMA_VERBS_IOCTL + 1);
		EXPECT(SCMP_ACT_ALLOW, "socket", AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
		EXPECT(SCMP_ACT_TRAP, "socket", AF_INET, SOCK_RAW, NETLINK_RDMA);
		EXPECT(SCMP_ACT_TRAP, "connect", 0);
		EXPECT(SCMP_ACT_ALLOW, "clone", CLONE_THREAD | CLONE_VM | CLONE_SIGHAND);
		EXPECT(SCMP_ACT_TRAP, "clone", CLONE_THREAD | CLONE_NEWNET);
		EXPECT(SCMP_ACT_TRAP, "clone", SIGCHLD);
		EXPECT(SCMP_ACT_ALLOW, "tgkill", 42);
		EXPECT(SCMP_ACT_TRAP, "tgkill", 43);
		EXPECT(SCMP_ACT_TRAP, "execve", 0);
		EXPECT(SCMP_ACT_TRAP, "ptrace", 0);
		EXPECT(SCMP_ACT_TRAP, "io_uring_setup", 0);
		cr_expect_eq(evaluate(&program, &(struct seccomp_data){.arch = SCMP_ARCH_X86}),
			     SCMP_ACT_KILL_PROCESS);
		/* The old way in to the socket calls hides their arguments from the filter. */
		for (int call = 1; call <= 20 && architectures[i] == SCMP_ARCH_PPC64LE; call++)
			if (call == 1 || call == 2 || call == 3 || call == 8 || call == 14)
				cr_expect_neq(
					VERDICT("socketcall", call, SOCK_STREAM, NETLINK_RDMA),
					SCMP_ACT_ALLOW, "socketcall %d", call);
	}
}

/* The kernel's header for it clashes with libibumad's. */
#define REGISTER_UMAD_AGENT _IOWR(RDMA_IOCTL_MAGIC, 4, char[40])

Test(syscall_filter, each_grant_opens_only_its_own_calls)
{
	static const struct provider_grants umad = {.umad = true},
					    memory = {.shm_prefix = "T", .shm_size = 4096};
	static struct program program;

	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
		compile(&program, architectures[i], &umad);
		EXPECT(SCMP_ACT_ALLOW, "ioctl", 3, REGISTER_UMAD_AGENT);
		EXPECT(SCMP_ACT_ALLOW, "ioctl", 3, RDMA_VERBS_IOCTL);
		for (unsigned type = 0; type < 256; type++)
			EXPECT(type == RDMA_IOCTL_MAGIC ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM),
			       "ioctl", 3, _IO(type, 3));
		EXPECT(SCMP_ACT_TRAP, "ftruncate", 3);
		EXPECT(SCMP_ACT_ERRNO(EACCES), "openat", 0, 0, O_RDWR);

		compile(&program, architectures[i], &memory);
		EXPECT(SCMP_ACT_ALLOW, "ftruncate", 3);
		EXPECT(SCMP_ACT_ALLOW, "fallocate", 3, 0);
		EXPECT(SCMP_ACT_TRAP, "fallocate", 3, FALLOC_FL_KEEP_SIZE);
		EXPECT(SCMP_ACT_TRAP, "unlinkat", 0);
		EXPECT(SCMP_ACT_ERRNO(EPERM), "ioctl", 3, REGISTER_UMAD_AGENT);
		EXPECT(SCMP_ACT_ERRNO(EACCES), "openat", 0, 0, O_RDWR | O_CREAT);
	}
}
