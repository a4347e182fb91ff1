/* The kernel's path queries, which is how programs reach the daemon. */
#ifndef BROKER_CLIENTS_KERNEL_H
#define BROKER_CLIENTS_KERNEL_H

#include "ipc/admin_messages.h"

/*
 * Needs root. `fd` is the netlink socket that systemd passed, or -1. Returns the monitor's end of
 * the pipe for replies, for the caller to close.
 */
int kernel_open(int fd);
/* Before the first and after the second, the kernel asks the SA itself, and waits for nothing. */
void kernel_start(void);
void kernel_stop(void);

/* At the end of a turn: takes the queries that have come, and sends all replies. */
void kernel_serve(void);

enum kernel_state kernel_state(void);

#endif
