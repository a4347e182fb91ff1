/* Addresses from IPoIB interfaces. Events only prompt a fresh dump, so a lost one costs nothing. */
#include <linux/if_infiniband.h>
#include <net/if_arp.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/host/addresses.h"
#include "broker/host/netlink.h"
#include "broker/host/route.h"

/* Offsets in a link address, and in a broadcast address. */
enum {
	LINK_GUID_OFFSET = 12,
	BROADCAST_PKEY_OFFSET = 8
};

enum {
	GROUP_NEXTHOP = 32 /* RTNLGRP_NEXTHOP, since Linux 5.3 */
};

/* The last dumps that succeeded. */
static struct nl_cache *links, *ips;

static struct endpoint *link_endpoint(struct rtnl_link *link)
{
	const struct nl_addr *own = rtnl_link_get_addr(link), *all = rtnl_link_get_broadcast(link);
	__be64 guid;
	__be16 pkey;

	if (rtnl_link_get_arptype(link) != ARPHRD_INFINIBAND || !own || !all ||
	    nl_addr_get_len(own) != INFINIBAND_ALEN || nl_addr_get_len(all) != INFINIBAND_ALEN)
		return NULL;
	/* Only the GUID half of the GID, as the interface may lag behind a new subnet prefix. */
	memcpy(&guid, (const char *)nl_addr_get_binary_addr(own) + LINK_GUID_OFFSET, sizeof(guid));
	memcpy(&pkey, (const char *)nl_addr_get_binary_addr(all) + BROADCAST_PKEY_OFFSET,
	       sizeof(pkey));
	for (const struct port *port = NULL; (port = host_next_port(port));)
		for (size_t i = 0; port_is_usable(port) && i < port->gid_count; i++)
			if (port->gids[i].global.interface_id == guid)
				return port_find_endpoint(port, be16toh(pkey));
	return NULL;
}

/* The cache keeps the link alive. */
static struct rtnl_link *find_link(int index)
{
	struct rtnl_link *link = links ? rtnl_link_get(links, index) : NULL;

	rtnl_link_put(link);
	return link;
}

struct endpoint *ipoib_endpoint(int interface_index)
{
	struct rtnl_link *link = find_link(interface_index);

	return link ? link_endpoint(link) : NULL;
}

static void add_ip(struct nl_object *object, void *context UNUSED)
{
	struct rtnl_addr *ip = (struct rtnl_addr *)object;
	const struct acm_key key = netlink_ip(rtnl_addr_get_local(ip));
	const int index = rtnl_addr_get_ifindex(ip);
	struct rtnl_link *link = find_link(index);
	struct endpoint *endpoint = ipoib_endpoint(index);
	char text[KEY_TEXT_SIZE];
	struct address *address;

	/* An IPv4 address stays on an interface that is down, where it leads nowhere. */
	if (!endpoint || !key.type || !(rtnl_link_get_flags(link) & IFF_UP))
		return;
	/* Another host may yet turn out to have it. */
	if (rtnl_addr_get_flags(ip) & (IFA_F_TENTATIVE | IFA_F_DADFAILED))
		return;
	address = host_add_address(endpoint, &key, key_format(&key, text));
	if (!address)
		return;
	address->interface_index = index;
	COPY_TEXT(address->interface, rtnl_link_get_name(link));
	COPY_TEXT(address->label, rtnl_addr_get_label(ip) ? rtnl_addr_get_label(ip) : "");
}

static int dump(void)
{
	struct nl_sock *socket = netlink_connect();
	struct nl_cache *new_links = NULL, *new_ips = NULL;
	int error = socket ? rtnl_link_alloc_cache(socket, AF_UNSPEC, &new_links) : -NLE_BAD_SOCK;

	if (!error)
		error = rtnl_addr_alloc_cache(socket, &new_ips);
	nl_socket_free(socket);
	if (error) {
		nl_cache_free(new_links);
		return error;
	}
	nl_cache_free(links);
	nl_cache_free(ips);
	links = new_links;
	ips = new_ips;
	return 0;
}

void ipoib_add(void)
{
	const int error = dump();

	if (error)
		snprintf(host.problem, sizeof(host.problem), "cannot list the interfaces: %s",
			 nl_geterror(error));
	if (ips)
		nl_cache_foreach(ips, add_ip, NULL);
}

static bool concerns_ipoib(struct nlmsghdr *message)
{
	const uint16_t type = message->nlmsg_type;

	/* A bond changes its type with its first and last member, so known links count too. */
	if ((type == RTM_NEWLINK || type == RTM_DELLINK) &&
	    nlmsg_valid_hdr(message, sizeof(struct ifinfomsg))) {
		const struct ifinfomsg *link = nlmsg_data(message);

		return link->ifi_type == ARPHRD_INFINIBAND || ipoib_endpoint(link->ifi_index);
	}
	return (type == RTM_NEWADDR || type == RTM_DELADDR) &&
	       nlmsg_valid_hdr(message, sizeof(struct ifaddrmsg)) &&
	       ipoib_endpoint((int)((const struct ifaddrmsg *)nlmsg_data(message))->ifa_index);
}

static void network_changed(struct nlmsghdr *message)
{
	if (concerns_ipoib(message))
		host_changed(HOST_ADDRESSES);
}

static void news_ready(struct watch *watch, uint32_t events UNUSED)
{
	const int count = netlink_receive(watch->fd);

	routes_forget();
	if (!netlink_deliver(count, network_changed) || count == -ENOBUFS)
		host_changed(HOST_ADDRESSES);
}

int ipoib_watch(void)
{
	static struct watch news = {.events = EPOLLIN, .ready = news_ready};
	const uint32_t groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR |
				RTMGRP_IPV4_ROUTE | RTMGRP_IPV6_ROUTE | RTMGRP_IPV4_RULE |
				1U << (RTNLGRP_IPV6_RULE - 1) | 1U << (GROUP_NEXTHOP - 1);

	news.fd = netlink_open(NETLINK_ROUTE, groups);
	return news.fd < 0 ? news.fd : loop_add(&loop, &news);
}
