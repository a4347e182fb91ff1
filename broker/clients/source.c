#include "broker/clients/source.h"

#include <util/key.h>

#include "broker/host/route.h"
#include "broker/workers/binding.h"
#include "broker/workers/provider.h"

static struct address *address_for_destination(const struct acm_key *destination)
{
	const struct route *route = route_find(destination);
	struct acm_key source;

	if (!route || !route->exists)
		return NULL;
	source = route_source(route);
	return host_find_address_on(&source, route->interface_index);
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

/*
 * Steps through the port's partitions that fit the query: first those in which the host has an
 * address, and then the rest, if the provider can serve a partition without one.
 */
static bool step_partition(const struct query *query, const struct port *port,
			   struct source *source)
{
	const uint16_t pkey = be16toh(query->question.path.pkey);
	const size_t count = port->endpoint_count;
	const size_t passes = port->provider && port->provider->hello.resolves_paths ? 2 : 1;
	size_t at = 0;

	if (source->endpoint)
		at = (size_t)(source->endpoint - port->endpoints) + 1 +
		     (source->address ? 0 : count);
	for (; at < passes * count; at++) {
		struct endpoint *endpoint = &port->endpoints[at < count ? at : at - count];

		if (STAILQ_EMPTY(&endpoint->addresses) == (at >= count) &&
		    (!pkey || !((pkey ^ endpoint->pkey) & PKEY_PARTITION_MASK))) {
			*source = (struct source){endpoint, STAILQ_FIRST(&endpoint->addresses)};
			return true;
		}
	}
	return false;
}

bool source_next_partition(const struct query *query, struct source *source)
{
	return query->question.form == QUESTION_BY_PATH && !query->question.path.pkey &&
	       step_partition(query, source->endpoint->port, source);
}

/* Where several ports fit, one on which the host has an address comes first. */
static bool source_find_by_path(const struct query *query, struct source *source)
{
	*source = (struct source){0};
	for (const struct port *port = NULL; !source->address && (port = host_next_port(port));) {
		struct source found = {0};

		if (port_is_usable(port) && port_serves(port, query) &&
		    step_partition(query, port, &found) && (!source->endpoint || found.address))
			*source = found;
	}
	return source->endpoint != NULL;
}

bool source_find(const struct query *query, struct source *source)
{
	if (query->question.form != QUESTION_BY_ADDRESS)
		return source_find_by_path(query, source);
	source->address = query->source.type
				  ? host_find_address(&query->source)
				  : address_for_destination(&query->question.destination);
	source->endpoint = source->address ? source->address->endpoint : NULL;
	return source->address != NULL;
}

static bool is_by_ipoib(const struct query *query, const struct source *source)
{
	return key_is_ip(&query->question.destination) && source->address->interface_index;
}

bool source_has_fallback(const struct query *query, const struct source *source)
{
	return query->from_kernel || (query->from_librdmacm && is_by_ipoib(query, source));
}

/* The request leaves out the scope of a link-local address, and whether the id is bound. */
static bool interface_is_ambiguous(const struct query *query, const struct address *address)
{
	const struct acm_key *destination = &query->question.destination;
	const struct route *route;
	struct acm_key routed;

	if (address->is_on_several_links)
		return true;
	if (destination->type == ACM_EP_INFO_ADDRESS_IP6 && destination->bytes[0] == 0xfe &&
	    (destination->bytes[1] & 0xc0) == 0x80)
		return !query->source.type && host.link_local_count > 1;
	route = route_find(destination);
	if (!route || !route->exists || route->is_local)
		return false;
	/* An id that was not bound has this source too, and yet uses the route's interface. */
	routed = route_source(route);
	return route->interface_index != address->interface_index &&
	       key_equal(&routed, &address->key);
}

enum refusal source_kernel_knows_more(const struct query *query, const struct source *source)
{
	const struct binding *endpoint = source->endpoint->binding;

	if (!is_by_ipoib(query, source))
		return REFUSAL_NONE;
	if (interface_is_ambiguous(query, source->address))
		return REFUSAL_AMBIGUOUS_INTERFACE;
	return endpoint && endpoint->status.may_use_qos ? REFUSAL_QOS : REFUSAL_NONE;
}
