#include "broker/tools/ibacmctl/network.h"

#include <linux/if_infiniband.h>
#include <netlink/msg.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>

#include "broker/tools/memory.h"

static int route_received(struct nl_msg *message, void *context)
{
	struct nlmsghdr *header = nlmsg_hdr(message);
	const struct rtmsg *found = nlmsg_data(header);
	struct nlattr *link = nlmsg_find_attr(header, sizeof(*found), RTA_OIF);

	*(struct ip_route *)context = (struct ip_route){
		.link_index = link ? nla_get_u32(link) : 0,
		.is_local = found->rtm_type == RTN_LOCAL,
		.has_gateway = nlmsg_find_attr(header, sizeof(*found), RTA_GATEWAY),
	};
	return NL_STOP;
}

struct ip_route ip_route_find(const struct acm_key *destination, const struct acm_key *source)
{
	const int size = (int)key_length(destination->type, destination->bytes);
	struct rtmsg wanted = {.rtm_family = (uint8_t)sockaddr_of_key(destination, 0).ss_family};
	struct nl_msg *request = or_exit(nlmsg_alloc_simple(RTM_GETROUTE, 0));
	struct nl_sock *socket = or_exit(nl_socket_alloc());
	struct ip_route route = {0};

	nlmsg_append(request, &wanted, sizeof(wanted), NLMSG_ALIGNTO);
	nla_put(request, RTA_DST, size, destination->bytes);
	if (source->type == destination->type)
		nla_put(request, RTA_SRC, size, source->bytes);
	nl_socket_modify_cb(socket, NL_CB_VALID, NL_CB_CUSTOM, route_received, &route);
	if (!nl_connect(socket, NETLINK_ROUTE) && nl_send_auto(socket, request) > 0)
		nl_recvmsgs_default(socket);
	nlmsg_free(request);
	nl_socket_free(socket);
	return route;
}

struct neighbour *neighbours_read(size_t *count)
{
	struct nl_sock *socket = or_exit(nl_socket_alloc());
	struct neighbour *list = NULL;
	struct nl_cache *table = NULL;

	*count = 0;
	if (!nl_connect(socket, NETLINK_ROUTE))
		rtnl_neigh_alloc_cache(socket, &table);
	for (struct nl_object *each = table ? nl_cache_get_first(table) : NULL; each;
	     each = nl_cache_get_next(each)) {
		const struct nl_addr *link = rtnl_neigh_get_lladdr((struct rtnl_neigh *)each);
		const struct nl_addr *ip = rtnl_neigh_get_dst((struct rtnl_neigh *)each);
		struct neighbour entry;

		if (!link || !ip || nl_addr_get_len(link) != INFINIBAND_ALEN)
			continue;
		entry.ip = key_make(nl_addr_get_family(ip) == AF_INET ? ACM_EP_INFO_ADDRESS_IP
								      : ACM_EP_INFO_ADDRESS_IP6,
				    nl_addr_get_binary_addr(ip));
		/* The address of an IPoIB interface is its queue pair's number, then its GID. */
		memcpy(&entry.gid, (const char *)nl_addr_get_binary_addr(link) + sizeof(__be32),
		       sizeof(entry.gid));
		ARRAY_APPEND(list, *count, entry);
	}
	nl_cache_free(table);
	nl_socket_free(socket);
	return list;
}
