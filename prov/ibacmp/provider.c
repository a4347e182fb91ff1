/* The provider's entry points, and the life of its ports and endpoints. */
#include "address_claims.h"
#include "address_lookup.h"
#include "direct_query.h"
#include "endpoint.h"
#include "hosts_file.h"
#include "listing.h"
#include "path_lookup.h"
#include "peers.h"
#include "request.h"
#include "route_file.h"
#include "trust.h"

enum {
	JITTER_MS = 250,
	SPREAD_LIDS = 10000,
	SPREAD_LIDS_PER_MS = 2,
	OPENING_SPREAD_DIVISOR = 5,
	WORKER_START_MS = 2000,
	/* Making a queue pair is slow, and requests that outlived the last worker come first. */
	JOIN_DELAY_MS = 10,
	SPEED_NDR = 128,
};

static LIST_HEAD(, port) ports;

/* Going by LID spreads a large subnet over five seconds, without making a small one wait. */
static uint64_t port_jitter_ms(const struct port *port)
{
	return port->attributes.lid % SPREAD_LIDS / SPREAD_LIDS_PER_MS + 1 +
	       random_below(JITTER_MS);
}

/* A worker starts on one host at a time, but a new SM can bring up every port at once. */
static uint64_t port_opening_delay_ms(const struct port *port)
{
	if (acm_now_ms() - settings.loaded_ms < WORKER_START_MS)
		return 0;
	return port_jitter_ms(port) / OPENING_SPREAD_DIVISOR;
}

static int device_open(const struct acm_device *device UNUSED, void **context)
{
	*context = NULL;
	return 0;
}

static void device_close(void *context UNUSED)
{
}

static void ports_count(void)
{
	struct port *port;
	size_t count = 0;

	LIST_FOREACH(port, &ports, sibling)
		count++;
	LIST_FOREACH(port, &ports, sibling)
		port->open_ports = count;
}

static void port_free(struct port *port)
{
	notices_destroy(port);
	subnet_size_destroy(port);
	sa_state_destroy(port);
	free(port);
}

static void port_close(void *context)
{
	struct port *port = context;

	port_history_keep(&port->history);
	LIST_REMOVE(port, sibling);
	ports_count();
	port_free(port);
}

/* active_speed cannot express more than NDR, and older libraries have nothing wider. Sysfs can. */
static enum ibv_rate port_read_rate(const struct port *port)
{
	const enum ibv_rate rate =
		acm_get_rate(port->attributes.active_width, port->attributes.active_speed);
	char path[IBV_SYSFS_PATH_MAX + 32], text[32] = "";
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%d/rate", port->acm->dev->verbs->device->ibdev_path,
		 port->acm->port_num);
	file = port->attributes.active_speed == SPEED_NDR ? fopen(path, "re") : NULL;
	if (!file)
		return rate;
	if (!fgets(text, sizeof(text), file))
		text[0] = '\0';
	fclose(file);
	return strstr(text, "XDR") ? acm_convert_rate((int)strtol(text, NULL, 10)) : rate;
}

static void port_note_lids(struct port *port)
{
	subnet_size_note_lid(port, port->attributes.lid);
	subnet_size_note_lid(port, port->attributes.sm_lid);
}

static int port_open(const struct acm_port *acm, void *device_context UNUSED, void **context)
{
	struct port *port = calloc(1, sizeof(*port));
	int error = 0;

	if (!port)
		return -ENOMEM;
	port->acm = acm;
	TAILQ_INIT(&port->endpoints);
	if (notices_init(port) || subnet_size_init(port, notices_reconsider) ||
	    sa_state_init(port, path_lookups_note_silence))
		error = -ENOMEM;
	else if (ibv_query_port(acm->dev->verbs, acm->port_num, &port->attributes) ||
		 ibv_query_gid(acm->dev->verbs, acm->port_num, 0, &port->gid))
		error = -ENODEV;
	if (error) {
		port_free(port);
		return error;
	}
	port->rate = port_read_rate(port);
	port->is_virtual = port_looks_virtual(port);
	port_history_recall(&port->history, &port->gid);
	port_note_lids(port);
	LIST_INSERT_HEAD(&ports, port, sibling);
	ports_count();
	*context = port;
	return 0;
}

static void port_greet_sa(struct port *port, uint64_t delay_ms)
{
	sa_state_start(port, delay_ms);
	notices_start(port, delay_ms);
	subnet_size_start(port, delay_ms);
}

/* A new SM knows nothing of our joins and subscriptions, and reports nothing that we missed. */
static int port_event(void *context, enum ibv_event_type type)
{
	struct port *port = context;
	struct ibv_port_attr attributes = {0};
	struct endpoint *endpoint;
	uint64_t delay;

	if (type != IBV_EVENT_CLIENT_REREGISTER || TAILQ_EMPTY(&port->endpoints))
		return 0;
	/* If the LID has changed, the daemon is about to reopen the port. */
	if (!ibv_query_port(port->acm->dev->verbs, port->acm->port_num, &attributes) &&
	    attributes.lid == port->attributes.lid)
		port->attributes = attributes;
	delay = port_jitter_ms(port);
	port_note_lids(port);
	change_log_add(&port->path_changes, NULL);
	change_log_add(&port->address_changes, NULL);
	negative_clear(&port->failures);
	port_greet_sa(port, delay);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
		path_cache_clear(&endpoint->paths);
		status_report_soon(endpoint);
		if (endpoint->groups.state != ACM_MEMBERSHIP_UNWANTED)
			groups_join(endpoint, endpoint->address_lookups.count ? 0 : delay);
		if (endpoint->has_preloaded)
			path_table_start(endpoint, delay);
	}
	return 0;
}

static void endpoint_free(struct endpoint *endpoint)
{
	path_table_destroy(endpoint);
	address_lookups_close(endpoint);
	path_lookups_close(endpoint);
	own_addresses_destroy(endpoint);
	groups_destroy(endpoint);
	address_cache_clear(&endpoint->addresses);
	path_cache_clear(&endpoint->paths);
	status_destroy(endpoint);
	free(endpoint);
}

/* An endpoint costs the fabric nothing until it has an address or a request. */
static int endpoint_open(const struct acm_endpoint *acm, void *port_context, void **context)
{
	struct port *port = port_context;
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	const bool is_first = TAILQ_EMPTY(&port->endpoints);

	if (!endpoint)
		return -ENOMEM;
	endpoint->acm = acm;
	endpoint->port = port;
	snprintf(endpoint->name, sizeof(endpoint->name), "%s port %d pkey 0x%04x",
		 port->acm->dev->verbs->device->name, port->acm->port_num, acm->pkey);
	endpoint->addresses.endpoint = acm;
	endpoint->paths = (struct path_cache){
		.endpoint = acm,
		.plain = {.sgid = port->gid,
			  .slid = htobe16(port->attributes.lid),
			  .pkey = htobe16(acm->pkey),
			  .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1},
		.lmc_mask = (uint16_t)((1U << port->attributes.lmc) - 1),
	};
	if (path_table_init(endpoint) || status_init(endpoint) || own_addresses_init(endpoint) ||
	    groups_init(endpoint, peers_receive, own_addresses_announce)) {
		endpoint_free(endpoint);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&port->endpoints, endpoint, sibling);
	if (is_first)
		port_greet_sa(port, port_opening_delay_ms(port));
	status_report(endpoint);
	*context = endpoint;
	return 0;
}

static void endpoint_preload(struct endpoint *endpoint)
{
	if (endpoint->has_preloaded)
		return;
	endpoint->has_preloaded = true;
	route_file_load(endpoint);
	path_table_start(endpoint, port_opening_delay_ms(endpoint->port));
}

static void endpoint_close(void *context)
{
	struct endpoint *endpoint = context;
	struct port *port = endpoint->port;

	TAILQ_REMOVE(&port->endpoints, endpoint, sibling);
	if (TAILQ_EMPTY(&port->endpoints)) {
		notices_stop(port);
		subnet_size_stop(port);
		sa_state_stop(port);
	}
	endpoint_free(endpoint);
}

static void endpoint_read_counters(void *context, uint64_t *values, uint8_t *count)
{
	const struct endpoint *endpoint = context;

	for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
		values[i] = htobe64(endpoint->counters[i]);
	*count = ACM_MAX_COUNTER;
}

static int address_add(const struct acm_address *address, void *endpoint_context, void **context)
{
	struct endpoint *endpoint = endpoint_context;
	const struct acm_key key = key_make(address->type, address->info.addr);

	*context = own_address_add(endpoint, &key);
	if (!*context)
		return -ENOMEM;
	hosts_file();
	endpoint_preload(endpoint);
	if (endpoint->groups.state == ACM_MEMBERSHIP_UNWANTED)
		groups_join(endpoint, port_opening_delay_ms(endpoint->port) + JOIN_DELAY_MS);
	address_adopted(endpoint, &key);
	return 0;
}

static int endpoint_resolve(void *context, struct acm_msg *msg, uint64_t id)
{
	struct acm_ep_addr_data first;

	memcpy(&first, msg->data, sizeof(first));
	if (first.type == ACM_EP_INFO_PATH && first.flags & ACM_FLAGS_QUERY_SA) {
		direct_query_start(context, msg, id);
	} else {
		endpoint_preload(context);
		request_start(context, msg, id);
	}
	return 0;
}

static int address_resolve(void *context, struct acm_msg *msg, uint64_t id)
{
	return endpoint_resolve(((struct own_address *)context)->endpoint, msg, id);
}

static void files_reload(void)
{
	struct endpoint *endpoint;
	struct port *port;

	hosts_file_reload();
	LIST_FOREACH(port, &ports, sibling)
		TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
			hosts_file_apply(endpoint);
			if (endpoint->has_preloaded)
				route_file_reload(endpoint);
		}
}

int provider_query(struct acm_provider **info, uint32_t *version)
{
	static struct acm_provider provider = {
		.size = sizeof(provider),
		.version = ACM_PROV_VERSION,
		.name = "ibacmp",
		.open_device = device_open,
		.close_device = device_close,
		.open_port = port_open,
		.close_port = port_close,
		.open_endpoint = endpoint_open,
		.close_endpoint = endpoint_close,
		.add_address = address_add,
		.remove_address = own_address_remove,
		.resolve = address_resolve,
		.query = address_resolve,
		.handle_event = port_event,
		.query_perf = endpoint_read_counters,
	};

	settings_load();
	port_history_forget_all();
	hosts_file_forget();
	*info = &provider;
	*version = ACM_PROV_VERSION;
	return 0;
}

const struct acm_provider_ext *provider_query_ext(void)
{
	static const struct acm_provider_ext extensions = {
		.size = sizeof(extensions),
		.sa_report = notices_report,
		.neighbour = address_seen_by_kernel,
		.cache_list = listing_read,
		.cache_flush = listing_flush,
		.resolve_path = endpoint_resolve,
		.cache_find = listing_find,
		.reload_files = files_reload,
		.neighbour_declined = address_declined_by_kernel,
	};

	return &extensions;
}
