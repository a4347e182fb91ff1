/* The provider's entry points, each of which is one turn, and the life of its ports. */
#include "address/hosts_file.h"
#include "listing.h"
#include "resolver.h"

enum {
	JITTER_MS = 250,
	SPREAD_LIDS = 10000,
	SPREAD_LIDS_PER_MS = 2,
	OPENING_SPREAD_DIVISOR = 5,
	WORKER_START_MS = 2000,
	SPEED_NDR = 128,
};

struct open_port {
	LIST_ENTRY(open_port) sibling;
	struct port port;
	struct sa_capabilities capabilities;
	TAILQ_HEAD(, resolver) resolvers;
};

struct own_address {
	struct resolver *resolver;
	struct acm_key key;
};

static LIST_HEAD(, open_port) open_ports;
static int64_t loaded_ms;

/* Going by LID spreads a large subnet over five seconds, without making a small one wait. */
static int64_t port_jitter_ms(const struct port *port)
{
	return port->attributes.lid % SPREAD_LIDS / SPREAD_LIDS_PER_MS + 1 +
	       (int64_t)random_below(JITTER_MS);
}

/* A worker starts on one host at a time, but a new SM can bring up every port at once. */
static int64_t port_opening_delay_ms(const struct port *port)
{
	if (turn_ms() - loaded_ms < WORKER_START_MS)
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

static int port_open(const struct acm_port *acm, void *device_context UNUSED, void **context)
{
	struct port port = {.acm = acm};
	struct open_port *open;

	if (ibv_query_port(acm->dev->verbs, acm->port_num, &port.attributes) ||
	    ibv_query_gid(acm->dev->verbs, acm->port_num, 0, &port.gid))
		return -ENODEV;
	port.rate = port_read_rate(&port);
	*context = open = must(calloc(1, sizeof(*open)));
	open->port = port;
	TAILQ_INIT(&open->resolvers);
	LIST_INSERT_HEAD(&open_ports, open, sibling);
	return 0;
}

static void port_close(void *context)
{
	struct open_port *open = context;

	LIST_REMOVE(open, sibling);
	free(open);
}

static int port_event(void *context, enum ibv_event_type type)
{
	struct open_port *open = context;
	struct port *port = &open->port;
	struct ibv_port_attr attributes = {0};
	const int64_t delay_ms = port_jitter_ms(port);
	struct resolver *resolver;

	if (type != IBV_EVENT_CLIENT_REREGISTER || TAILQ_EMPTY(&open->resolvers))
		return 0;
	turn_begin();
	/* If the LID has changed, the daemon is about to reopen the port. */
	if (!ibv_query_port(port->acm->dev->verbs, port->acm->port_num, &attributes) &&
	    attributes.lid == port->attributes.lid)
		port->attributes = attributes;
	sa_capabilities_read(&open->capabilities, delay_ms);
	TAILQ_FOREACH(resolver, &open->resolvers, sibling)
		resolver_meet_new_sm(resolver, delay_ms);
	turn_end();
	return 0;
}

static void port_sa_went_away(void *context)
{
	struct open_port *open = context;
	struct resolver *resolver;

	turn_begin();
	TAILQ_FOREACH(resolver, &open->resolvers, sibling)
		paths_note_sa_away(&resolver->paths);
	turn_end();
}

static int endpoint_open(const struct acm_endpoint *acm, void *port_context, void **context)
{
	struct open_port *open = port_context;
	struct resolver *resolver;

	turn_begin();
	if (TAILQ_EMPTY(&open->resolvers)) {
		open->capabilities.endpoint = acm;
		sa_capabilities_read(&open->capabilities, port_opening_delay_ms(&open->port));
	}
	*context = resolver = resolver_new(acm, &open->port, &open->capabilities);
	TAILQ_INSERT_TAIL(&open->resolvers, resolver, sibling);
	turn_end();
	return 0;
}

static void endpoint_close(void *context)
{
	struct resolver *resolver = context;
	struct open_port *open = CONTAINER_OF(resolver->endpoint.port, struct open_port, port);

	turn_begin();
	TAILQ_REMOVE(&open->resolvers, resolver, sibling);
	resolver_free(resolver);
	if (TAILQ_EMPTY(&open->resolvers))
		sa_errand_stop(&open->capabilities.errand);
	else
		open->capabilities.endpoint = TAILQ_FIRST(&open->resolvers)->endpoint.acm;
	turn_end();
}

static void endpoint_read_counters(void *context, uint64_t *values, uint8_t *count)
{
	const struct resolver *resolver = context;

	for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
		values[i] = htobe64(resolver->endpoint.counters[i]);
	*count = ACM_MAX_COUNTER;
}

static int endpoint_resolve(void *context, struct acm_msg *msg, uint64_t id)
{
	struct resolver *resolver = context;

	turn_begin();
	resolver_preload(resolver, 0);
	request_start(&resolver->requests, msg, id);
	turn_end();
	return 0;
}

static int address_add(const struct acm_address *acm, void *endpoint_context, void **context)
{
	struct own_address *address = must(malloc(sizeof(*address)));
	struct resolver *resolver = endpoint_context;

	*address = (struct own_address){resolver, key_make(acm->type, acm->info.addr)};
	*context = address;
	turn_begin();
	resolver_add_address(resolver, &address->key,
			     port_opening_delay_ms(resolver->endpoint.port));
	turn_end();
	return 0;
}

static void address_remove(void *context)
{
	AUTO_FREE struct own_address *address = context;

	turn_begin();
	addresses_remove_own(&address->resolver->addresses, &address->key);
	turn_end();
}

static int address_resolve(void *context, struct acm_msg *msg, uint64_t id)
{
	return endpoint_resolve(((struct own_address *)context)->resolver, msg, id);
}

static void neighbour_found(void *context, const struct acm_key *ip, const union ibv_gid *gid)
{
	struct resolver *resolver = context;

	turn_begin();
	address_lookups_hear_kernel(&resolver->addresses.lookups, ip, gid);
	turn_end();
}

static void neighbour_declined(void *context, const struct acm_key *ip)
{
	neighbour_found(context, ip, NULL);
}

static size_t cache_find(void *context, const struct acm_key *destination, uint64_t *cursor,
			 struct acm_cache_entry *entries, size_t room)
{
	struct resolver *resolver = context;
	size_t count;

	turn_begin();
	count = listing_read(&resolver->addresses, &resolver->paths, destination, cursor, entries,
			     room);
	turn_end();
	return count;
}

static size_t cache_list(void *context, uint64_t *cursor, struct acm_cache_entry *entries,
			 size_t room)
{
	return cache_find(context, NULL, cursor, entries, room);
}

/* This follows a listing at once, and gives the ages as of that turn. */
static uint32_t cache_port_age_ms(void *context, const struct ibv_path_record *path)
{
	return listing_port_age_ms(&((struct resolver *)context)->paths, path);
}

static size_t cache_flush(void *context, const struct acm_key *destination)
{
	struct resolver *resolver = context;
	size_t count;

	turn_begin();
	count = listing_flush(&resolver->addresses, &resolver->paths, destination);
	turn_end();
	return count;
}

static void files_reload(void)
{
	struct resolver *resolver;
	struct open_port *open;

	turn_begin();
	hosts_file_reload();
	LIST_FOREACH(open, &open_ports, sibling)
		TAILQ_FOREACH(resolver, &open->resolvers, sibling)
			if (resolver->has_preloaded)
				route_file_load(&resolver->paths.route_file,
						&resolver->paths.cache);
	turn_end();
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
		.remove_address = address_remove,
		.resolve = address_resolve,
		.query = address_resolve,
		.handle_event = port_event,
		.query_perf = endpoint_read_counters,
	};

	turn_begin();
	loaded_ms = turn_ms();
	settings_load();
	resolvers_forget_history();
	paths_reset_budget();
	hosts_file_forget();
	*info = &provider;
	*version = ACM_PROV_VERSION;
	return 0;
}

const struct acm_provider_ext *provider_query_ext(void)
{
	static const struct acm_provider_ext extensions = {
		.size = sizeof(extensions),
		.neighbour = neighbour_found,
		.cache_list = cache_list,
		.cache_flush = cache_flush,
		.resolve_path = endpoint_resolve,
		.cache_find = cache_find,
		.reload_files = files_reload,
		.neighbour_declined = neighbour_declined,
		.port_age_ms = cache_port_age_ms,
		.sa_went_away = port_sa_went_away,
	};

	return &extensions;
}
