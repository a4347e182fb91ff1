/* Faults of the node itself, which are there whether or not the daemon runs. */
#include "broker/tools/ibacmctl/health.h"
#include "broker/tools/ibacmctl/network.h"
#include "broker/tools/ibacmctl/node.h"

/* Of arp_ignore. */
enum {
	ARP_ONLY_OWN_ADDRESSES = 1,
	ARP_ONLY_OWN_SUBNETS = 2
};

static bool is_active(const struct node_port *port)
{
	return port->state == IBV_PORT_ACTIVE;
}

/* A spare port that is down or slow is nobody's problem, while enough others are well. */
static void judge_ports(struct health *health, const struct node *node,
			const struct invocation *expected, bool counts_ports)
{
	const unsigned needed = MAX(expected->ports, 1);
	size_t fast = 0;

	ARRAY_FOREACH(port, node->ports, node->port_count) {
		health->ports_active += is_active(port);
		fast += is_active(port) && port->rate_gbps >= expected->rate;
	}
	if (counts_ports && health->ports_active < needed)
		health_add(health, CHECK_PORT, HEALTH_CRITICAL, "%zu of %u expected ports active",
			   health->ports_active, needed);
	ARRAY_FOREACH(port, node->ports, node->port_count)
		if (counts_ports && health->ports_active < needed && !is_active(port))
			health_add(health, CHECK_PORT, HEALTH_CRITICAL, "%s port %u is in state %s",
				   port->device, port->number, port_state_name(port->state));
		else if (fast < needed && is_active(port) && port->rate_gbps < expected->rate)
			health_add(health, CHECK_RATE, HEALTH_CRITICAL,
				   "%s port %u runs at %g Gb/s, not %u", port->device, port->number,
				   port->rate_gbps, expected->rate);
}

static void judge_partitions(struct health *health, const struct node *node,
			     const struct invocation *expected)
{
	ARRAY_FOREACH(pkey, expected->pkeys, expected->pkey_count) {
		bool is_member = false;

		ARRAY_FOREACH(port, node->ports, node->port_count)
			is_member =
				is_member || (is_active(port) && node_port_has_pkey(port, *pkey));
		if (!is_member)
			health_add(health, CHECK_PARTITION, HEALTH_CRITICAL,
				   "no active port has P_Key 0x%04x", *pkey);
	}
	ARRAY_FOREACH(link, node->links, node->link_count) {
		enum health_state state = HEALTH_WARNING;

		ARRAY_FOREACH(pkey, expected->pkeys, expected->pkey_count)
			if (same_partition(*pkey, link->pkey))
				state = HEALTH_CRITICAL;
		if (node_link_lacks_pkey(link))
			health_add(health, CHECK_PARTITION, state,
				   "%s is cut off, as %s port %u lacks P_Key 0x%04x", link->name,
				   link->port->device, link->port->number, link->pkey);
	}
}

/* With arp_filter, a link answers if the reply from `address` would be routed through it. */
static bool may_answer_arp(const struct node_link *link, const struct node_address *address)
{
	const long ignore = node_link_setting(link, "arp_ignore");
	struct ip_route route = {.is_local = true};
	struct acm_key peer = address->ip;

	if (ignore == ARP_ONLY_OWN_ADDRESSES || ignore == ARP_ONLY_OWN_SUBNETS)
		return false;
	if (!node_link_setting(link, "arp_filter"))
		return true;
	for (uint8_t step = 1; step && (route.is_local || !route.link_index); step++) {
		peer.bytes[3] = address->ip.bytes[3] ^ step;
		if (node_subnet_has(address, &peer))
			route = ip_route_find(&peer, &address->ip);
	}
	return route.link_index == link->index;
}

static bool are_rails_in_one_subnet(const struct node_address *a, const struct node_address *b)
{
	return a->ip.type == ACM_EP_INFO_ADDRESS_IP && node_subnet_has(a, &b->ip) &&
	       a->link->port != b->link->port && a->link->has_carrier && b->link->has_carrier &&
	       same_partition(a->link->pkey, b->link->pkey);
}

static void judge_arp(struct health *health, const struct node *node)
{
	ARRAY_FOREACH(address, node->addresses, node->address_count)
		ARRAY_FOREACH(other, node->addresses, node->address_count)
			if (are_rails_in_one_subnet(address, other) &&
			    may_answer_arp(other->link, address)) {
				health_add(health, CHECK_ARP, HEALTH_WARNING,
					   "%s can answer ARP for %s, which is on %s; set "
					   "net.ipv4.conf.all.arp_ignore=1",
					   other->link->name, key_text(&address->ip).text,
					   address->link->name);
				return;
			}
}

void health_judge_node(struct health *health, const struct invocation *expected, bool is_alone)
{
	AUTO_NODE struct node node = node_read();

	judge_ports(health, &node, expected, is_alone);
	judge_partitions(health, &node, expected);
	/* Every node of a cluster has the same settings, so draining one would not help. */
	if (!is_alone)
		judge_arp(health, &node);
}
