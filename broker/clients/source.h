/* Which of the host's addresses a query is served from. */
#ifndef BROKER_CLIENTS_SOURCE_H
#define BROKER_CLIENTS_SOURCE_H

#include "broker/clients/query.h"
#include "broker/host/host.h"

/* NULL if there is none. By path, it is the first address of the right endpoint. */
struct address *source_for_query(const struct query *query);

#endif
