/* Starting ibacm-monitor, with all that it will ever know of root's files, users and programs. */
#ifndef BROKER_START_LAUNCH_H
#define BROKER_START_LAUNCH_H

#include <stdbool.h>

struct launch {
	int lock;	    /* from lock_file_take() */
	int kernel_replies; /* from kernel_open() */
	bool owns_client_sockets;
	bool keeps_output; /* the daemon is not going to detach */
};

/* Needs the configuration and the users, and logs a failure. */
int monitor_launch(const struct launch *launch);

#endif
