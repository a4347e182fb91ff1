#include "broker/host/route.h"

#include <linux/rtnetlink.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/host/netlink.h"

enum {
	MAX_ROUTES = 65536
};

/* Asking the kernel costs more than the whole of a cached answer. */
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

static void route_parse(struct nlmsghdr *reply, struct route *route)
{
	const struct rtmsg *header = nlmsg_data(reply);
	struct nlattr *found[RTA_MAX + 1];

	if (reply->nlmsg_type != RTM_NEWROUTE ||
	    nlmsg_parse(reply, sizeof(*header), found, RTA_MAX, NULL) || !found[RTA_OIF])
		return;
	nla_memcpy(&route->interface_index, found[RTA_OIF], sizeof(route->interface_index));
	nla_memcpy(&route->source, found[RTA_PREFSRC], sizeof(route->source));
	route->is_local = header->rtm_type == RTN_LOCAL;
	route->has_gateway = found[RTA_GATEWAY] || found[RTA_VIA];
	route->exists = true;
}

/* `own` is NULL for a socket that is not bound. */
static void route_ask_kernel(const struct acm_key *ip, const struct address *own,
			     struct route *route)
{
	const int length = (int)key_length(ip->type, ip->bytes);
	struct rtmsg header = {.rtm_family = ip_family(ip), .rtm_dst_len = (uint8_t)(length * 8)};
	struct nl_msg *request = must(nlmsg_alloc_simple(RTM_GETROUTE, NLM_F_REQUEST));
	const bool has_source = own && own->key.type == ip->type;
	AUTO_FREE struct nlmsghdr *reply = NULL;

	header.rtm_src_len = has_source ? header.rtm_dst_len : 0;
	nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO);
	nla_put(request, RTA_DST, length, ip->bytes);
	if (has_source)
		nla_put(request, RTA_SRC, length, own->key.bytes);
	if (own)
		nla_put_u32(request, RTA_OIF, (uint32_t)own->interface_index);
	reply = netlink_ask(request);
	if (reply)
		route_parse(reply, route);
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
	route_ask_kernel(destination, NULL, &wanted);
	route = malloc(sizeof(*route));
	if (route) {
		*route = wanted;
		table_add(&routes, &route->link, route_hash);
	}
	return route;
}

bool route_is_direct(const struct address *own, const struct acm_key *ip)
{
	struct route route = {0};

	route_ask_kernel(ip, own, &route);
	return route.exists && !route.has_gateway && route.interface_index == own->interface_index;
}
