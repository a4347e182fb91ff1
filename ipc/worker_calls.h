/*
 * What a worker asks for from inside a provider's callback, and waits for. The broker sends the
 * result. A file comes from the monitor, on WORKER_FD_FILES, and is there before the result is.
 */
#ifndef IPC_WORKER_CALLS_H
#define IPC_WORKER_CALLS_H

#include "ipc/worker_messages.h"

/* Comes with the uverbs file that holds the QP. */
struct ipc_set_qkey {
	uint32_t qp_handle;
};

struct ipc_raw_umad {
	char adapter[IPC_NAME_SIZE];
	uint8_t port;
};

struct ipc_shared_memory {
	char name[SHM_NAME_SIZE]; /* with no slash */
	uint32_t flags, mode;	  /* of shm_open() */
};

enum data_file {
	DATA_FILE_HOSTS,
	DATA_FILE_ROUTES
};

struct ipc_result {
	uint32_t error; /* an errno, or 0 */
	/* For IPC_OPEN_UMAD, whose file is non-blocking and has the 64-byte header enabled. */
	uint32_t umad_agent;
	uint8_t gets_reports;
};

#endif
