/* The kernel's IPoIB neighbours, on behalf of workers, which have no route netlink. */
#ifndef BROKER_HOST_NEIGHBOUR_H
#define BROKER_HOST_NEIGHBOUR_H

#include "broker/host/host.h"

/* From now on, workers that want them hear of the neighbours that the kernel confirms. */
int neighbours_watch(void);

/* See acm_find_neighbour(). Addresses that are not on the endpoint's own links are ignored. */
void neighbour_find(const struct endpoint *endpoint, const struct acm_key *ip, bool rediscover);

#endif
