/*
 * All that passes between the broker and ibacm-monitor. The monitor's standard input is a
 * SOCK_SEQPACKET socket. The first message on it is a struct monitor_setup, sent while the broker
 * is still root. Every later one is a request, and is not trusted: none holds a path, a pid or a
 * message for the kernel, and one that does not fit the table ends the monitor.
 */
#ifndef BROKER_MONITOR_MESSAGES_H
#define BROKER_MONITOR_MESSAGES_H

#include <limits.h>

#include "ipc/grants.h"

enum {
	MONITOR_SLOTS = 80, /* for children: workers, those that are slow to die, and the reader */
	MONITOR_MAX_RUN_NAMES = 8,
	MONITOR_MAX_FDS = 253, /* the most that the kernel lets one message carry */
};

/* The files that root's options name. The provider with index N is FILE_PROVIDERS + N. */
enum file_index {
	FILE_LOG,
	FILE_HOSTS,
	FILE_ROUTES,
	FILE_PROVIDERS
};

struct listed_file {
	char path[PATH_MAX];		/* absolute, or "" if the options name none */
	char shm_prefix[SHM_NAME_SIZE]; /* of a provider with grant_shared_memory */
};

struct file_list {
	int32_t umad_debug_level;
	struct listed_file files[];
};

/* The reader is the broker's program, run under this name. It fills these memory files. */
#define READER_NAME "ibacm-reader"
enum reader_fd {
	READER_FD_FILE_LIST = 3,  /* a struct file_list, sealed */
	READER_FD_WORKER_OPTIONS, /* sealed */
	READER_FD_SNAPSHOT,	  /* the configuration, for the broker */
};

enum setup_fd {
	SETUP_FD_EVENTS,
	SETUP_FD_KERNEL_REPLIES,
	SETUP_FD_LOCK,
	SETUP_FD_WORKER_PROGRAM,
	SETUP_FD_READER_PROGRAM,
	SETUP_FD_FILE_LIST,
	SETUP_FD_WORKER_OPTIONS,
	SETUP_FD_COUNT
};

/* Its reply has the capabilities that the monitor kept, a bit each. */
struct monitor_setup {
	uid_t worker_uid;
	gid_t worker_gid;
	bool has_private_files; /* root needs a capability to read one, as in a home directory */
	char run_names[MONITOR_MAX_RUN_NAMES][32]; /* to remove at the end */
};

struct monitor_number {
	uint32_t value;
};

struct monitor_open_umad {
	char adapter[64];
	uint8_t port;
	uint8_t wants_reports;
	uint8_t wants_no_agent; /* of use only to a worker with grant_umad, which can add its own */
};

struct monitor_shm {
	uint32_t flags;
	uint16_t mode;
	uint16_t slot; /* of the worker */
	char name[SHM_NAME_SIZE];
};

struct monitor_set_qkey {
	uint32_t uverbs; /* the N of the node uverbsN, whose file comes with the request */
	uint32_t qp_handle;
};

/* clang-format off */
/*	  type              handler           body                    descriptors, has a reply */
#define MONITOR_REQUESTS(X) \
	X(OPEN_UVERBS,      open_uverbs,      monitor_number,           0, true)  /* of uverbsN */ \
	X(OPEN_UMAD,        open_umad,        monitor_open_umad,        0, true) \
	X(SET_QKEY,         set_qkey,         monitor_set_qkey,         1, true) \
	X(OPEN_FILE,        open_file,        monitor_number,           0, true)  /* its index */ \
	X(READ_CONFIG,      read_config,      monitor_number,           0, true) \
	X(SWAP_CONFIG,      swap_config,      monitor_number,           0, true) \
	X(START_WORKER,     start_worker,     monitor_number,           0, true)  /* its index */ \
	X(END_CHILD,        end_child,        monitor_number,           0, false) /* its slot */ \
	X(OPEN_SHM,         open_shm,         monitor_shm,              0, true) \
	X(UNLINK_SHM,       unlink_shm,       monitor_shm,              0, true)
/* clang-format on */

#define X(type, handler, body, fds, has_reply) MONITOR_##type,
enum monitor_request_type {
	MONITOR_REQUESTS(X) MONITOR_REQUEST_TYPES
};
#undef X

struct monitor_request {
	uint64_t type;
#define X(type, handler, body, fds, has_reply) struct body handler;
	union {
		MONITOR_REQUESTS(X)
	};
#undef X
};

/* It comes with the file that was opened, a worker's two sockets, or the reader's snapshot. */
struct monitor_reply {
	int32_t error; /* a negative errno, or 0 */
	pid_t pid;
	uint32_t slot;
	uint32_t umad_agent;
	uint32_t gets_reports;
	uint32_t capabilities;
};

/* Sent unasked on SETUP_FD_EVENTS: that a child has ended, or why a process is about to. */
struct monitor_event {
	pid_t pid;
	int32_t status;	   /* as from waitpid() */
	char failure[120]; /* "" for a child that has ended */
};

/* transport.c. Neither waits. They return a size or a negative errno. */
ssize_t message_send(int socket, const void *body, size_t size, const int *fds, size_t count);
/* Returns the whole size, even of a message that was too long. */
ssize_t message_receive(int socket, void *body, size_t size, int fds[MONITOR_MAX_FDS],
			size_t *count);

#endif
