/* A worker's use of grant_umad and grant_shared_memory, and what it has been refused. */
#ifndef BROKER_WORKERS_GRANTS_H
#define BROKER_WORKERS_GRANTS_H

#include "broker/workers/provider.h"

/* For a new worker: takes its grants from the options, and forgets the last one's refusals. */
void grants_renew(struct provider *provider);

/* These fill in what to ask the monitor for, or refuse the call with a negative errno. */
int grants_ask_umad(struct provider *provider, const struct ipc_raw_umad *call,
		    struct monitor_request *request);
int grants_ask_shm(struct provider *provider, const struct ipc_shared_memory *call,
		   struct monitor_request *request);
/* Notes why the monitor failed such a request. */
void grants_explain_failure(struct provider *provider, const struct monitor_request *request,
			    int error);
/* Fails for a worker that has no shared memory. */
int grants_note_too_large(struct provider *provider);

/* What to add to the report of a blocked system call: the option that allows it, or "". */
const char *grants_hint(const char *system_call);

#endif
