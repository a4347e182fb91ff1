/*
 * The two steps of a program's look-up, made by the kernel. librdmacm would do the second through
 * /run/ibacm.sock where that exists, so this speaks to the kernel's device itself.
 */
#ifndef BROKER_TOOLS_IBACMCTL_RDMA_CM_H
#define BROKER_TOOLS_IBACMCTL_RDMA_CM_H

#include "broker/tools/ibacmctl/network.h"

#define RDMA_CM_DEVICE "/dev/infiniband/rdma_cm"

enum {
	RDMA_CM_TIMEOUT_MS = 2000 /* what most programs pass */
};

/* Each returns 0 or a negative errno: -ENXIO if RDMA_CM_DEVICE cannot be used. */

/* The route and ARP. Fills in the two GIDs and the P_Key. `source` may have type 0. */
int rdma_cm_find_port(const struct acm_key *ip, const struct acm_key *source, unsigned scope,
		      struct ibv_path_record *ends);
/* The path between the GIDs of `ends`, in its partition. */
int rdma_cm_find_lid(const struct ibv_path_record *ends, __be16 *dlid);

#endif
