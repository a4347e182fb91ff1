/* Has the kernel look for a neighbour just as it would for a program, which takes no privilege. */
#ifndef BROKER_HOST_RDMA_CM_H
#define BROKER_HOST_RDMA_CM_H

#include "broker/host/host.h"

/* Takes over a file of /dev/infiniband/rdma_cm, or a negative errno. */
void rdma_cm_adopt(int fd);

/* Sends an ARP request or a neighbour solicitation from `own`, unless the kernel knows `ip`. */
bool rdma_cm_solicit(const struct address *own, const struct acm_key *ip);

#endif
