/* A broker that only listens, and one adapter, "mock0", for the worker's code to run against. */
#ifndef TESTS_UNIT_WORKER_MOCK_HOST_H
#define TESTS_UNIT_WORKER_MOCK_HOST_H

#include "worker/base/worker.h"

enum {
	MOCK_GIDS = 3 /* GID n ends in the byte n + 1 */
};

/* Gets each message that the worker sends, already checked against the table. */
extern void (*mock_broker)(const struct ipc_message *message);
extern int mock_open_devices;
/* What the next port to open is given. */
extern int mock_umad;

/* As the worker starts, once worker.provider and worker.has_ext are set. */
void mock_host_start(void);

#endif
