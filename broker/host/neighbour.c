#include "broker/host/neighbour.h"

#include <linux/if_infiniband.h>
#include <netlink/route/neighbour.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/host/addresses.h"
#include "broker/host/netlink.h"
#include "broker/host/rdma_cm.h"
#include "broker/host/route.h"

enum {
	LINK_GID_OFFSET = 4,
	ANSWERED_STATES = NUD_REACHABLE | NUD_PERMANENT,
	USABLE_STATES = ANSWERED_STATES | NUD_STALE | NUD_DELAY | NUD_PROBE,
};

/* False unless it is an IPoIB neighbour in one of `states`. */
static bool neighbour_parse(struct nlmsghdr *message, int states, struct neighbour *neighbour)
{
	const struct nl_addr *link;
	struct rtnl_neigh *entry;
	bool is_wanted;

	if (message->nlmsg_type != RTM_NEWNEIGH || rtnl_neigh_parse(message, &entry))
		return false;
	link = rtnl_neigh_get_lladdr(entry);
	neighbour->endpoint = ipoib_endpoint(rtnl_neigh_get_ifindex(entry));
	neighbour->ip = netlink_ip(rtnl_neigh_get_dst(entry));
	is_wanted = neighbour->endpoint && neighbour->ip.type && link &&
		    nl_addr_get_len(link) == INFINIBAND_ALEN &&
		    (rtnl_neigh_get_state(entry) & states);
	if (is_wanted)
		memcpy(&neighbour->gid,
		       (const char *)nl_addr_get_binary_addr(link) + LINK_GID_OFFSET,
		       sizeof(neighbour->gid));
	rtnl_neigh_put(entry);
	return is_wanted;
}

bool neighbour_has_answered(struct nlmsghdr *message, struct neighbour *neighbour)
{
	return neighbour_parse(message, ANSWERED_STATES, neighbour);
}

/* The endpoint's address from which `ip` is reached without a gateway, or NULL. */
static const struct address *source_for(const struct endpoint *endpoint, const struct acm_key *ip)
{
	const struct route *route = route_find(ip);
	const struct address *own;
	int tried = 0;

	if (route && route->exists && !route->has_gateway) {
		const struct acm_key source = route_source(route);

		own = host_find_address_on(&source, route->interface_index);
		if (own && own->endpoint == endpoint &&
		    own->interface_index == route->interface_index)
			return own;
	}
	/* A second rail is used by binding to its address. Addresses come in order of interface. */
	STAILQ_FOREACH(own, &endpoint->addresses, sibling)
	{
		if (!own->interface_index || own->interface_index == tried ||
		    own->key.type != ip->type)
			continue;
		if (route_is_direct(own, ip))
			return own;
		tried = own->interface_index;
	}
	return NULL;
}

bool neighbour_recall(const struct endpoint *endpoint, const struct acm_key *ip, union ibv_gid *gid)
{
	const struct address *own = source_for(endpoint, ip);
	struct ndmsg header = {.ndm_family = ip_family(ip)};
	AUTO_FREE struct nlmsghdr *reply = NULL;
	struct neighbour neighbour;
	struct nl_msg *request;

	if (!own)
		return false;
	header.ndm_ifindex = own->interface_index;
	request = must(nlmsg_alloc_simple(RTM_GETNEIGH, NLM_F_REQUEST));
	nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO);
	nla_put(request, NDA_DST, (int)key_length(ip->type, ip->bytes), ip->bytes);
	reply = netlink_ask(request);
	if (!reply || !neighbour_parse(reply, USABLE_STATES, &neighbour))
		return false;
	*gid = neighbour.gid;
	return true;
}

bool neighbour_solicit(const struct endpoint *endpoint, const struct acm_key *ip)
{
	/* An entry can stay for 45 s, and the kernel's table holds 1,024. This leaves it a quarter.
	 */
	static const struct rate rate = {.count = 8, .period_ms = 1000, .burst = 400};
	static struct rate_limit limit;
	const struct address *own = source_for(endpoint, ip);

	return own && rate_limit_allows(&limit, rate, turn_ms(&loop)) && rdma_cm_solicit(own, ip);
}
