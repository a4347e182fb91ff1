/* The worker's end of grant_umad and grant_shared_memory. The monitor decides. */
#ifndef WORKER_SANDBOX_GRANTS_H
#define WORKER_SANDBOX_GRANTS_H

#include <sys/types.h>

/* These return a descriptor or a negative errno; -ESRCH if `path` is not a umad node. */
int umad_node_open(const char *path, int flags);
int shared_memory_open(const char *name, int flags, mode_t mode);

int shared_memory_unlink(const char *name);

#endif
