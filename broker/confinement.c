#include "broker/confinement.h"

#include <cap-ng.h>
#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "broker/broker.h"
#include "broker/syscall_filter.h"
#include "ipc/landlock.h"

#define RDMA_CM_PATH "/dev/infiniband/rdma_cm"
#define WORKER_USER "ibacm"
#define BROKER_USER "ibacm-broker"
/* Each endpoint pins about 1 MiB. */
#define WORKER_MEMLOCK_BYTES (256UL << 20)

struct user {
	uid_t uid;
	gid_t gid;
};

static struct user worker, broker;
static struct confinement own;

const struct confinement *broker_confinement(void)
{
	return &own;
}

uid_t worker_uid(void)
{
	return worker.uid;
}

gid_t worker_gid(void)
{
	return worker.gid;
}

/* No other user will do, since that one would own other things. */
static int find_user(struct user *found, const char *name, uid_t other)
{
	const struct passwd *user = getpwnam(name);

	if (!user) {
		log_error("there is no user %s; create it with `systemd-sysusers ibacm.conf`, or "
			  "`useradd --system %s`",
			  name, name);
		return -ENOENT;
	}
	if (!user->pw_uid || !user->pw_gid || user->pw_uid == other) {
		log_error("the user %s needs a uid of its own, and a gid that is not 0", name);
		return -EINVAL;
	}
	*found = (struct user){user->pw_uid, user->pw_gid};
	return 0;
}

static int find_users(void)
{
	const int error = find_user(&worker, WORKER_USER, 0);

	return error ? error : find_user(&broker, BROKER_USER, worker.uid);
}

rlim_t limit_raise(__rlimit_resource_t resource, rlim_t wanted)
{
	struct rlimit limit = {wanted, wanted};

	if (setrlimit(resource, &limit) && !getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
	return limit.rlim_cur;
}

/* All that are ours, or that systemd passed, are marked to close on exec by now. */
static int close_stray_descriptors(void)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files) {
		log_error("cannot read /proc/self/fd: %s; is /proc mounted?", strerror(errno));
		return -ENOENT;
	}
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		const int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
	closedir(open_files);
	return 0;
}

int confinement_prepare(void)
{
	const int error = close_stray_descriptors();

	limit_raise(RLIMIT_MEMLOCK, WORKER_MEMLOCK_BYTES);
	return error ? error : find_users();
}

bool path_is_private(const char *path)
{
	AUTO_CLOSE int fd = -1;
	void *held;
	bool is_private = false;

	if (capng_get_caps_process() ||
	    !capng_have_capability(CAPNG_PERMITTED, CAP_DAC_READ_SEARCH))
		return false;
	held = capng_save_state();
	capng_updatev(CAPNG_DROP, CAPNG_EFFECTIVE, CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH, -1);
	if (!capng_apply(CAPNG_SELECT_CAPS)) {
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
		is_private = fd < 0 && errno == EACCES;
	}
	capng_restore_state(&held);
	return !capng_apply(CAPNG_SELECT_CAPS) && is_private;
}

static int change_user(void)
{
	capng_clear(CAPNG_SELECT_BOTH);
	if (capng_change_id((int)broker.uid, (int)broker.gid,
			    CAPNG_DROP_SUPP_GRP | CAPNG_CLEAR_BOUNDING) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return -EPERM;
	own = (struct confinement){.pid = (uint32_t)getpid(),
				   .uid = broker.uid,
				   .layers = SANDBOX_OWN_USER | SANDBOX_NO_CAPABILITIES |
					     SANDBOX_NO_NEW_PRIVS};
	return 0;
}

static int enter_landlock(int ruleset)
{
	const int error = ruleset < 0 ? ruleset : landlock_enter(ruleset);

	if (!error)
		own.layers |= SANDBOX_LANDLOCK;
	return error == -EOPNOTSUPP ? 0 : error;
}

static int fail(const char *step, int error)
{
	log_error("cannot %s: %s", step, strerror(-error));
	return error;
}

int confinement_give_up_root(void)
{
	int error;

	if (chdir("/"))
		return fail("leave the working directory", -errno);
	if ((error = change_user()))
		return fail("change to the broker's user (it takes CAP_SETUID, CAP_SETGID and "
			    "CAP_SETPCAP)",
			    error);
	return 0;
}

int confinement_enter(int *rdma_cm)
{
	AUTO_CLOSE int ruleset = landlock_open();
	int error;

	if (ruleset >= 0) {
		landlock_allow_system(ruleset);
		/* For settings in /proc/sys. A rule on one would be lost with its cached inode. */
		landlock_allow(ruleset, "/proc", LANDLOCK_READ_TREE);
		landlock_allow(ruleset, RDMA_CM_PATH, LANDLOCK_READ_FILE | LANDLOCK_WRITE_FILE);
	}
	if ((error = enter_landlock(ruleset)))
		return fail("apply the Landlock rules", error);
	/* The kernel serves it only under the credentials that opened it, which are now final. */
	*rdma_cm = open(RDMA_CM_PATH, O_RDWR | O_CLOEXEC);
	if (*rdma_cm < 0)
		*rdma_cm = -errno;
	if ((error = broker_filter_load()))
		return fail("load the system call filter", error);
	own.layers |= SANDBOX_SECCOMP;
	return 0;
}
