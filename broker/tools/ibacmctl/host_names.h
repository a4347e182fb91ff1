/* For --names: the IP address and host name that go with a GID. */
#ifndef BROKER_TOOLS_IBACMCTL_HOST_NAMES_H
#define BROKER_TOOLS_IBACMCTL_HOST_NAMES_H

#include "broker/tools/ibacmctl/listing.h"
#include "broker/tools/ibacmctl/network.h"

/* An `ip` may also be a name that ibacm has learnt. */
struct host_names {
	struct neighbour *entries;
	size_t count;
};

/* From the kernel's neighbours, and the addresses in `listing`. */
struct host_names host_names_read(const struct listing *listing);
/* Adds the members "ip" and "host". The system's resolver goes before ibacm's own names. */
void json_add_host_names(json_object *object, const struct host_names *names,
			 const union ibv_gid *gid);

#endif
