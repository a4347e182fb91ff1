/* What the kernel's routing and neighbour tables say of an IP address. */
#ifndef BROKER_TOOLS_IBACMCTL_NETWORK_H
#define BROKER_TOOLS_IBACMCTL_NETWORK_H

#include <util/key.h>

struct ip_route {
	unsigned link_index; /* 0 if there is no route */
	bool is_local, has_gateway;
};

/* `source` has type 0 for a socket that is not bound. */
struct ip_route ip_route_find(const struct acm_key *destination, const struct acm_key *source);

struct neighbour {
	struct acm_key ip;
	union ibv_gid gid;
};

/* The IPoIB entries, however old, in an array that ARRAY_APPEND may extend and the caller frees. */
struct neighbour *neighbours_read(size_t *count);

static inline struct acm_key key_of_sockaddr(const struct sockaddr *address)
{
	const struct sockaddr_in *v4 = (const void *)address;
	const struct sockaddr_in6 *v6 = (const void *)address;

	return address->sa_family == AF_INET ? key_make(ACM_EP_INFO_ADDRESS_IP, &v4->sin_addr)
					     : key_make(ACM_EP_INFO_ADDRESS_IP6, &v6->sin6_addr);
}

/* `scope` is the interface of a link-local address. */
static inline struct sockaddr_storage sockaddr_of_key(const struct acm_key *ip, unsigned scope)
{
	struct sockaddr_in v4 = {.sin_family = AF_INET};
	struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_scope_id = scope};
	struct sockaddr_storage address = {0};

	memcpy(&v4.sin_addr, ip->bytes, sizeof(v4.sin_addr));
	memcpy(&v6.sin6_addr, ip->bytes, sizeof(v6.sin6_addr));
	if (ip->type == ACM_EP_INFO_ADDRESS_IP)
		memcpy(&address, &v4, sizeof(v4));
	else if (ip->type == ACM_EP_INFO_ADDRESS_IP6)
		memcpy(&address, &v6, sizeof(v6));
	return address;
}

#endif
