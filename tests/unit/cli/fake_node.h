/* A node with two rails, mlx5_0 with ib0 and mlx5_1 with ib1, and the kernel's answers about it. */
#ifndef TESTS_UNIT_CLI_FAKE_NODE_H
#define TESTS_UNIT_CLI_FAKE_NODE_H

#include "broker/tools/ibacmctl/node.h"
#include "broker/tools/ibacmctl/rdma_cm.h"

struct fake_node {
	struct node_port ports[2];
	struct node_link links[2];
	struct node_address addresses[2]; /* 10.0.0.2/24 and 10.0.1.2/24 */
	size_t rails;
	uint16_t pkeys[2]; /* the one that each port has */
	long arp_ignore, arp_filter;
	struct ip_route route;	/* to anywhere */
	bool routes_by_source;	/* instead, through the link that has the source */
	uint16_t neighbour_lid; /* of the port that has 10.0.0.12 and 10.0.0.99, or 0 */
};
extern struct fake_node fake_node;

#endif
