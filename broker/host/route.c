#include "broker/host/route.h"

enum {
	MAX_ROUTES = 65536,
	ANY_PORT = 9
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

void routes_forget(void)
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

const struct route *route_find(const struct acm_key *destination)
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
		routes_forget();
	route = route_ask_kernel(&wanted) ? NULL : malloc(sizeof(*route));
	if (route) {
		*route = wanted;
		table_add(&routes, &route->link, route_hash);
	}
	return route;
}
