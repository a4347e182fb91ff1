#include "broker/privilege.h"

#include <cap-ng.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "broker/broker.h"
#include "broker/clients/quota.h"
#include "ipc/message.h"
#include "ipc/paths.h"

/* Each endpoint pins about 1 MiB. */
#define WORKER_MEMLOCK_BYTES (256UL << 20)

static const unsigned broker_capabilities[] = {
	CAP_NET_ADMIN, /* to answer the kernel's path queries, and to probe neighbours */
	CAP_NET_RAW,   /* to set the peer protocol's Q_Key */
	CAP_SETUID,    CAP_SETGID,
	CAP_SETPCAP, /* to start workers as another user, with an empty bounding set */
	CAP_KILL,    /* to end them */
};

static uid_t uid;
static gid_t gid;
/* Held open, so that an upgrade cannot pair this broker with a worker of another version. */
static int worker_program = -1;
static char *provider_directory;

uid_t worker_uid(void)
{
	return uid;
}

const char *bundled_provider_directory(void)
{
	return provider_directory;
}

static int find_user(void)
{
	const struct passwd *user = getpwnam("ibacm");

	if (!user) {
		log_warning("there is no user ibacm, so workers run as nobody; "
			    "create it with `useradd --system ibacm`");
		user = getpwnam("nobody");
	}
	if (!user || !user->pw_uid || !user->pw_gid) {
		log_error("workers need a user named ibacm whose uid and gid are not 0");
		return -ENOENT;
	}
	uid = user->pw_uid;
	gid = user->pw_gid;
	return 0;
}

static int find_worker_program(void)
{
	static const struct {
		const char *worker, *providers;
	} layouts[] = {{"ibacm-worker", "prov"},
		       {IBACM_WORKER_FROM_SBIN, IBACM_PROVIDERS_FROM_SBIN}};
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *directory = self ? dirname(self) : "/usr/sbin";
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		snprintf(path, sizeof(path), "%s/%s", directory, layouts[i].worker);
		worker_program = open(path, O_PATH | O_CLOEXEC);
		if (worker_program < 0)
			continue;
		snprintf(path, sizeof(path), "%s/%s", directory, layouts[i].providers);
		provider_directory = realpath(path, NULL);
		if (!provider_directory)
			provider_directory = must(strdup(IBACM_PROVIDER_DIR));
		return 0;
	}
	log_error("cannot find %s; the installation is incomplete", path);
	return -ENOENT;
}

/* Sets both limits to `wanted`, or as near as is allowed, and returns the result. */
static rlim_t set_limit(__rlimit_resource_t resource, rlim_t wanted)
{
	struct rlimit limit = {wanted, wanted};

	if (setrlimit(resource, &limit) && !getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
	return limit.rlim_cur;
}

int privilege_prepare(void)
{
	const int error = find_user();

	set_limit(RLIMIT_MEMLOCK, WORKER_MEMLOCK_BYTES);
	quota_set_descriptors(set_limit(RLIMIT_NOFILE, QUOTA_MAX_DESCRIPTORS));
	return error ? error : find_worker_program();
}

int privilege_drop(void)
{
	bool held[ARRAY_SIZE(broker_capabilities)];

	/* A container may have withheld some; then only what needs those fails, and says so. */
	capng_get_caps_process();
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		held[i] = capng_have_capability(CAPNG_PERMITTED, broker_capabilities[i]);
	capng_clear(CAPNG_SELECT_ALL);
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		if (held[i])
			capng_update(CAPNG_ADD,
				     CAPNG_EFFECTIVE | CAPNG_PERMITTED | CAPNG_BOUNDING_SET,
				     broker_capabilities[i]);
	if (capng_apply(CAPNG_SELECT_BOTH) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) {
		log_error("cannot drop capabilities; ibacm needs CAP_SETPCAP to start");
		return -EPERM;
	}
	return 0;
}

static _Noreturn void child_fail(int socket, const char *step)
{
	IPC_BODY(FATAL, fatal);

	snprintf(fatal.text, sizeof(fatal.text), "cannot %s: %s", step, strerror(errno));
	ipc_send(socket, IPC(FATAL, &fatal), -1);
	_exit(EXIT_FAILURE);
}

/* Puts fds[i] at i and the program after them, by way of numbers that none of them can have. */
static bool arrange_descriptors(const int fds[WORKER_FD_END])
{
	const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int moved[WORKER_FD_END + 1];

	for (int i = 0; i <= WORKER_FD_END; i++) {
		const int fd = i < WORKER_FD_EVENTS ? null
			       : i < WORKER_FD_END  ? fds[i]
						    : worker_program;

		moved[i] = fcntl(fd, F_DUPFD_CLOEXEC, WORKER_FD_END + 1);
		if (moved[i] < 0)
			return false;
	}
	for (int i = 0; i <= WORKER_FD_END; i++)
		if (dup3(moved[i], i, i == WORKER_FD_END ? O_CLOEXEC : 0) < 0)
			return false;
	closefrom(WORKER_FD_END + 1);
	return true;
}

static _Noreturn void become_worker(const char *provider_path, const int fds[WORKER_FD_END])
{
	char *const command[] = {"ibacm-worker", (char *)provider_path, NULL};
	char *const environment[] = {NULL};
	sigset_t none;

	if (!arrange_descriptors(fds))
		child_fail(fds[WORKER_FD_EVENTS], "arrange the worker's descriptors");
	/* Its own session keeps it away from the administrator's terminal. */
	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	capng_clear(CAPNG_SELECT_ALL);
	if (capng_apply(CAPNG_SELECT_BOUNDS) || setgroups(0, NULL) || setresgid(gid, gid, gid) ||
	    setresuid(uid, uid, uid) || capng_apply(CAPNG_SELECT_CAPS))
		child_fail(WORKER_FD_EVENTS, "change to the worker's user");
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
	fexecve(WORKER_FD_END, command, environment);
	child_fail(WORKER_FD_EVENTS, "run ibacm-worker");
}

pid_t worker_spawn(const char *provider_path, const int fds[WORKER_FD_END])
{
	const pid_t pid = fork();

	if (!pid)
		become_worker(provider_path, fds);
	return pid < 0 ? -errno : pid;
}
