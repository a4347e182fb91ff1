/* What the kernel's routing table says of a destination. */
#ifndef BROKER_HOST_ROUTE_H
#define BROKER_HOST_ROUTE_H

#include <netinet/in.h>

#include "broker/host/host.h"

struct route {
	struct table_link link;
	struct in6_addr destination;
	struct in6_addr source;
	int interface_index;
	uint16_t type; /* of both addresses */
	bool exists;
	bool is_local; /* the destination is this host */
	bool has_gateway;
};

/* For a socket that is not bound. NULL if memory is short. Lasts until the next call. */
const struct route *route_find(const struct acm_key *destination);
/* The routing table has changed. */
void routes_forget(void);

static inline struct acm_key route_source(const struct route *route)
{
	struct acm_key key = {.type = route->type};

	memcpy(key.bytes, &route->source, sizeof(route->source));
	return key;
}

/* Whether a socket that is bound to `own` and its interface reaches `ip` without a gateway. */
bool route_is_direct(const struct address *own, const struct acm_key *ip);

#endif
