/*
 * All that passes between the broker and ibacm-monitor, whose standard input is a SOCK_SEQPACKET
 * socket. The first message on it is a struct monitor_setup, sent while the broker is still root.
 * Every later one is a request, and is not trusted: none holds a path, a pid or a message for the
 * kernel, and one that does not fit the table ends the monitor.
 */
#ifndef BROKER_MONITOR_MESSAGES_H
#define BROKER_MONITOR_MESSAGES_H

#include "ipc/grants.h"

enum {
	MONITOR_MAX_RUN_NAMES = 8,
	MONITOR_MAX_FDS = 253, /* the most that the kernel lets one message carry */
};

enum setup_fd {
	SETUP_FD_KERNEL_REPLIES,
	SETUP_FD_LOCK,
	SETUP_FD_WORKER_PROGRAM,
	SETUP_FD_READER_PROGRAM,
	SETUP_FD_FILE_LIST,
	SETUP_FD_WORKER_OPTIONS,
	SETUP_FD_COUNT
};

struct monitor_setup {
	uid_t worker_uid;
	gid_t worker_gid;
	bool has_private_files; /* root needs a capability to read one, as in a home directory */
	char run_names[MONITOR_MAX_RUN_NAMES][32]; /* to remove at the end */
};

/* clang-format off */
/*	  type          handler       descriptors, and what `number` is */
#define MONITOR_REQUESTS(X) \
	X(OPEN_UVERBS,  open_uverbs,  0) /* the N of the node uverbsN */ \
	X(OPEN_UMAD,    open_umad,    0) /* the port */ \
	X(SET_QKEY,     set_qkey,     1) /* the N of the node whose file comes with it */ \
	X(OPEN_PRELOAD, open_preload, 0) /* FILE_HOSTS or FILE_ROUTES */ \
	X(OPEN_LOG,     open_log,     0) /* 1 for the log of what was last read, 0 in force */ \
	X(READ_CONFIG,  read_config,  0) \
	X(SWAP_CONFIG,  swap_config,  0) \
	X(START_WORKER, start_worker, 0) /* the provider's index */ \
	X(END_CHILD,    end_child,    0) /* the id of the request that started it */ \
	X(OPEN_SHM,     open_shm,     0) \
	X(UNLINK_SHM,   unlink_shm,   0)
/* clang-format on */

#define X(type, handler, fds) MONITOR_##type,
enum monitor_request_type {
	MONITOR_REQUESTS(X) MONITOR_REQUEST_TYPES
};
#undef X

struct monitor_request {
	uint32_t type;
	uint32_t id;	 /* the broker's choice, which replies repeat */
	uint32_t worker; /* the id of its START_WORKER, or 0 if the broker asks for itself */
	uint32_t number;
	char name[SHM_NAME_SIZE]; /* of the adapter, or the shared memory object */
	union {
		uint32_t qp_handle;
		uint32_t agent; /* enum umad_agent */
		uint32_t shm_flags;
	};
	uint32_t shm_mode;
};

enum umad_agent {
	AGENT_FOR_SA,
	AGENT_FOR_SA_AND_REPORTS,
	AGENT_NONE, /* for grant_umad, which lets a worker register its own */
};

/* Each request is answered, in order. Its child, if it has one, may cause the rest at any time. */
enum monitor_reply_kind {
	MONITOR_ANSWERED,
	MONITOR_CHILD_OPENED,  /* the file comes with this */
	MONITOR_CHILD_FAILING, /* or with id 0 the monitor itself */
	MONITOR_CHILD_ENDED,
};

struct monitor_reply {
	uint32_t kind;
	uint32_t id;
	int32_t error;	/* a negative errno, or 0 */
	int32_t status; /* as from waitpid() */
	pid_t pid;	/* of the child that was started, or 0 */
	uint32_t umad_agent;
	uint32_t gets_reports;
	uint32_t capabilities; /* in answer to the set-up, a bit for each that was kept */
	char failure[120];
};

/* transport.c. Neither waits. They return a size or a negative errno. */
ssize_t message_send(int socket, const void *body, size_t size, const int *fds, size_t count);
/* Returns the whole size, even of a message that was too long. */
ssize_t message_receive(int socket, void *body, size_t size, int fds[MONITOR_MAX_FDS],
			size_t *count);

#endif
