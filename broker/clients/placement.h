/* Decides what can be done with a query now: answer it, send it to a worker, or let it wait. */
#ifndef BROKER_CLIENTS_PLACEMENT_H
#define BROKER_CLIENTS_PLACEMENT_H

#include "broker/clients/source.h"

enum placement {
	PLACEMENT_ANSWERED,
	PLACEMENT_SEND,
	PLACEMENT_WAIT
};

/* `partitions_tried` of the port's have no path. `source` is good unless it is answered. */
enum placement query_place(const struct query *query, size_t partitions_tried,
			   struct source *source, struct answer *answer);

/* As source_find(), past the partitions that have been tried. */
bool query_find_source(const struct query *query, size_t partitions_tried, struct source *source);

/* Whether the source's port has raised no event that is yet to be acted on. */
bool query_port_is_current(const struct query *query, const struct source *source);

/* The id of the source address, which is part of a lease's key; 0 by path. */
uint64_t query_address_id(const struct query *query, const struct source *source);

void answer_with_path(struct answer *answer, const struct query *query, const struct source *source,
		      const struct ibv_path_record *path);

#endif
