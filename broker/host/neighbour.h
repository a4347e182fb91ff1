/* The kernel's IPoIB neighbours, on behalf of workers, which have no route netlink. */
#ifndef BROKER_HOST_NEIGHBOUR_H
#define BROKER_HOST_NEIGHBOUR_H

#include "broker/host/host.h"

/* Calls `confirmed` for each IPoIB neighbour that has just answered the kernel. */
int neighbours_watch(void (*confirmed)(const struct endpoint *endpoint, const struct acm_key *ip,
				       const union ibv_gid *gid));

/* See acm_find_neighbour(). `confirmed` gets a zero GID at once if the kernel will not be asked. */
void neighbour_find(const struct endpoint *endpoint, const struct acm_key *ip, bool rediscover);

/* What the kernel has for `ip` on the endpoint's links, however old. False if nothing. */
bool neighbour_recall(const struct endpoint *endpoint, const struct acm_key *ip,
		      union ibv_gid *gid);

#endif
