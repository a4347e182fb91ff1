/* Queries on their way to an answer. Each gets exactly one, whatever happens to its worker. */
#ifndef BROKER_RESOLVE_REQUEST_H
#define BROKER_RESOLVE_REQUEST_H

#include "broker/resolve/quota.h"
#include "broker/resolve/totals.h"
#include "broker/workers/provider.h"

struct request;
typedef void request_done_fn(void *owner, const struct answer *answer);

/*
 * Returns NULL with `*answer` filled in if it can be answered at once. Otherwise `done` is called
 * later, once, and the request ends with that call.
 */
struct request *request_start(const struct query *query, struct user *user, request_done_fn *done,
			      void *owner, struct answer *answer);
/* `done` will not be called. The request stays charged for as long as a worker has it. */
void request_abandon(struct request *request);

/* Fails if the worker was never asked this. */
int request_answer(struct provider *provider, const struct ipc_answer *answer);
/* After a reconciliation: places again the requests that no worker has now. */
void requests_review(void);

#endif
