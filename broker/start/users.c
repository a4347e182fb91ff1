#include "broker/start/users.h"

#include <cap-ng.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "broker/base/broker.h"
#include "broker/base/confinement.h"

#define WORKER_USER "ibacm"
#define BROKER_USER "ibacm-broker"

/* No other user will do, since that one would own other things. */
static int find_user(struct user_ids *found, const char *name, uid_t other)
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
	*found = (struct user_ids){user->pw_uid, user->pw_gid};
	return 0;
}

int users_find(void)
{
	const int error = find_user(&worker_user, WORKER_USER, 0);

	return error ? error : find_user(&broker_user, BROKER_USER, worker_user.uid);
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

int give_up_root(void)
{
	capng_clear(CAPNG_SELECT_BOTH);
	if (!chdir("/") &&
	    !capng_change_id((int)broker_user.uid, (int)broker_user.gid,
			     CAPNG_DROP_SUPP_GRP | CAPNG_CLEAR_BOUNDING) &&
	    !prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return 0;
	log_error("cannot change to the broker's user; it takes CAP_SETUID, CAP_SETGID and "
		  "CAP_SETPCAP");
	return -EPERM;
}
