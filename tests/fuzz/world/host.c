/* Stands in for the adapter, and for the kernel's sockets, interfaces and clock. */
#include <errno.h>
#include <fcntl.h>
#include <net/if_arp.h>
#include <netlink/msg.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <sys/timerfd.h>

#include <util/key.h>

#include "broker/host/adapter.h"
#include "broker/host/route.h"
#include "world.h"

int world_netlink[WORLD_NETLINK_COUNT];
uint64_t world_clock_ms = 1000;

bool adapter_is_current(UNUSED struct adapter *adapter)
{
	return true;
}

void adapters_read(void)
{
	static struct port ports[WORLD_PORTS];
	static struct adapter adapter = {.serial = 1,
					 .name = "hca",
					 .node = "/dev/null",
					 .ports = ports,
					 .port_count = WORLD_PORTS};
	static const uint16_t pkeys[] = {0xffff, 0x8001};

	if (TAILQ_EMPTY(&host.adapters))
		TAILQ_INSERT_TAIL(&host.adapters, &adapter, link);
	for (int number = 1; number <= WORLD_PORTS; number++) {
		struct port *port = &ports[number - 1];

		port->adapter = &adapter;
		port->lid = port->number = number;
		port->state = IBV_PORT_ACTIVE;
		port->is_infiniband = true;
		port->gids[0] = (union ibv_gid){.raw = {0xfe, 0x80, [7] = number, [15] = number}};
		port->gid_count = 1;
		port_set_pkeys(port, pkeys, ARRAY_SIZE(pkeys));
	}
}

bool __wrap_rdma_cm_solicit(const struct address *own, const struct acm_key *ip)
{
	REQUIRE(own->interface_index >= 1 && own->interface_index <= WORLD_PORTS && key_is_ip(ip));
	return true;
}

void adapters_take_events(void)
{
}

static int last_protocol, last_far_end = -1;

int __wrap_socket(int domain, UNUSED int type, int protocol)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	if (domain != AF_NETLINK)
		close_fd(&ends[1]);
	last_protocol = protocol;
	last_far_end = ends[1];
	return ends[0];
}

int __wrap_bind(UNUSED int fd, const struct sockaddr_nl *address, UNUSED socklen_t size)
{
	const enum world_netlink which = last_protocol == NETLINK_RDMA	      ? WORLD_RDMA
					 : address->nl_groups == RTMGRP_NEIGH ? WORLD_NEIGHBOURS
									      : WORLD_LINKS;

	world_netlink[which] = last_far_end;
	return 0;
}

/* Every IPv4 destination is routed from port 1. */
const struct route *__wrap_route_find(const struct acm_key *destination)
{
	static const struct route direct = {.source.s6_addr = {192, 0, 2, 1},
					    .interface_index = 1,
					    .type = ACM_EP_INFO_ADDRESS_IP,
					    .exists = true};

	return destination->type == ACM_EP_INFO_ADDRESS_IP ? &direct : NULL;
}

struct nl_sock *__wrap_netlink_connect(void)
{
	return nl_socket_alloc();
}

struct nlmsghdr *__wrap_netlink_ask(struct nl_msg *request)
{
	nlmsg_free(request);
	return NULL;
}

static void cache_add(struct nl_cache *cache, void *object, struct nl_addr *address)
{
	REQUIRE(!nl_cache_add(cache, object));
	nl_object_put(object);
	nl_addr_put(address);
}

int __wrap_rtnl_link_alloc_cache(UNUSED struct nl_sock *socket, UNUSED int family,
				 struct nl_cache **cache)
{
	REQUIRE(!nl_cache_alloc_name("route/link", cache));
	for (int number = 1; number <= WORLD_PORTS; number++) {
		/* Read as a broadcast address it has our pkey, and as a link address our GUID. */
		const uint8_t bytes[20] = {[8] = 0xff, [9] = 0xff, [19] = number};
		struct nl_addr *address = nl_addr_build(AF_LLC, bytes, sizeof(bytes));
		struct rtnl_link *link = rtnl_link_alloc();

		rtnl_link_set_ifindex(link, number);
		rtnl_link_set_name(link, "ib");
		rtnl_link_set_flags(link, IFF_UP);
		rtnl_link_set_arptype(link, ARPHRD_INFINIBAND);
		rtnl_link_set_addr(link, address);
		rtnl_link_set_broadcast(link, address);
		cache_add(*cache, link, address);
	}
	return 0;
}

int __wrap_rtnl_addr_alloc_cache(UNUSED struct nl_sock *socket, struct nl_cache **cache)
{
	REQUIRE(!nl_cache_alloc_name("route/addr", cache));
	for (int number = 1; number <= WORLD_PORTS; number++) {
		struct nl_addr *address = nl_addr_build(AF_INET, (uint8_t[]){192, 0, 2, number}, 4);
		struct rtnl_addr *ip = rtnl_addr_alloc();

		rtnl_addr_set_ifindex(ip, number);
		rtnl_addr_set_local(ip, address);
		rtnl_addr_set_prefixlen(ip, 24);
		cache_add(*cache, ip, address);
	}
	return 0;
}

int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	/* libFuzzer times its run by another clock. */
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE)
		return __real_clock_gettime(clock, now);
	*now = (struct timespec){(time_t)(world_clock_ms / 1000),
				 (long)(world_clock_ms % 1000) * 1000000};
	return 0;
}

int __wrap_timerfd_settime(UNUSED int fd, UNUSED int flags, UNUSED const struct itimerspec *when,
			   UNUSED struct itimerspec *old)
{
	return 0;
}

int __real_epoll_wait(int fd, struct epoll_event *events, int room, int timeout);

int __wrap_epoll_wait(int fd, struct epoll_event *events, int room, UNUSED int timeout)
{
	return __real_epoll_wait(fd, events, room, 0);
}
