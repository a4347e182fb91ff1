/* Which endpoint and address a query is served from. */
#ifndef BROKER_RESOLVE_SOURCE_H
#define BROKER_RESOLVE_SOURCE_H

#include "broker/host/host.h"
#include "broker/resolve/query.h"

/* Lasts until the host is next read. */
struct source {
	struct endpoint *endpoint;
	struct address *address; /* by path, the endpoint's first, or NULL if it has none */
};

/*
 * Several sources fit a query that names no port or partition, or whose source address is on two
 * links. They are tried in turn, and this finds the one after the first `skipped`. False at the
 * end.
 */
bool source_find(const struct query *query, size_t skipped, struct source *source);

#endif
