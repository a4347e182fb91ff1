/* The broker's sandbox, and what binds each half of the daemon. */
#ifndef BROKER_BASE_CONFINEMENT_H
#define BROKER_BASE_CONFINEMENT_H

#include <sys/types.h>

#include "ipc/worker_messages.h"

struct confinement {
	uint32_t pid;
	uint32_t uid;
	uint32_t layers;       /* enum sandbox_layer */
	uint64_t capabilities; /* a bit for each CAP_* that it keeps */
};

const struct confinement *broker_confinement(void);
const struct confinement *monitor_confinement(void);

struct user_ids {
	uid_t uid;
	gid_t gid;
};
extern struct user_ids worker_user, broker_user;

/* Enters Landlock and seccomp, once root has been given up, and logs a failure. */
int confinement_enter(int *rdma_cm);

#endif
