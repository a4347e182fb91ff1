/* Ports and endpoints, made of the state of each module. Everything runs on one thread. */
#ifndef IBACMP_ENDPOINT_H
#define IBACMP_ENDPOINT_H

#include <util/rate_limit.h>

#include "address_cache.h"
#include "change_log.h"
#include "groups.h"
#include "negative_cache.h"
#include "notices.h"
#include "own_addresses.h"
#include "path_cache.h"
#include "path_table.h"
#include "port_history.h"
#include "sa_state.h"
#include "status.h"
#include "subnet_size.h"

enum {
	MAX_WAITING_REQUESTS = 32768, /* three quarters of it exceeds what the daemon forwards */
	MAX_BACKGROUND_REQUESTS = 4096,
	MAX_LOOKUPS = 49152, /* of each kind on an endpoint; above the two limits together */
};

struct port {
	const struct acm_port *acm;
	LIST_ENTRY(port) sibling;
	union ibv_gid gid;
	struct ibv_port_attr attributes;
	enum ibv_rate rate;
	bool is_virtual; /* the SA's Reports may go to the physical function instead */
	TAILQ_HEAD(, endpoint) endpoints;
	struct port_history history;

	struct sa_state sa;
	struct subnet_size size;
	struct notices notices;
	struct rate_limit path_checks;
	size_t open_ports;		   /* on this host, which share its budget of checks */
	struct change_log path_changes;	   /* the SA's word */
	struct change_log address_changes; /* the SA's or the peer's own */
	struct negative_cache failures;
};

struct endpoint {
	const struct acm_endpoint *acm;
	struct port *port;
	TAILQ_ENTRY(endpoint) sibling;
	char name[IBV_SYSFS_NAME_MAX + 32]; /* for the log */
	bool has_preloaded;
	uint64_t counters[ACM_MAX_COUNTER];
	struct status status;

	struct path_cache paths;
	struct table path_lookups;
	struct path_table table;

	struct address_cache addresses;
	struct table address_lookups;
	struct table address_lookups_by_tid;
	struct own_addresses own;
	struct groups groups;
};

/* The largest LID seen is a free estimate of the number of ports. */
static inline uint32_t port_subnet_size(const struct port *port)
{
	return (uint32_t)port->history.largest_lid >> port->attributes.lmc;
}

/* For the port's own requests to the SA. */
static inline const struct acm_endpoint *port_any_endpoint(const struct port *port)
{
	return TAILQ_EMPTY(&port->endpoints) ? NULL : TAILQ_FIRST(&port->endpoints)->acm;
}

/* A link-local GID means the same port as the one with the subnet's prefix, which the SA gives. */
static inline union ibv_gid port_normal_gid(const struct port *port, union ibv_gid gid)
{
	if (gid.global.subnet_prefix == htobe64(LINK_LOCAL_PREFIX))
		gid.global.subnet_prefix = port->gid.global.subnet_prefix;
	return gid;
}

/* The daemon adds resolves, errors and no-data to the totals itself. */
static inline void endpoint_count(struct endpoint *endpoint, int counter)
{
	endpoint->counters[counter]++;
	if (counter >= ACM_CNTR_ADDR_QUERY)
		acm_increment_counter(counter);
}

static inline void endpoint_count_status(struct endpoint *endpoint, uint8_t status)
{
	if (status)
		endpoint_count(endpoint,
			       status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR);
}

#endif
