/* Serves `ibacmctl cache` and `ibacmctl flush` from the provider's callbacks. */
#ifndef WORKER_API_CACHE_CALLS_H
#define WORKER_API_CACHE_CALLS_H

#include "ipc/worker_messages.h"

/* Both fill in a zeroed page. */
void cache_call_list(const struct ipc_cache_request *request, struct ipc_cache_page *page);
void cache_call_flush(const struct ipc_cache_request *request, struct ipc_cache_page *page);

#endif
