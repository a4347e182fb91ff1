/* The provider's entry points, and the life of its ports and endpoints. */
#include "ibacmp.h"

enum {
	JITTER_MS = 250,
	SPREAD_LIDS = 10000,
	SPREAD_LIDS_PER_MS = 2,
	OPENING_SPREAD_DIVISOR = 5,
	WORKER_START_MS = 2000,
	/* Making a queue pair is slow, and requests that outlived the last worker come first. */
	LINK_DELAY_MS = 10,
};

/* The daemon adds resolves, errors and no-data to the totals itself. */
void endpoint_count(struct endpoint *endpoint, int counter)
{
	endpoint->counters[counter]++;
	if (counter >= ACM_CNTR_ADDR_QUERY)
		acm_increment_counter(counter);
}

void endpoint_count_status(struct endpoint *endpoint, uint8_t status)
{
	if (status)
		endpoint_count(endpoint,
			       status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR);
}

void port_report_status(const struct port *port)
{
	const struct acm_endpoint_status status = {.may_use_qos = port->may_use_qos};
	const struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		acm_report_status(endpoint->host, &status);
}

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

static void port_close(void *context)
{
	notices_destroy(context);
	free(context);
}

static int port_open(const struct acm_port *host, void *device_context UNUSED, void **context)
{
	struct port *port = calloc(1, sizeof(*port));
	int error;

	if (!port)
		return -ENOMEM;
	port->host = host;
	TAILQ_INIT(&port->endpoints);
	error = notices_init(port);
	if (!error && (ibv_query_port(host->dev->verbs, host->port_num, &port->attributes) ||
		       ibv_query_gid(host->dev->verbs, host->port_num, 0, &port->gid)))
		error = -ENODEV;
	if (error)
		port_close(port);
	else
		*context = port;
	return error;
}

/* A new SM knows nothing of our joins and subscriptions, and reports nothing that we missed. */
static int port_event(void *context, enum ibv_event_type type)
{
	struct port *port = context;
	struct ibv_port_attr attributes;
	struct endpoint *endpoint;
	uint64_t delay;

	if (type != IBV_EVENT_CLIENT_REREGISTER)
		return 0;
	/* If the LID has changed, the daemon is about to reopen the port. */
	if (!ibv_query_port(port->host->dev->verbs, port->host->port_num, &attributes) &&
	    attributes.lid == port->attributes.lid)
		port->attributes = attributes;
	delay = port_jitter_ms(port);
	port->news_of_all = ++port->news;
	if (!TAILQ_EMPTY(&port->endpoints))
		notices_start(port, delay);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
		path_cache_clear(&endpoint->paths);
		absences_forget_all(&endpoint->absences);
		if (!endpoint->has_started)
			continue;
		groups_join(endpoint, endpoint->address_lookups.count ? 0 : delay);
		preload_table(endpoint, delay);
	}
	return 0;
}

static void endpoint_free(struct endpoint *endpoint)
{
	own_addresses_destroy(endpoint);
	groups_destroy(endpoint);
	preload_destroy(endpoint);
	pacer_destroy(&endpoint->pacer);
	free(endpoint);
}

static int endpoint_open(const struct acm_endpoint *host, void *port_context, void **context)
{
	struct port *port = port_context;
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));
	const uint64_t delay = port_opening_delay_ms(port);
	const bool is_first = TAILQ_EMPTY(&port->endpoints);

	if (!endpoint)
		return -ENOMEM;
	endpoint->host = host;
	endpoint->port = port;
	snprintf(endpoint->name, sizeof(endpoint->name), "%s port %d pkey 0x%04x",
		 port->host->dev->verbs->device->name, port->host->port_num, host->pkey);
	endpoint->addresses.endpoint = host;
	endpoint->paths = (struct path_cache){
		.endpoint = host,
		.plain = {.sgid = port->gid,
			  .slid = htobe16(port->attributes.lid),
			  .pkey = htobe16(host->pkey),
			  .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1},
		.lmc_mask = (uint16_t)((1U << port->attributes.lmc) - 1),
	};
	if (own_addresses_init(endpoint) || groups_init(endpoint) || preload_init(endpoint) ||
	    pacer_init(&endpoint->pacer, settings.resolve_depth, address_lookup_send)) {
		endpoint_free(endpoint);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&port->endpoints, endpoint, sibling);
	if (is_first)
		notices_start(port, delay);
	else
		acm_report_status(host,
				  &(struct acm_endpoint_status){.may_use_qos = port->may_use_qos});
	*context = endpoint;
	return 0;
}

static void endpoint_close(void *context)
{
	struct endpoint *endpoint = context;
	struct port *port = endpoint->port;

	TAILQ_REMOVE(&port->endpoints, endpoint, sibling);
	if (TAILQ_EMPTY(&port->endpoints))
		notices_stop(port);
	requests_resume(&endpoint->table_waiters, ACM_STATUS_ENOTCONN);
	address_lookups_close(endpoint);
	path_lookups_close(endpoint);
	address_cache_clear(&endpoint->addresses);
	path_cache_clear(&endpoint->paths);
	endpoint_free(endpoint);
}

static void endpoint_read_counters(void *context, uint64_t *values, uint8_t *count)
{
	const struct endpoint *endpoint = context;

	for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
		values[i] = htobe64(endpoint->counters[i]);
	*count = ACM_MAX_COUNTER;
}

/* An endpoint costs the fabric nothing until it has an address. */
static int address_add(const struct acm_address *address, void *endpoint_context, void **context)
{
	struct endpoint *endpoint = endpoint_context;

	if (!endpoint->has_started) {
		const uint64_t delay = port_opening_delay_ms(endpoint->port);

		endpoint->has_started = true;
		preload_files(endpoint);
		groups_join(endpoint, delay + LINK_DELAY_MS);
		preload_table(endpoint, delay);
	}
	return own_address_add(address, endpoint, context);
}

static int address_resolve(void *context, struct acm_msg *msg, uint64_t id)
{
	const struct own_address *source = context;

	return request_start(source->endpoint, &source->key, msg, id);
}

static int address_query(void *context, struct acm_msg *msg, uint64_t id)
{
	return direct_query(((struct own_address *)context)->endpoint, msg, id);
}

static int endpoint_resolve_path(void *context, struct acm_msg *msg, uint64_t id)
{
	uint32_t flags;

	memcpy(&flags, msg->data, sizeof(flags));
	if (flags & ACM_FLAGS_QUERY_SA)
		return direct_query(context, msg, id);
	return request_start(context, &(struct acm_key){0}, msg, id);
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
		.query = address_query,
		.handle_event = port_event,
		.query_perf = endpoint_read_counters,
	};

	settings_load();
	*info = &provider;
	*version = ACM_PROV_VERSION;
	return 0;
}

const struct acm_provider_ext *provider_query_ext(void)
{
	static const struct acm_provider_ext extensions = {
		.size = sizeof(extensions),
		.sa_report = notices_report,
		.neighbour = address_confirmed,
		.cache_list = listing_read,
		.cache_flush = listing_flush,
		.resolve_path = endpoint_resolve_path,
	};

	return &extensions;
}
