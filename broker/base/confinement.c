#include "broker/base/confinement.h"

#include <fcntl.h>

#include "broker/base/broker.h"
#include "broker/base/syscall_filter.h"
#include "ipc/lib/landlock.h"

#define RDMA_CM_PATH "/dev/infiniband/rdma_cm"

struct user_ids worker_user, broker_user;
static struct confinement own;

const struct confinement *broker_confinement(void)
{
	return &own;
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

int confinement_enter(int *rdma_cm)
{
	AUTO_CLOSE int ruleset = landlock_open();
	int error;

	own = (struct confinement){.pid = (uint32_t)getpid(),
				   .uid = broker_user.uid,
				   .layers = SANDBOX_OWN_USER | SANDBOX_NO_CAPABILITIES |
					     SANDBOX_NO_NEW_PRIVS};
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
