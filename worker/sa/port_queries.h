/* What a provider may learn about the host, all of it from what the broker has handed over. */
#ifndef WORKER_SA_PORT_QUERIES_H
#define WORKER_SA_PORT_QUERIES_H

#include <infiniband/acm_ext.h>

/* The GID of an IPoIB interface. No public header has it, but rdma-core's provider imports it. */
int acm_if_get_sgid(char *ifname, union ibv_gid *sgid);

#endif
