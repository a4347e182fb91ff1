#include "broker/resolve/source.h"

#include "broker/host/route.h"
#include "broker/workers/provider.h"

/* Without a source of its own, a query has the one that the routing table picks. */
static bool find_by_address(const struct query *query, size_t skipped, struct source *source)
{
	const struct acm_key *destination = &query->question.destination;
	const struct route *route;
	struct acm_key routed;

	if (query->source.type) {
		source->address = host_find_address_after(&query->source, skipped);
	} else if (!skipped && (route = route_find(destination)) && route->exists) {
		routed = route_source(route);
		source->address = host_find_address_on(&routed, route->interface_index);
	} else {
		source->address = NULL;
	}
	source->endpoint = source->address ? source->address->endpoint : NULL;
	return source->address != NULL;
}

static bool port_has_gid(const struct port *port, const union ibv_gid *gid, size_t compared)
{
	for (size_t i = 0; i < port->gid_count; i++)
		if (!memcmp(&port->gids[i], gid, compared))
			return true;
	return false;
}

static bool is_set(const union ibv_gid *gid)
{
	return gid->global.subnet_prefix || gid->global.interface_id;
}

static bool port_serves(const struct port *port, const struct query *query)
{
	const struct ibv_path_record *path = &query->question.path;

	if (query->port &&
	    (query->port != port->number || strcmp(query->adapter, port->adapter->name) != 0))
		return false;
	if (is_set(&path->sgid))
		return port_has_gid(port, &path->sgid, sizeof(path->sgid));
	if (path->slid)
		return be16toh(path->slid) >> port->lmc == port->lid >> port->lmc;
	return query->port || !is_set(&path->dgid) ||
	       port_has_gid(port, &path->dgid, sizeof(path->dgid.global.subnet_prefix));
}

/* Counts `*skipped` down over the port's partitions that fit the query, until one is left. */
static bool find_partition(const struct query *query, const struct port *port, bool with_address,
			   size_t *skipped, struct source *source)
{
	const uint16_t pkey = be16toh(query->question.path.pkey);

	if (!with_address && !(port->provider && port->provider->hello.resolves_paths))
		return false;
	ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count) {
		if (STAILQ_EMPTY(&endpoint->addresses) == with_address ||
		    (pkey && ((pkey ^ endpoint->pkey) & PKEY_PARTITION_MASK)))
			continue;
		*source = (struct source){endpoint, STAILQ_FIRST(&endpoint->addresses)};
		if (!(*skipped)--)
			return true;
	}
	return false;
}

static bool find_by_path(const struct query *query, bool with_address, size_t *skipped,
			 struct source *source)
{
	for (const struct port *port = NULL; (port = host_next_port(port));)
		if (port_is_usable(port) && port_serves(port, query) &&
		    find_partition(query, port, with_address, skipped, source))
			return true;
	return false;
}

/* Partitions in which the host has an address come first. */
bool source_find(const struct query *query, size_t skipped, struct source *source)
{
	if (query->question.form == QUESTION_BY_ADDRESS)
		return find_by_address(query, skipped, source);
	return find_by_path(query, true, &skipped, source) ||
	       find_by_path(query, false, &skipped, source);
}
