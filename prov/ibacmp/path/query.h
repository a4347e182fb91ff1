/* Asks the SA for a path, once for all who want it, and keeps the cache in line with the answer. */
#ifndef IBACMP_PATH_QUERY_H
#define IBACMP_PATH_QUERY_H

#include "../absences.h"
#include "cache.h"

enum {
	MAX_QUERIES = 65536 /* on an endpoint; above the requests that may wait */
};

/* A search's wait for a query. If it is released with no outcome, it has to ask again. */
struct query_waiter {
	struct waiter waiter;
	const struct path_question *question;
	bool has_outcome;
	struct outcome outcome;
	struct ibv_path_record path;
};

struct path_queries {
	struct path_cache *cache;
	struct sa_capabilities *capabilities;
	struct table table;
	struct absences absences;
	bool sl_varies; /* the SA gives one question several SLs, as under dfsssp */
	/* Service ids that have given the same path as another; and whether any has not. */
	uint32_t alike_service_ids;
	bool service_ids_differ;
};

/* One that is recent enough for its answer to do for a request that comes now. */
struct path_query *path_query_find(struct path_queries *queries, const struct path_question *key);
/* NULL at a limit. */
struct path_query *path_query_start(struct path_queries *queries,
				    const struct path_question *question, uint32_t user);
void path_query_wait(struct path_query *query, struct query_waiter *waiter, struct task *task);
/* Whether the SA has lately said that there is no such path. */
bool path_is_absent(const struct path_queries *queries, const struct path_question *key);

void path_queries_wake_waiters(struct path_queries *queries);
/* Forgets what has been concluded about the SA. */
void path_queries_forget(struct path_queries *queries);
void path_queries_destroy(struct path_queries *queries);

#endif
