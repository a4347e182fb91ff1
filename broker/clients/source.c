#include "broker/clients/source.h"

#include <util/key.h>

enum {
	MAX_ROUTES = 65536,
	ANY_PORT = 9
};

/* Asking the kernel takes four system calls, more than the whole of a cached answer. */
struct route {
	struct table_link link;
	struct in6_addr destination;
	struct in6_addr source;
	uint16_t type; /* of both addresses */
	bool exists;
};

static struct table routes;

static uint64_t route_hash(const struct table_link *link)
{
	return hash_bytes(&((const struct route *)link)->destination, sizeof(struct in6_addr));
}

static void route_free(struct table_link *link)
{
	free(link);
}

void source_forget_routes(void)
{
	table_clear(&routes, route_free);
}

/* Connecting a datagram socket picks a source and sends nothing. */
static int route_ask_kernel(struct route *route)
{
	const bool is_ipv4 = route->type == ACM_EP_INFO_ADDRESS_IP;
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} peer = {
		.v6 = {.sin6_family = is_ipv4 ? AF_INET : AF_INET6, .sin6_port = htons(ANY_PORT)}};
	void *ip = is_ipv4 ? (void *)&peer.v4.sin_addr : &peer.v6.sin6_addr;
	const size_t ip_size = is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	AUTO_CLOSE int fd = socket(peer.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(peer);

	if (fd < 0)
		return -1;
	memcpy(ip, &route->destination, ip_size);
	route->exists = !connect(fd, &peer.any, size) && !getsockname(fd, &peer.any, &size);
	memcpy(&route->source, ip, ip_size);
	return 0;
}

static const struct route *route_find(const struct acm_key *destination)
{
	struct route wanted = {.type = destination->type}, *route;

	memcpy(&wanted.destination, destination->bytes, sizeof(wanted.destination));
	TABLE_FOREACH_MATCH(link, &routes, route_hash(&wanted.link)) {
		route = (struct route *)link;
		if (route->type == wanted.type &&
		    IN6_ARE_ADDR_EQUAL(&route->destination, &wanted.destination))
			return route;
	}
	if (routes.count == MAX_ROUTES)
		source_forget_routes();
	route = route_ask_kernel(&wanted) ? NULL : malloc(sizeof(*route));
	if (route) {
		*route = wanted;
		table_add(&routes, &route->link, route_hash);
	}
	return route;
}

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
