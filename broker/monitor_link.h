/* The broker's end of its connection to ibacm-monitor. privileged.h has the requests. */
#ifndef BROKER_MONITOR_LINK_H
#define BROKER_MONITOR_LINK_H

#include "broker/monitor/messages.h"

struct monitor_start {
	char **arguments;   /* the daemon's own */
	int lock;	    /* from lock_file_take() */
	int kernel_replies; /* from kernel_open() */
	bool owns_client_sockets;
	bool keeps_output; /* the daemon is not going to detach */
	/* A child has ended, or with a `failure` is about to. */
	void (*child_ended)(pid_t pid, int status, const char *failure);
	/* The monitor has gone, and its children with it. */
	void (*lost)(void);
};

/* Needs root and the configuration, and logs a failure. */
int monitor_start(const struct monitor_start *start);
bool monitor_is_running(void);
/* Has the monitor end its children and remove the daemon's names from /run, and waits for that. */
void monitor_stop(void);

/* Sends a request, with `fd` unless that is -1. */
int monitor_send(const struct monitor_request *request, int fd);
/* Waits for its reply, and returns the error in that. After a success `fds` are the caller's. */
int monitor_await(struct monitor_reply *reply, int *fds, size_t fd_count);

#endif
