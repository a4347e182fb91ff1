/* The kernel's IPoIB neighbours, on behalf of workers, which have no route netlink. */
#ifndef BROKER_WORKERS_NEIGHBOURS_H
#define BROKER_WORKERS_NEIGHBOURS_H

#include "broker/host/host.h"

/* From now on, tells workers of each neighbour that answers the kernel. */
int neighbours_watch(void);

/* See acm_find_neighbour(). */
void neighbours_find(const struct endpoint *endpoint, const struct acm_key *ip);

#endif
