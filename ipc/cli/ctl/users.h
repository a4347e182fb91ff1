/* The names of those who ask the daemon, which cannot read the user database itself. */
#ifndef IPC_CLI_CTL_USERS_H
#define IPC_CLI_CTL_USERS_H

#include "ipc/cli/ctl/output.h"

/* A login name, or else a uid; "kernel"; "tcp:ADDRESS"; or "". It lasts until the next call. */
const char *user_text(const struct admin_user *user);
/* Adds the members "uid" and "user". */
void json_add_user(json_object *object, const struct admin_user *user);

#endif
