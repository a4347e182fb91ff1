/* What every part of the worker shares: the provider, the loop, the lock and the broker. */
#ifndef WORKER_BASE_WORKER_H
#define WORKER_BASE_WORKER_H

#include <pthread.h>

#include "ipc/lib/loop.h"
#include "ipc/message.h"
#include "ipc/options/options.h"

struct worker {
	struct loop loop; /* of the main thread, which alone calls the provider's callbacks */
	struct options options;
	struct acm_provider provider;
	struct acm_provider_ext ext; /* all NULL for a plain version 1 provider */
	bool has_ext;
	/*
	 * Guards all that a provider's threads can reach: objects, requests, the outbox and the SA
	 * queues. Never held while calling the provider or waiting for the broker.
	 */
	pthread_mutex_t lock;
};

extern struct worker worker;

static inline void worker_lock(void)
{
	pthread_mutex_lock(&worker.lock);
}

static inline void worker_unlock(void)
{
	pthread_mutex_unlock(&worker.lock);
}

/* These serve any thread. They wait for the broker, and exit if it has gone. */
void broker_send(enum ipc_type type, const void *body);
int broker_call(enum ipc_type type, const void *body, int fd);
/* For a call that opens a file, which it returns. `details` may be NULL. */
int broker_open(enum ipc_type type, const void *body, struct ipc_result *details);
_Noreturn void worker_fail(const char *format, ...) PRINTF_LIKE(1);

#endif
