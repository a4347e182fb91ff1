/* The facts about a local port and an endpoint that every module may read. */
#ifndef IBACMP_ENDPOINT_H
#define IBACMP_ENDPOINT_H

#include "task.h"

struct port {
	const struct acm_port *acm;
	union ibv_gid gid;
	struct ibv_port_attr attributes;
	enum ibv_rate rate;
};

struct endpoint {
	const struct acm_endpoint *acm;
	const struct port *port;
	char name[IBV_SYSFS_NAME_MAX + 32]; /* for the log */
	uint64_t counters[ACM_MAX_COUNTER];
	struct task *reporter; /* wake it when something that `ibacmctl` shows may have changed */
};

/* A link-local GID means the same port as the one with the subnet's prefix, which the SA gives. */
static inline union ibv_gid port_normal_gid(const struct port *port, union ibv_gid gid)
{
	if (gid.global.subnet_prefix == htobe64(LINK_LOCAL_PREFIX))
		gid.global.subnet_prefix = port->gid.global.subnet_prefix;
	return gid;
}

static inline bool port_needs_router(const struct port *port, const union ibv_gid *gid)
{
	return gid->global.subnet_prefix != port->gid.global.subnet_prefix;
}

/* With an LMC, a port has several LIDs, which differ in these bits. */
static inline uint16_t port_path_bits(const struct port *port, __be16 lid)
{
	return (uint16_t)(be16toh(lid) & ((1U << port->attributes.lmc) - 1));
}

static inline bool port_lids_match(const struct port *port, __be16 a, __be16 b)
{
	return !(be16toh(a ^ b) >> port->attributes.lmc);
}

/* What a caller who wants nothing special asks the SA, but for the destination. */
static inline struct ibv_path_record endpoint_plain_question(const struct endpoint *endpoint)
{
	return (struct ibv_path_record){.sgid = endpoint->port->gid,
					.slid = htobe16(endpoint->port->attributes.lid),
					.pkey = htobe16(endpoint->acm->pkey),
					.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1};
}

/* The daemon adds resolves, errors and no-data to the totals itself. */
static inline void endpoint_count(struct endpoint *endpoint, int counter)
{
	endpoint->counters[counter]++;
	if (counter >= ACM_CNTR_ADDR_QUERY)
		acm_increment_counter(counter);
}

#endif
