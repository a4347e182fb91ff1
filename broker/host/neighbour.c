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
#include "broker/privileged.h"

enum {
	FRESH_TICKS = 30, /* hundredths of a second */
	LINK_GID_OFFSET = 4,
	/* New entries must not fill the kernel's table, which holds 1,024 by default. */
	NEW_PER_SECOND = 100,
	NEW_BURST = 400,
};

struct neighbour {
	int interface_index;
	struct acm_key ip;
	union ibv_gid gid;
	uint16_t state;	 /* NUD_* */
	bool is_pinned;	 /* by the administrator or another daemon, so not ours to change */
	bool is_trusted; /* `gid` may be passed on */
};

static int request_socket = -1;
static void (*on_confirmed)(const struct endpoint *endpoint, const struct acm_key *ip,
			    const union ibv_gid *gid);

static bool neighbour_parse(struct nlmsghdr *message, struct neighbour *neighbour)
{
	const struct ndmsg *header = nlmsg_data(message);
	struct nlattr *found[NDA_MAX + 1];
	struct nda_cacheinfo ages = {.ndm_confirmed = UINT32_MAX};
	bool is_ipv4;

	if (message->nlmsg_type != RTM_NEWNEIGH ||
	    nlmsg_parse(message, sizeof(*header), found, NDA_MAX, NULL) || !found[NDA_DST])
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
			     (header->ndm_flags & NTF_EXT_LEARNED) || found[NDA_FLAGS_EXT],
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

/*
 * The kernel has replied by the time that the request returns. Only a look-up has a reply that
 * matters, and it replaces `*neighbour`.
 */
static int neighbour_request(struct neighbour *neighbour, uint16_t type, uint16_t flags,
			     struct ndmsg header)
{
	const size_t length = key_length(neighbour->ip.type, neighbour->ip.bytes);
	union {
		struct nlmsghdr header;
		char bytes[1024];
	} reply;
	struct {
		struct nlmsghdr header;
		struct ndmsg neighbour;
		struct nlattr destination;
		uint8_t ip[sizeof(struct in6_addr)];
	} request = {
		.header = {.nlmsg_len = (uint32_t)(sizeof(request) - sizeof(request.ip) + length),
			   .nlmsg_type = type,
			   .nlmsg_flags = NLM_F_REQUEST | flags},
		.neighbour = header,
		.destination = {(uint16_t)(sizeof(struct nlattr) + length), NDA_DST},
	};
	ssize_t size;

	request.neighbour.ndm_family = length == sizeof(struct in_addr) ? AF_INET : AF_INET6;
	request.neighbour.ndm_ifindex = neighbour->interface_index;
	memcpy(request.ip, neighbour->ip.bytes, length);
	if (send(request_socket, &request, request.header.nlmsg_len, 0) < 0)
		return -errno;
	size = netlink_receive(request_socket, &reply, sizeof(reply));
	if (size <= 0 || !nlmsg_ok(&reply.header, (int)size))
		return -EAGAIN;
	if (reply.header.nlmsg_type == NLMSG_ERROR)
		return ((const struct nlmsgerr *)nlmsg_data(&reply.header))->error;
	return neighbour_parse(&reply.header, neighbour) ? 0 : -EBADMSG;
}

static bool is_on_link(const struct address *own, const struct acm_key *ip)
{
	const size_t whole = own->prefix_length / 8, bits = own->prefix_length % 8;

	return own->interface_index && own->key.type == ip->type &&
	       !memcmp(own->key.bytes, ip->bytes, whole) &&
	       !((own->key.bytes[whole] ^ ip->bytes[whole]) >> (8 - bits));
}

void neighbour_find(const struct endpoint *endpoint, const struct acm_key *ip, bool rediscover)
{
	static struct rate_limit new_entries;
	const struct address *own = STAILQ_FIRST(&endpoint->addresses);
	struct neighbour neighbour = {.ip = *ip};
	int error;

	while (own && !is_on_link(own, ip))
		own = STAILQ_NEXT(own, sibling);
	if (!own)
		return;
	neighbour.interface_index = own->interface_index;
	error = neighbour_request(&neighbour, RTM_GETNEIGH, 0, (struct ndmsg){0});
	if (error && (error != -ENOENT ||
		      !rate_limit_allows(&new_entries,
					 (struct rate){NEW_PER_SECOND, 1000, NEW_BURST}, now_ms())))
		return;
	if (neighbour.is_trusted)
		neighbour_pass_on(&neighbour);
	if (neighbour.is_trusted || neighbour.is_pinned)
		return;
	if (neighbour.state & (NUD_REACHABLE | NUD_STALE | NUD_DELAY)) {
		privileged_change_neighbour(neighbour.interface_index, ip, NEIGHBOUR_PROBE);
		return;
	}
	/* The kernel would go on asking the port that it remembers for three seconds. */
	if ((neighbour.state & NUD_PROBE) && rediscover)
		privileged_change_neighbour(neighbour.interface_index, ip, NEIGHBOUR_DELETE);
	privileged_change_neighbour(neighbour.interface_index, ip, NEIGHBOUR_RESOLVE);
}

int neighbours_watch(void (*confirmed)(const struct endpoint *endpoint, const struct acm_key *ip,
				       const union ibv_gid *gid))
{
	static struct netlink_listener listener = {.received = neighbour_changed};

	on_confirmed = confirmed;
	request_socket = netlink_open(NETLINK_ROUTE, 0);
	if (request_socket < 0)
		return request_socket;
	return netlink_listen(&listener, netlink_open(NETLINK_ROUTE, RTMGRP_NEIGH));
}
