/* The kernel's IPoIB neighbours. The broker only reads the table, and believes it as programs do.
 */
#ifndef BROKER_HOST_NEIGHBOUR_H
#define BROKER_HOST_NEIGHBOUR_H

#include <linux/netlink.h>

#include "broker/host/host.h"

struct neighbour {
	const struct endpoint *endpoint;
	struct acm_key ip;
	union ibv_gid gid;
};

/* Reads the kernel's news of a neighbour. True if it is on IPoIB, and has just answered. */
bool neighbour_has_answered(struct nlmsghdr *message, struct neighbour *neighbour);

/* What the kernel would give a program for `ip` on the endpoint's links. False if nothing. */
bool neighbour_recall(const struct endpoint *endpoint, const struct acm_key *ip,
		      union ibv_gid *gid);

/* Has the kernel look for `ip`. False if it is on none of the endpoint's links, or too many have
 * been. */
bool neighbour_solicit(const struct endpoint *endpoint, const struct acm_key *ip);

#endif
