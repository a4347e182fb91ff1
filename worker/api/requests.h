/* The requests to which the provider owes a response. */
#ifndef WORKER_API_REQUESTS_H
#define WORKER_API_REQUESTS_H

#include "ipc/worker_messages.h"

enum {
	/* The broker gives up on requests without saying so. Past this many, the oldest fails. */
	REQUESTS_MAX = 2 * IPC_MAX_REQUESTS
};

void request_start(const struct ipc_resolve *resolve);
/* Fails what the provider left unanswered on an endpoint that has closed. */
void requests_abandon(uint64_t endpoint);

#endif
