/* Giving privilege up: the broker most of it, and each worker all of it before it runs. */
#ifndef BROKER_PRIVILEGE_H
#define BROKER_PRIVILEGE_H

#include <sys/types.h>

#include "ipc/worker_messages.h"

/* Finds the worker's user and program, and raises the limits that cannot be raised later. */
int privilege_prepare(void);
int privilege_drop(void);

uid_t worker_uid(void);
/* The providers that were built or installed along with this program. */
const char *bundled_provider_directory(void);

/* Returns the new worker's pid. `fds` is indexed by enum worker_fd, and stays the caller's. */
pid_t worker_spawn(const char *provider_path, const int fds[WORKER_FD_END]);

#endif
