#include "route_file.h"

#include "../settings.h"

enum {
	DEFAULT_PKEY = 0xffff
};

struct reader {
	struct acm_route *routes; /* by LID */
	uint64_t digest;
};

static void route_collect(void *context, const struct acm_route *route)
{
	struct reader *reader = context;
	const uint64_t row[] = {route->guid, route->dlid, route->sl, route->mtu, route->rate};

	if (!lid_is_unicast(route->dlid))
		return;
	reader->routes[route->dlid] = *route;
	reader->digest += hash_bytes(row, sizeof(row));
}

static void route_store(struct path_cache *cache, const struct acm_route *route)
{
	const struct port *port = cache->endpoint->port;
	const union ibv_gid gid = {.global = {port->gid.global.subnet_prefix, route->guid}};
	struct path_question key = {.record = endpoint_plain_question(cache->endpoint)};
	struct ibv_path_record path = key.record;
	const struct path_entry *known;

	key.record.dgid = path.dgid = gid;
	known = path_cache_find(cache, &key);
	key.record.dgid = (union ibv_gid){0};
	key.record.dlid = path.dlid = htobe16(route->dlid);
	/* What the SA has said stands. */
	if ((known && known->word.origin != ACM_ORIGIN_FILE) ||
	    path_cache_any_to_lid(cache, path.dlid))
		return;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.qosclass_sl = htobe16(route->sl);
	path.mtu = route->mtu;
	path.rate = route->rate;
	if (!gid_equal(&gid, &port->gid))
		path.packetlifetime = port->attributes.subnet_timeout;
	path_cache_store(cache, &key, &path,
			 (struct sa_word){turn_ms(), cache->epoch, ACM_ORIGIN_FILE});
}

void route_file_load(struct route_file *file, struct path_cache *cache)
{
	const struct port *port = cache->endpoint->port;
	AUTO_FREE struct acm_route *routes = NULL;
	struct reader reader = {0};

	if (settings.route_preload != ROUTE_PRELOAD_FILE ||
	    cache->endpoint->acm->pkey != DEFAULT_PKEY)
		return;
	reader.routes = routes = must(calloc(LID_FIRST_MULTICAST, sizeof(*routes)));
	file->has_been_read = true;
	if (acm_read_routes(port->gid.global.interface_id, port->attributes.lid, route_collect,
			    &reader) ||
	    reader.digest == file->digest)
		return;
	file->digest = reader.digest;
	path_cache_remove_origins(cache, 1U << ACM_ORIGIN_FILE);
	ARRAY_FOREACH(route, routes, LID_FIRST_MULTICAST)
		if (route->dlid)
			route_store(cache, route);
}
