/* What the monitor, the broker and a worker must agree on. */
#ifndef IPC_WORKER_START_H
#define IPC_WORKER_START_H

/*
 * A worker is started as `ibacm-worker PROVIDER_PATH`, already under its own user with no
 * capabilities, no_new_privs and its memory lock limit, and with /dev/null and only these open.
 */
enum worker_fd {
	WORKER_FD_EVENTS = 3,
	WORKER_FD_CALLS,
	WORKER_FD_PROVIDER, /* read-only, for when the worker's user cannot reach the path */
	WORKER_FD_OPTIONS,  /* sealed: the options in force, one clean `name value` to a line */
	WORKER_FD_FILES,    /* on which the monitor sends descriptors */
	WORKER_FD_END
};

#define IPC_PEER_QKEY 0x80010000U
#define UVERBS_NODE_PREFIX "/dev/infiniband/uverbs"

#endif
