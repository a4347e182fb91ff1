/* The broker's user and sandbox, and what binds each half of the daemon. */
#ifndef BROKER_CONFINEMENT_H
#define BROKER_CONFINEMENT_H

#include <sys/resource.h>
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
uid_t worker_uid(void);
gid_t worker_gid(void);

/*
 * Finds the users, raises the workers' memory lock limit, and closes whatever descriptors
 * the daemon's starter left open. Like the next, it logs a failure.
 */
int confinement_prepare(void);
int confinement_give_up_root(void);
/* Enters Landlock and seccomp. */
int confinement_enter(int *rdma_cm);

/* Sets both limits to `wanted`, or as near as is allowed, and returns the result. */
rlim_t limit_raise(__rlimit_resource_t resource, rlim_t wanted);
/* Whether root could read this only with a capability, as in a private home directory. */
bool path_is_private(const char *path);

#endif
