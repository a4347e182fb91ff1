#include "worker/sandbox/sandbox.h"

#include <errno.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "ipc/lib/landlock.h"
#include "ipc/paths.h"
#include "worker/base/worker.h"
#include "worker/preload/files.h"

static bool has_capabilities(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) || !is_zero(sets, sizeof(sets));
}

void sandbox_check_start(void)
{
	uid_t real, effective, saved;

	if (getresuid(&real, &effective, &saved) || !real || !effective || !saved)
		worker_fail("the worker was started as root, and will not load a provider");
	if (has_capabilities())
		worker_fail(
			"the worker was started with capabilities, and will not load a provider");
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
		worker_fail("the worker was started without no_new_privs, and will not load a "
			    "provider");
	/* Other processes of this user, other workers among them, get no look inside. */
	if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0))
		worker_fail("cannot make the worker undumpable: %s", strerror(errno));
}

static void limit_resources(uint64_t file_size)
{
	const struct {
		__rlimit_resource_t resource;
		uint64_t most;
	} limits[] = {
		{RLIMIT_CORE, 0},	 {RLIMIT_FSIZE, file_size}, {RLIMIT_MSGQUEUE, 0},
		{RLIMIT_NOFILE, 4096},	 {RLIMIT_NPROC, 4096},	    {RLIMIT_DATA, 2ULL << 30},
		{RLIMIT_AS, 4ULL << 30},
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		struct rlimit limit = {0};

		getrlimit(limits[i].resource, &limit);
		limit.rlim_cur = limit.rlim_max = (rlim_t)MIN(limit.rlim_max, limits[i].most);
		if (setrlimit(limits[i].resource, &limit))
			worker_fail("cannot set resource limit %d: %s", (int)limits[i].resource,
				    strerror(errno));
	}
	/* Each further arena would take 64 MiB of that address space. */
	mallopt(M_ARENA_MAX, 2);
}

/* Fails with -EOPNOTSUPP where the kernel has no Landlock. */
static int restrict_files(const char *provider_path)
{
	AUTO_CLOSE int ruleset = landlock_open();

	if (ruleset < 0)
		return ruleset;
	landlock_allow_system(ruleset);
	landlock_allow(ruleset, IBACM_CONFIG_DIR, LANDLOCK_READ_TREE);
	landlock_allow(ruleset, data_file_path(DATA_FILE_HOSTS), LANDLOCK_READ_FILE);
	landlock_allow(ruleset, data_file_path(DATA_FILE_ROUTES), LANDLOCK_READ_FILE);
	landlock_allow_fd(ruleset, WORKER_FD_PROVIDER, LANDLOCK_READ_FILE);
	landlock_allow(ruleset, provider_path, LANDLOCK_READ_FILE);
	landlock_allow_beside(ruleset, provider_path);
	return landlock_enter(ruleset);
}

static void report_blocked_call(int signal UNUSED, siginfo_t *info, void *context UNUSED)
{
	const struct ipc_number call = {(uint32_t)info->si_syscall};

	/* A positive code means that the kernel sent it. */
	if (info->si_code > 0)
		ipc_send(WORKER_FD_EVENTS, IPC(BLOCKED, &call), -1);
	_exit(128 + SIGSYS);
}

/* Shared memory objects are the only files that can grow. The call fails with EFBIG. */
static void report_too_large(int signal UNUSED)
{
	const struct ipc_empty nothing = {0};
	const int saved = errno;

	ipc_send(WORKER_FD_EVENTS, IPC(SHM_TOO_LARGE, &nothing), -1);
	errno = saved;
}

static int filter_system_calls(const struct provider_grants *grants)
{
	const struct sigaction action = {.sa_sigaction = report_blocked_call,
					 .sa_flags = SA_SIGINFO};
	scmp_filter_ctx filter;
	sigset_t none;
	int error;

	sigemptyset(&none);
	if (sigaction(SIGSYS, &action, NULL) || sigprocmask(SIG_SETMASK, &none, NULL))
		return -errno;
	error = syscall_filter_build(&filter, seccomp_arch_native(), getpid(), grants);
	if (error)
		return error;
	error = seccomp_load(filter);
	seccomp_release(filter);
	return error;
}

uint32_t sandbox_enter(const char *provider_path, const struct provider_grants *grants)
{
	uint32_t layers = SANDBOX_OWN_USER | SANDBOX_NO_CAPABILITIES | SANDBOX_NO_NEW_PRIVS |
			  SANDBOX_RLIMITS | SANDBOX_SECCOMP;
	int error;

	limit_resources(grants->shm_size);
	if (grants->shm_size)
		sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = report_too_large}, NULL);
	error = restrict_files(provider_path);
	if (!error)
		layers |= SANDBOX_LANDLOCK;
	else if (error != -EOPNOTSUPP)
		worker_fail("cannot apply the Landlock rules: %s", strerror(-error));
	error = filter_system_calls(grants);
	if (error)
		worker_fail("cannot load the system call filter: %s", strerror(-error));
	return layers;
}
