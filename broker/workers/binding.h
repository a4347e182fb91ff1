/*
 * The reconciler. A binding is a device, port, endpoint or address that a worker has been told to
 * open, and one function makes the bindings match the host.
 */
#ifndef BROKER_WORKERS_BINDING_H
#define BROKER_WORKERS_BINDING_H

#include "broker/host/host.h"

enum binding_kind {
	BINDING_DEVICE,
	BINDING_PORT,
	BINDING_ENDPOINT,
	BINDING_ADDRESS
};

/* When any of this differs, the object is closed and opened again. Compared as bytes. */
struct binding_identity {
	uint64_t parent; /* its id; for a device, the worker's serial */
	uint64_t numbers[3];
	struct acm_key key;
	uint16_t kind;
	uint32_t unused;
};

struct binding {
	struct table_link by_id, by_identity;
	TAILQ_ENTRY(binding) link; /* in order of opening, so parents come first */
	struct binding_identity identity;
	uint64_t id;
	struct provider *provider;
	uint64_t worker_serial;
	int error; /* why it did not open, or 0 */
	bool wanted;
	bool told;

	/* For a port. */
	struct ipc_sm sm;
	uint32_t times_reregistered;
	bool gets_reports, lacks_umad;
	uint64_t closed_by_call;

	/* For an endpoint. */
	struct endpoint *endpoint;
	uint64_t reported[ACM_MAX_COUNTER];
	size_t lease_count;
	uint32_t reregistrations; /* an answer to a question from before the last one is void */
	uint64_t reregistered_by_call;
	struct acm_path_status path_status;
	struct acm_endpoint_status status;
	bool has_status; /* a provider need not report one */
};

/* Sends running workers the calls that take them from what they were told to what the host has. */
void bindings_reconcile(void);

/* Has the next reconciliation try again whatever failed to open. */
void bindings_retry(void);
bool bindings_have_failures(void);

/* True if a port that had been waiting for a worker to close it can now be opened again. */
bool bindings_release_ports(void);

/* Has the port's worker ask the SA something, which ends with port->sa_probes_ended going up. */
int port_probe_sa(const struct port *port);

/* NULL if there is no such binding now. */
struct binding *binding_find(uint64_t id);
/* False for an id that has never been given out. */
bool binding_id_was_issued(uint64_t id);
/* The endpoint after `previous` among those that `provider` has open, or all if that is NULL. */
struct binding *binding_next_endpoint(const struct provider *provider,
				      const struct binding *previous);

#endif
