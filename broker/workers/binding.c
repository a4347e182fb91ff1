/*
 * Reconciling is mark and sweep. A first walk over the host marks the bindings that still match,
 * the rest are closed from the leaves up, and a second walk opens what is missing.
 */
#include "broker/workers/binding.h"

#include "broker/base/broker.h"
#include "broker/workers/heartbeat.h"
#include "broker/workers/lease.h"
#include "broker/workers/provider.h"

TAILQ_HEAD(binding_list, binding);

static struct binding_list bindings = TAILQ_HEAD_INITIALIZER(bindings);
/* Ports that a worker has yet to close. Until it has, it holds their one Report agent. */
static struct binding_list closing = TAILQ_HEAD_INITIALIZER(closing);
static struct table by_id, by_identity;
static uint64_t last_id;
static bool opening, retrying;

static uint64_t id_hash(const struct table_link *link)
{
	return CONTAINER_OF(link, struct binding, by_id)->id;
}

static uint64_t identity_hash(const struct table_link *link)
{
	return hash_bytes(&CONTAINER_OF(link, struct binding, by_identity)->identity,
			  sizeof(struct binding_identity));
}

struct binding *binding_find(uint64_t id)
{
	TABLE_FOREACH_MATCH(link, &by_id, id)
		if (id_hash(link) == id)
			return CONTAINER_OF(link, struct binding, by_id);
	return NULL;
}

bool binding_id_was_issued(uint64_t id)
{
	return id && id <= last_id;
}

struct binding *binding_next_endpoint(const struct provider *provider,
				      const struct binding *previous)
{
	const struct endpoint *endpoint = previous ? previous->endpoint : NULL;

	while ((endpoint = host_next_endpoint(endpoint)))
		if (endpoint->binding && (!provider || endpoint->binding->provider == provider))
			return endpoint->binding;
	return NULL;
}

/* Marks the binding that has this identity. In the second walk, a missing one is made. */
static struct binding *want(struct provider *provider, const struct binding_identity *identity)
{
	struct binding *binding;

	TABLE_FOREACH_MATCH(link, &by_identity, hash_bytes(identity, sizeof(*identity))) {
		binding = CONTAINER_OF(link, struct binding, by_identity);
		if (memcmp(&binding->identity, identity, sizeof(*identity)) != 0)
			continue;
		binding->wanted = opening || !(retrying && binding->error);
		return binding->wanted ? binding : NULL;
	}
	if (!opening)
		return NULL;
	binding = must(calloc(1, sizeof(*binding)));
	binding->identity = *identity;
	binding->id = ++last_id;
	binding->provider = provider;
	binding->worker_serial = provider->worker_serial;
	TAILQ_INSERT_TAIL(&bindings, binding, link);
	table_add(&by_id, &binding->by_id, id_hash);
	table_add(&by_identity, &binding->by_identity, identity_hash);
	return binding;
}

static bool is_new(const struct binding *binding)
{
	return binding && !binding->told && !binding->error;
}

static void tell(struct binding *binding, enum ipc_type type, const void *call)
{
	binding->told = true;
	provider_call(binding->provider, type, call);
}

static void walk_address(struct address *address, const struct binding *parent)
{
	const struct binding_identity identity = {
		.kind = BINDING_ADDRESS,
		.parent = parent->id,
		.numbers = {hash_bytes(address->interface, sizeof(address->interface))},
		.key = address->key};
	IPC_BODY(ADD_ADDRESS, call);

	address->binding = want(parent->provider, &identity);
	if (!is_new(address->binding))
		return;
	call.id = address->binding->id;
	call.endpoint = parent->id;
	call.key = address->key;
	COPY_TEXT(call.text, address->text);
	COPY_TEXT(call.interface, address->interface);
	tell(address->binding, IPC(ADD_ADDRESS, &call));
}

static void walk_endpoint(struct endpoint *endpoint, const struct binding *parent)
{
	const struct binding_identity identity = {
		.kind = BINDING_ENDPOINT, .parent = parent->id, .numbers = {endpoint->pkey}};
	struct binding *binding = want(parent->provider, &identity);
	struct address *address;
	IPC_BODY(OPEN_ENDPOINT, call);

	endpoint->binding = binding;
	if (!binding)
		return;
	binding->endpoint = endpoint;
	if (is_new(binding)) {
		call.id = binding->id;
		call.port = parent->id;
		call.pkey = endpoint->pkey;
		tell(binding, IPC(OPEN_ENDPOINT, &call));
	}
	for (address = STAILQ_FIRST(&endpoint->addresses); address && !binding->error;
	     address = STAILQ_NEXT(address, sibling))
		walk_address(address, binding);
}

static void copy_sm(struct ipc_sm *to, const struct ipc_sm *from)
{
	to->lid = from->lid;
	to->sl = from->sl;
	to->pkey_index = from->pkey_index;
	to->needs_grh = from->needs_grh;
}

static void open_port(struct port *port, struct binding *binding)
{
	IPC_BODY(OPEN_PORT, call);

	call.id = binding->id;
	call.device = binding->identity.parent;
	call.number = port->number;
	call.has_outdated_routes = port->has_outdated_routes;
	copy_sm(&call.sm, &port->sm);
	port->sa_state = SA_UNKNOWN;
	tell(binding, IPC(OPEN_PORT, &call));
}

/* A new or restarted SM may have changed any path, and tells nobody which. */
static void reregister(struct port *port, struct binding *binding)
{
	IPC_BODY(REREGISTER, call);

	call.port = binding->id;
	copy_sm(&call.sm, &port->sm);
	port->sa_state = SA_UNKNOWN;
	tell(binding, IPC(REREGISTER, &call));
	ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
		if (endpoint->binding) {
			endpoint->binding->reregistrations++;
			endpoint->binding->reregistered_by_call = binding->provider->calls_sent;
			endpoint->binding->status.may_use_qos = endpoint->binding->has_status;
			leases_revoke(endpoint->binding, NULL);
		}
}

static uint64_t port_serial(const struct port *port)
{
	return port->adapter->serial << 8 | port->number;
}

static bool is_closing(const struct port *port)
{
	const struct binding *binding;

	TAILQ_FOREACH(binding, &closing, link)
		if (binding->identity.numbers[0] == port_serial(port))
			return true;
	return false;
}

static struct binding *walk_device(struct adapter *adapter, struct provider *provider)
{
	const struct binding_identity identity = {.kind = BINDING_DEVICE,
						  .parent = provider->worker_serial,
						  .numbers = {adapter->serial}};
	struct binding *binding = want(provider, &identity);
	IPC_BODY(OPEN_DEVICE, call);

	if (is_new(binding)) {
		call.id = binding->id;
		call.guid = adapter->guid;
		COPY_TEXT(call.name, adapter->name);
		COPY_TEXT(call.node, adapter->node);
		adapter->holders |= provider_bit(provider);
		tell(binding, IPC(OPEN_DEVICE, &call));
	}
	return binding;
}

static void walk_port(struct port *port)
{
	struct binding_identity identity = {
		.kind = BINDING_PORT,
		.numbers = {port_serial(port), port->identity, port->times_down}};
	struct binding *binding = walk_device(port->adapter, port->provider);

	/* A device that failed stands in for its ports, so that its error is theirs. */
	if (binding && binding->error)
		port->binding = binding;
	if (!binding || binding->error || is_closing(port))
		return;
	identity.parent = binding->id;
	port->binding = binding = want(port->provider, &identity);
	if (is_new(binding))
		open_port(port, binding);
	else if (binding && opening && !binding->error &&
		 (binding->times_reregistered != port->times_reregistered ||
		  binding->sm.lid != port->sm.lid || binding->sm.sl != port->sm.sl))
		reregister(port, binding);
	if (!binding || binding->error)
		return;
	if (opening) {
		binding->sm = port->sm;
		binding->times_reregistered = port->times_reregistered;
	}
	ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
		if (!STAILQ_EMPTY(&endpoint->addresses) || port->provider->hello.resolves_paths)
			walk_endpoint(endpoint, binding);
}

static void walk_host(void)
{
	for (struct port *port = NULL; (port = host_next_port(port));)
		if (port_is_usable(port) && port->provider && provider_is_running(port->provider))
			walk_port(port);
}

static void unlink_host(void)
{
	struct address *address;

	for (struct port *port = NULL; (port = host_next_port(port));) {
		port->binding = NULL;
		ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count) {
			endpoint->binding = NULL;
			for (address = STAILQ_FIRST(&endpoint->addresses); address;
			     address = STAILQ_NEXT(address, sibling))
				address->binding = NULL;
		}
	}
}

/* Its worker may have been replaced within the turn. */
static bool worker_exists(const struct binding *binding)
{
	return binding->provider->worker_serial == binding->worker_serial &&
	       binding->provider->phase != WORKER_ABSENT;
}

static void binding_close(struct binding *binding)
{
	const bool is_open = binding->told && worker_exists(binding);
	const struct ipc_number call = {binding->id};

	if (binding->identity.kind == BINDING_ENDPOINT)
		leases_revoke(binding, NULL);
	TAILQ_REMOVE(&bindings, binding, link);
	table_remove(&by_id, &binding->by_id, id_hash);
	table_remove(&by_identity, &binding->by_identity, identity_hash);
	if (is_open)
		provider_call(binding->provider, IPC(CLOSE, &call));
	if (is_open && binding->identity.kind == BINDING_PORT) {
		binding->closed_by_call = binding->provider->calls_sent;
		TAILQ_INSERT_TAIL(&closing, binding, link);
	} else {
		free(binding);
	}
}

void bindings_reconcile(void)
{
	struct binding *binding, *previous;

	bindings_release_ports();
	unlink_host();
	TAILQ_FOREACH(binding, &bindings, link)
		binding->wanted = false;
	opening = false;
	walk_host();
	for (binding = TAILQ_LAST(&bindings, binding_list); binding; binding = previous) {
		previous = TAILQ_PREV(binding, binding_list, link);
		if (!binding->wanted)
			binding_close(binding);
	}
	opening = true;
	retrying = false;
	walk_host();
}

bool bindings_release_ports(void)
{
	bool released = false;

	QUEUE_FOREACH_SAFE(binding, &closing, link)
		if (!worker_exists(binding) ||
		    binding->closed_by_call <= binding->provider->calls_done) {
			TAILQ_REMOVE(&closing, binding, link);
			free(binding);
			released = true;
		}
	return released;
}

int port_probe_sa(const struct port *port)
{
	const struct binding *binding = port->binding;
	struct ipc_number call;

	if (!binding || binding->error || !provider_is_running(binding->provider))
		return -ENOTCONN;
	call.value = binding->id;
	channel_send(&binding->provider->channel, IPC(PROBE_SA, &call));
	provider_expect(binding->provider);
	return 0;
}

void bindings_retry(void)
{
	retrying = true;
}

bool bindings_have_failures(void)
{
	const struct binding *binding;

	TAILQ_FOREACH(binding, &bindings, link)
		if (binding->error)
			return true;
	return false;
}
