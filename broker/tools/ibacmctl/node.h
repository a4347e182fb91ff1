/* This node's InfiniBand ports and IPoIB interfaces, from the kernel and not from the daemon. */
#ifndef BROKER_TOOLS_IBACMCTL_NODE_H
#define BROKER_TOOLS_IBACMCTL_NODE_H

#include "broker/tools/ibacmctl/value.h"

struct node_port {
	char device[IPC_NAME_SIZE];
	uint8_t number;
	uint8_t state; /* enum ibv_port_state */
	double rate_gbps;
	__be64 guid;
};

struct node_link {
	char name[IF_NAMESIZE];
	unsigned index;
	uint16_t pkey;
	bool is_up, has_carrier;
	const struct node_port *port; /* NULL if it is not in this namespace */
};

struct node_address {
	const struct node_link *link;
	struct acm_key ip, mask;
};

struct node {
	struct node_port *ports;
	struct node_link *links;
	struct node_address *addresses;
	size_t port_count, link_count, address_count;
};

struct node node_read(void);
void node_free(struct node *node);
#define AUTO_NODE __attribute__((cleanup(node_free)))

/* A file of the adapter in sysfs, such as "fw_ver". Empty if there is none. */
struct text node_device_text(const char *device, const char *file);
/* Whatever the membership bit. Each entry that is read can cost a firmware command. */
bool node_port_has_pkey(const struct node_port *port, uint16_t pkey);
/* The value in force of net.ipv4.conf.LINK.NAME, for a setting where the larger one wins. */
long node_link_setting(const struct node_link *link, const char *name);

static inline bool node_link_lacks_pkey(const struct node_link *link)
{
	return link->is_up && !link->has_carrier && link->port &&
	       link->port->state == IBV_PORT_ACTIVE && !node_port_has_pkey(link->port, link->pkey);
}

static inline bool node_subnet_has(const struct node_address *address, const struct acm_key *ip)
{
	for (size_t i = 0; i < sizeof(struct in6_addr); i++)
		if ((address->ip.bytes[i] ^ ip->bytes[i]) & address->mask.bytes[i])
			return false;
	return address->ip.type == ip->type;
}

#endif
