/*
 * The kernel believes a neighbour for half a minute, by when its address may have moved. So only
 * one that has just answered is passed on, and any other is probed first.
 */
#include "broker/host/neighbour.h"

#include <linux/if_infiniband.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#include <util/key.h>

#include "broker/broker.h"
#include "broker/host/addresses.h"
#include "broker/host/netlink.h"
#include "broker/host/route.h"
#include "broker/privileged.h"

enum {
	FRESH_TICKS = 30, /* hundredths of a second */
	LINK_GID_OFFSET = 4,
	ATTRIBUTE_FLAGS_EXT = 15, /* NDA_FLAGS_EXT, since Linux 5.16 */
	/*
	 * An entry that has answered cannot be reclaimed for up to 45 s, and the kernel's table
	 * holds 1,024 by default. So at most this many are there on our account: the oldest makes
	 * way.
	 */
	MAX_HELD = 128,
	HELD_FOR_MS = 60000,
	HELD_AT_LEAST_MS = 250, /* to let it answer; this also bounds the rate of ARP requests */
};

struct neighbour {
	int interface_index;
	struct acm_key ip;
	union ibv_gid gid;
	uint16_t state;	 /* NUD_* */
	bool is_pinned;	 /* by the administrator or another daemon, so not ours to change */
	bool is_trusted; /* `gid` may be passed on */
};

static struct held {
	struct acm_key ip;
	int interface_index;
	uint64_t since_ms;
} held[MAX_HELD];

static void (*on_confirmed)(const struct endpoint *endpoint, const struct acm_key *ip,
			    const union ibv_gid *gid);

static bool neighbour_parse(struct nlmsghdr *message, struct neighbour *neighbour)
{
	const struct ndmsg *header = nlmsg_data(message);
	struct nlattr *found[ATTRIBUTE_FLAGS_EXT + 1];
	struct nda_cacheinfo ages = {.ndm_confirmed = UINT32_MAX};
	bool is_ipv4;

	if (message->nlmsg_type != RTM_NEWNEIGH ||
	    nlmsg_parse(message, sizeof(*header), found, ATTRIBUTE_FLAGS_EXT, NULL) ||
	    !found[NDA_DST])
		return false;
	is_ipv4 = header->ndm_family == AF_INET;
	if ((size_t)nla_len(found[NDA_DST]) !=
	    (is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr)))
		return false;
	*neighbour = (struct neighbour){
		.interface_index = header->ndm_ifindex,
		.ip = key_make(is_ipv4 ? ACM_EP_INFO_ADDRESS_IP : ACM_EP_INFO_ADDRESS_IP6,
			       nla_data(found[NDA_DST])),
		.state = header->ndm_state,
		.is_pinned = (header->ndm_state & (NUD_PERMANENT | NUD_NOARP)) ||
			     (header->ndm_flags & NTF_EXT_LEARNED) || found[ATTRIBUTE_FLAGS_EXT],
	};
	if (!found[NDA_LLADDR] || nla_len(found[NDA_LLADDR]) != INFINIBAND_ALEN)
		return true;
	memcpy(&neighbour->gid, (const char *)nla_data(found[NDA_LLADDR]) + LINK_GID_OFFSET,
	       sizeof(neighbour->gid));
	if (found[NDA_CACHEINFO])
		nla_memcpy(&ages, found[NDA_CACHEINFO], sizeof(ages));
	neighbour->is_trusted =
		(header->ndm_state & NUD_PERMANENT) ||
		((header->ndm_state & NUD_REACHABLE) && ages.ndm_confirmed <= FRESH_TICKS);
	return true;
}

static void neighbour_pass_on(const struct neighbour *neighbour)
{
	const struct endpoint *endpoint = ipoib_endpoint(neighbour->interface_index);

	if (endpoint)
		on_confirmed(endpoint, &neighbour->ip, &neighbour->gid);
}

static void neighbour_changed(struct nlmsghdr *message)
{
	struct neighbour neighbour;

	if (neighbour_parse(message, &neighbour) && neighbour.is_trusted)
		neighbour_pass_on(&neighbour);
}

/* An address that the kernel has no entry for comes back with the state NUD_NONE. */
static int neighbour_read(int interface_index, const struct acm_key *ip,
			  struct neighbour *neighbour)
{
	struct ndmsg header = {.ndm_family = ip_family(ip), .ndm_ifindex = interface_index};
	struct nl_msg *request = must(nlmsg_alloc_simple(RTM_GETNEIGH, NLM_F_REQUEST));
	union netlink_reply reply;
	int error;

	*neighbour = (struct neighbour){.interface_index = interface_index, .ip = *ip};
	nlmsg_append(request, &header, sizeof(header), NLMSG_ALIGNTO);
	nla_put(request, NDA_DST, (int)key_length(ip->type, ip->bytes), ip->bytes);
	error = netlink_ask(request, &reply);
	if (!error)
		neighbour_parse(&reply.header, neighbour);
	return error;
}

/* The endpoint's interface on whose link `ip` is, by the routing table, or 0. */
static int link_of(const struct endpoint *endpoint, const struct acm_key *ip)
{
	const struct route *route = route_find(ip);
	int tried = 0;

	if (route && route->exists && !route->has_gateway &&
	    ipoib_endpoint(route->interface_index) == endpoint)
		return route->interface_index;
	/* A second rail is used by binding to its address. Addresses come interface by interface.
	 */
	for (const struct address *own = STAILQ_FIRST(&endpoint->addresses); own;
	     own = STAILQ_NEXT(own, sibling)) {
		if (!own->interface_index || own->interface_index == tried ||
		    own->key.type != ip->type)
			continue;
		if (route_is_direct(own, ip))
			return own->interface_index;
		tried = own->interface_index;
	}
	return 0;
}

/* False if no place can be had just now. */
static bool hold_place(const struct neighbour *neighbour)
{
	static size_t next;
	struct held *oldest = &held[next];
	const uint64_t now = now_ms();

	ARRAY_FOREACH(place, held, MAX_HELD)
		if (place->interface_index == neighbour->interface_index &&
		    key_equal(&place->ip, &neighbour->ip)) {
			place->since_ms = MAX(place->since_ms, now - HELD_AT_LEAST_MS);
			return true;
		}
	if (oldest->interface_index && now - oldest->since_ms < HELD_AT_LEAST_MS)
		return false;
	if (oldest->interface_index && now - oldest->since_ms < HELD_FOR_MS) {
		struct neighbour old;

		if (!neighbour_read(oldest->interface_index, &oldest->ip, &old) && !old.is_pinned)
			privileged_change_neighbour(old.interface_index, &old.ip, NEIGHBOUR_DELETE);
	}
	*oldest = (struct held){neighbour->ip, neighbour->interface_index, now};
	next = (next + 1) % MAX_HELD;
	return true;
}

void neighbour_find(const struct endpoint *endpoint, const struct acm_key *ip, bool rediscover)
{
	static const union ibv_gid nobody;
	const int interface_index = link_of(endpoint, ip);
	struct neighbour neighbour;

	if (!interface_index || neighbour_read(interface_index, ip, &neighbour)) {
		on_confirmed(endpoint, ip, &nobody);
		return;
	}
	if (neighbour.is_trusted)
		neighbour_pass_on(&neighbour);
	if (neighbour.is_trusted || neighbour.is_pinned)
		return;
	/* One in any other state is already being kept, for us or for someone else. */
	if ((!neighbour.state || (neighbour.state & (NUD_STALE | NUD_FAILED))) &&
	    !hold_place(&neighbour)) {
		on_confirmed(endpoint, ip, &nobody);
		return;
	}
	if (neighbour.state & (NUD_REACHABLE | NUD_STALE | NUD_DELAY)) {
		privileged_change_neighbour(interface_index, ip, NEIGHBOUR_PROBE);
		return;
	}
	/* The kernel would go on asking the port that it remembers for three seconds. */
	if ((neighbour.state & NUD_PROBE) && rediscover)
		privileged_change_neighbour(interface_index, ip, NEIGHBOUR_DELETE);
	privileged_change_neighbour(interface_index, ip, NEIGHBOUR_RESOLVE);
}

bool neighbour_recall(const struct endpoint *endpoint, const struct acm_key *ip, union ibv_gid *gid)
{
	const int interface_index = link_of(endpoint, ip);
	struct neighbour neighbour;

	if (!interface_index || neighbour_read(interface_index, ip, &neighbour))
		return false;
	*gid = neighbour.gid;
	return !is_zero(gid, sizeof(*gid));
}

int neighbours_watch(void (*confirmed)(const struct endpoint *endpoint, const struct acm_key *ip,
				       const union ibv_gid *gid))
{
	static struct netlink_listener listener = {.received = neighbour_changed};

	on_confirmed = confirmed;
	return netlink_listen(&listener, netlink_open(NETLINK_ROUTE, RTMGRP_NEIGH));
}
