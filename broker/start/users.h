/* The daemon's two users, and the change to the broker's. These log their failures. */
#ifndef BROKER_START_USERS_H
#define BROKER_START_USERS_H

#include <stdbool.h>

/* Fills in worker_user and broker_user. */
int users_find(void);
/* Leaves root, every capability and the working directory, for good. */
int give_up_root(void);

/* Whether root could read this only with a capability, as in a private home directory. */
bool path_is_private(const char *path);

#endif
