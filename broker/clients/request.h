/* Queries on their way to an answer. Each gets exactly one, whatever happens to its worker. */
#ifndef BROKER_CLIENTS_REQUEST_H
#define BROKER_CLIENTS_REQUEST_H

#include "broker/clients/query.h"
#include "broker/clients/quota.h"
#include "broker/workers/provider.h"

struct request;
typedef void request_done_fn(void *owner, const struct answer *answer);

/*
 * Returns NULL with `*answer` filled in if it can be answered at once. Otherwise `done` is called
 * later, once, and the request ends with that call.
 */
struct request *request_start(const struct query *query, struct account *account,
			      request_done_fn *done, void *owner, struct answer *answer);
/* `done` will not be called. The request stays charged for as long as a worker has it. */
void request_abandon(struct request *request);

/* Fails if the worker was never asked this. */
int request_answer(struct provider *provider, const struct ipc_answer *answer);
/* After a reconciliation: places again the requests that no worker has now. */
void requests_review(void);

struct totals {
	uint64_t counters[ACM_MAX_COUNTER];
	uint64_t results[ADMIN_STATUS_CODES];
	uint64_t lease_hits;
	uint64_t kernel_requests;
	uint64_t in_flight;
};

extern struct totals totals;

/* Counts a resolve that was refused before it became a request. */
void totals_count(uint8_t status);

#endif
