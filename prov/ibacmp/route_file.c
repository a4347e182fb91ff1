#include "route_file.h"

#include "endpoint.h"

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

static void route_store(struct endpoint *endpoint, const struct acm_route *route)
{
	const struct port *port = endpoint->port;
	const union ibv_gid gid = {.global = {port->gid.global.subnet_prefix, route->guid}};
	struct ibv_path_record question = endpoint->paths.plain, path;
	const struct path_entry *known;

	question.dgid = gid;
	known = path_cache_find(&endpoint->paths, &question);
	question.dgid = (union ibv_gid){0};
	question.dlid = htobe16(route->dlid);
	/* What the SA has said stands. */
	if ((known && known->origin != ACM_ORIGIN_FILE) ||
	    path_cache_any_to_lid(&endpoint->paths, question.dlid))
		return;
	path = question;
	path.dgid = gid;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.qosclass_sl = htobe16(route->sl);
	path.mtu = route->mtu;
	path.rate = route->rate;
	if (!gid_equal(&gid, &port->gid))
		path.packetlifetime = port->attributes.subnet_timeout;
	path_cache_store(&endpoint->paths, &question, &path, ACM_ORIGIN_FILE);
	subnet_size_note_lid(endpoint->port, route->dlid);
}

void route_file_reload(struct endpoint *endpoint)
{
	struct port *port = endpoint->port;
	AUTO_FREE struct acm_route *routes = NULL;
	struct reader reader = {0};

	if (settings.route_preload != ROUTE_PRELOAD_FILE || endpoint->acm->pkey != DEFAULT_PKEY)
		return;
	reader.routes = routes = calloc(LID_FIRST_MULTICAST, sizeof(*routes));
	if (!routes) {
		acm_write(0, "%s: there is no memory to read route_data_file\n", endpoint->name);
		return;
	}
	port->history.has_read_routes = true;
	acm_read_routes(port->gid.global.interface_id, port->attributes.lid, route_collect,
			&reader);
	if (reader.digest == port->history.routes_digest)
		return;
	port->history.routes_digest = reader.digest;
	path_cache_remove_origins(&endpoint->paths, 1U << ACM_ORIGIN_FILE);
	ARRAY_FOREACH(route, routes, LID_FIRST_MULTICAST)
		if (route->dlid)
			route_store(endpoint, route);
	status_report_soon(endpoint);
}

void route_file_load(struct endpoint *endpoint)
{
	if (!endpoint->port->history.has_read_routes)
		route_file_reload(endpoint);
}
