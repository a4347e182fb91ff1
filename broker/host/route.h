#ifndef BROKER_HOST_ROUTE_H
#define BROKER_HOST_ROUTE_H

#include <netinet/in.h>

#include "broker/host/host.h"

/* Asking the kernel takes four system calls, more than the whole of a cached answer. */
struct route {
	struct table_link link;
	struct in6_addr destination;
	struct in6_addr source;
	uint16_t type; /* of both addresses */
	bool exists;
};

const struct route *route_find(const struct acm_key *destination);
void routes_forget(void);

#endif
