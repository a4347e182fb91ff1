/* Which endpoint and address a query is served from, and whether the kernel knows better. */
#ifndef BROKER_CLIENTS_SOURCE_H
#define BROKER_CLIENTS_SOURCE_H

#include "broker/clients/query.h"
#include "broker/host/host.h"

/* Lasts until the host is next read. */
struct source {
	struct endpoint *endpoint;
	struct address *address; /* by path, the endpoint's first, or NULL if it has none */
};

/* False if there is none. A query by address with no source gets the routing table's. */
bool source_find(const struct query *query, struct source *source);

/* For a query by path that names no partition: moves on to the port's next. False at the end. */
bool source_next_partition(const struct query *query, struct source *source);

/* Whether the asker has another way to a path if it is given an error. */
bool source_has_fallback(const struct query *query, const struct source *source);

/* Why librdmacm, asking this, had better ask the kernel; REFUSAL_NONE if there is no reason. */
enum refusal source_kernel_knows_more(const struct query *query, const struct source *source);

#endif
