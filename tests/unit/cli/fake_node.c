#include "fake_node.h"

#include <errno.h>

#include "broker/tools/ibacmctl/report.h"
#include "broker/tools/memory.h"
#include "support.h"

#define IP(...) ((struct acm_key){ACM_EP_INFO_ADDRESS_IP, {__VA_ARGS__}})

struct fake_node fake_node = {
	.ports = {{"mlx5_0", 1, IBV_PORT_ACTIVE, 100, 0}, {"mlx5_1", 1, IBV_PORT_ACTIVE, 100, 0}},
	.links = {{"ib0", 1, 0xffff, true, true, &fake_node.ports[0]},
		  {"ib1", 2, 0xffff, true, true, &fake_node.ports[1]}},
	.rails = 2,
	.pkeys = {0xffff, 0xffff},
};

struct node node_read(void)
{
	for (uint8_t i = 0; i < 2; i++)
		if (!fake_node.addresses[i].link)
			fake_node.addresses[i] = (struct node_address){
				&fake_node.links[i], IP(10, 0, i, 2), IP(255, 255, 255, 0)};
	return (struct node){fake_node.ports, fake_node.links, fake_node.addresses,
			     fake_node.rails, fake_node.rails, fake_node.rails};
}

void node_free(struct node *node UNUSED)
{
}

struct text node_device_text(const char *device UNUSED, const char *file)
{
	return text_of("%s", file);
}

bool node_port_has_pkey(const struct node_port *port, uint16_t pkey)
{
	return same_partition(pkey, fake_node.pkeys[port - fake_node.ports]);
}

long node_link_setting(const struct node_link *link UNUSED, const char *name)
{
	return strcmp(name, "arp_ignore") ? fake_node.arp_filter : fake_node.arp_ignore;
}

struct ip_route ip_route_find(const struct acm_key *destination UNUSED,
			      const struct acm_key *source)
{
	ARRAY_FOREACH(address, fake_node.addresses, 2)
		if (fake_node.routes_by_source && key_equal(&address->ip, source))
			return (struct ip_route){.link_index = address->link->index};
	return fake_node.route;
}

struct neighbour *neighbours_read(size_t *count)
{
	struct neighbour *list = NULL;

	*count = 0;
	for (uint8_t host = 12; fake_node.neighbour_lid && host <= 99; host += 87)
		ARRAY_APPEND(list, *count,
			     ((struct neighbour){IP(10, 0, 0, host),
						 path_to(fake_node.neighbour_lid).dgid}));
	return list;
}

int rdma_cm_find_port(const struct acm_key *ip UNUSED, const struct acm_key *source UNUSED,
		      unsigned scope UNUSED, struct ibv_path_record *ends)
{
	ends->dgid = path_to(fake_node.neighbour_lid).dgid;
	return fake_node.neighbour_lid ? 0 : -ETIMEDOUT;
}

int rdma_cm_find_lid(const struct ibv_path_record *ends, __be16 *dlid)
{
	*dlid = ends->dlid;
	return 0;
}
