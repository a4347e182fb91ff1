/* What the host has: adapters, their ports, the partitions on those, and their addresses. */
#ifndef BROKER_HOST_HOST_H
#define BROKER_HOST_HOST_H

#include <util/table.h>

#include "ipc/lib/loop.h"
#include "ipc/worker_messages.h"

enum {
	HOST_MAX_ADAPTERS = 256,
	HOST_MAX_GIDS = 256,
	HOST_MAX_PKEYS = 1024,
	HOST_MAX_ADDRESSES = 32768,
};

enum {
	PKEY_PARTITION_MASK = 0x7fff,
	PKEY_FULL_MEMBER = 0x8000
};

/* Each `binding` is the reconciler's, and is NULL unless a worker has been told of the object. */
struct address {
	struct table_link link;
	STAILQ_ENTRY(address) sibling;
	struct endpoint *endpoint;
	struct binding *binding;
	size_t order;
	struct acm_key key;
	char text[ACM_MAX_ADDRESS];
	char interface[IF_NAMESIZE]; /* these three are empty unless it comes from IPoIB */
	int interface_index;
	char label[IF_NAMESIZE]; /* an alias's, such as ib0:1 */
};

struct endpoint {
	struct port *port;
	struct binding *binding;
	STAILQ_HEAD(, address) addresses;
	uint16_t pkey;
	uint64_t said; /* a hash of the problem that was last logged */
	uint64_t counters[ACM_MAX_COUNTER];
	/* Since the last success: see broker/admin/health.c. */
	struct suspicion {
		uint64_t failures;	  /* that may be the provider's fault */
		uint8_t failed_self_test; /* its status */
	} suspicion;
};

struct port {
	struct adapter *adapter;
	struct binding *binding;
	struct provider *provider; /* NULL if there is none for its subnet */
	uint8_t number;
	uint8_t state; /* enum ibv_port_state */
	bool is_infiniband;
	/* Events that may leave no difference behind. */
	uint32_t times_down, times_reregistered;
	bool was_unserved;
	bool has_outdated_routes; /* the subnet has changed since the route file was read */
	uint64_t said;		  /* a hash of the problem that was last logged */

	/* From its workers, summed over all of them. */
	uint8_t sa_state;    /* enum sa_state */
	bool sa_was_failing; /* when its state was last known */
	uint64_t sa_heard_ms, sa_probes_ended;
	uint64_t sa_errors[SA_ERROR_COUNT];
	uint64_t sm_changes; /* another SM, or the same one restarted */
	uint32_t reregistrations_counted;
	uint16_t largest_lid; /* in any answer, as a measure of the subnet */

	/* What health checks have last sent. */
	struct {
		uint64_t binding, ended_before, sent_ms;
		uint64_t self_test_ms;
	} probe;

	/* From when it was last active. */
	uint16_t lid;
	uint8_t lmc;
	struct ipc_sm sm;
	uint16_t default_pkey;
	uint64_t identity; /* changes with the LID, any GID or any pkey */
	union ibv_gid gids[HOST_MAX_GIDS];
	size_t gid_count;
	struct endpoint *endpoints;
	size_t endpoint_count;
};

struct adapter {
	TAILQ_ENTRY(adapter) link;
	uint64_t serial; /* differs when the same adapter comes back */
	char name[IPC_NAME_SIZE];
	char node[IPC_NAME_SIZE];
	dev_t node_number;
	ino_t node_inode;
	__be64 guid;
	struct ibv_context *verbs; /* NULL without an InfiniBand port */
	struct watch events;
	bool failed;
	bool is_outdated; /* it has raised an event since its ports were read */
	uint32_t holders; /* a bit for each provider whose worker may have it open */
	struct port *ports;
	uint8_t port_count;
};

/* What has to be read again, beside the addresses and the adapters that are outdated. */
enum host_change {
	HOST_ADDRESSES = 0,
	HOST_ADAPTER_LIST = 1 << 0,
	HOST_ALL_PORTS = 1 << 1,
	HOST_EVERYTHING = HOST_ADAPTER_LIST | HOST_ALL_PORTS,
};

struct host {
	unsigned changes;	  /* enum host_change */
	bool is_due;		  /* to be read at the end of this turn */
	uint32_t holders_of_gone; /* the holders of adapters that have gone, until they are dealt
				     with */
	TAILQ_HEAD(, adapter) adapters;
	struct table addresses;
	char problem[IPC_TEXT_SIZE]; /* with reading it, if there was one */
};

extern struct host host;

/* Has the host read shortly, once for a whole burst of events. */
void host_changed(enum host_change change);
/* The same, at the end of this turn. */
void host_changed_now(enum host_change change);

static inline bool port_is_usable(const struct port *port)
{
	return port->is_infiniband && port->state == IBV_PORT_ACTIVE;
}

/* The port after `port`, usable or not. NULL comes before the first and after the last. */
struct port *host_next_port(const struct port *port);
/* Likewise, for the endpoints of usable ports. */
struct endpoint *host_next_endpoint(const struct endpoint *endpoint);
struct port *host_find_port(const char *adapter, uint8_t number);
struct endpoint *port_find_endpoint(const struct port *port, uint16_t pkey);

/* Makes one endpoint of each partition in the table. Those that stay keep their counters. */
void port_set_pkeys(struct port *port, const uint16_t *pkeys, size_t count);

void host_clear_addresses(void);
/* Returns the endpoint's new or existing address, or NULL at the limit. */
struct address *host_add_address(struct endpoint *endpoint, const struct acm_key *key,
				 const char *text);
/* If several endpoints have it, the one that got it first. */
struct address *host_find_address(const struct acm_key *key);
/* The same, leaving out the first `skipped`. */
struct address *host_find_address_after(const struct acm_key *key, size_t skipped);
/* The first, unless that interface has it. */
struct address *host_find_address_on(const struct acm_key *key, int interface_index);

#endif
