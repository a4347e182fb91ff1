#include "broker/clients/source.h"

#include <util/key.h>

#include "broker/host/route.h"

static struct address *source_for_destination(const struct acm_key *destination)
{
	const struct route *route = route_find(destination);
	struct acm_key source = {.type = destination->type};

	if (!route || !route->exists)
		return NULL;
	memcpy(source.bytes, &route->source, key_length(source.type, source.bytes));
	return host_find_address(&source);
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

static struct address *source_for_path(const struct query *query)
{
	const uint16_t pkey = be16toh(query->question.path.pkey);

	for (const struct port *port = NULL; (port = host_next_port(port));) {
		if (!port_is_usable(port) || !port_serves(port, query))
			continue;
		ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
			if (!STAILQ_EMPTY(&endpoint->addresses) &&
			    (!pkey || !((pkey ^ endpoint->pkey) & PKEY_PARTITION_MASK)))
				return STAILQ_FIRST(&endpoint->addresses);
	}
	return NULL;
}

struct address *source_for_query(const struct query *query)
{
	if (query->question.form != QUESTION_BY_ADDRESS)
		return source_for_path(query);
	return query->source.type ? host_find_address(&query->source)
				  : source_for_destination(&query->question.destination);
}
