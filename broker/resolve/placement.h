/* Decides what can be done with a query now: answer it, send it to a worker, or let it wait. */
#ifndef BROKER_RESOLVE_PLACEMENT_H
#define BROKER_RESOLVE_PLACEMENT_H

#include "broker/resolve/source.h"

enum placement {
	PLACEMENT_ANSWERED,
	PLACEMENT_SEND,
	PLACEMENT_WAIT
};

/* The first `skipped` sources have no path. `source` is good unless the query is answered. */
enum placement query_place(const struct query *query, size_t skipped, struct source *source,
			   struct answer *answer);

/* The id of the source address, which is part of a lease's key; 0 by path. */
uint64_t query_address_id(const struct query *query, const struct source *source);

void answer_with_path(struct answer *answer, const struct query *query, const struct source *source,
		      const struct ibv_path_record *path);

#endif
