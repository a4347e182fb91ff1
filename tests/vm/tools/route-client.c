/*
 * A long-lived librdmacm program. It answers each line of its input with one line.
 *
 *   info IP        rdma_getaddrinfo(), whose route only the daemon can supply
 *   cm IP          rdma_resolve_route(), which asks the kernel where it sees no daemon's socket
 *   sl IP          the same, but prints the path's SL
 *   tos N          sets the type of service for both; the kernel passes it on as the QoS class
 *   patience MS    sets how long the kernel waits for the daemon before it asks the SA
 */
#include <endian.h>
#include <errno.h>
#include <stdio.h>

#include <infiniband/sa.h>
#include <linux/netlink.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_netlink.h>

#include <util/base.h>

enum {
	CM_TIMEOUT_MS = 10000
};

static uint8_t type_of_service;

static int look_up(const char *address, int flags, struct rdma_addrinfo **info)
{
	const struct rdma_addrinfo hints = {
		.ai_flags = flags, .ai_port_space = RDMA_PS_UDP, .ai_qp_type = IBV_QPT_UD};

	return rdma_getaddrinfo(address, "7174", &hints, info);
}

static int print_info(const char *address)
{
	const struct ibv_path_data *route;
	struct rdma_addrinfo *info;

	if (look_up(address, 0, &info))
		return -1;
	route = info->ai_route;
	if (info->ai_route_len)
		printf("slid=%u dlid=%u\n", be16toh(route->path.slid), be16toh(route->path.dlid));
	else
		printf("no route\n");
	rdma_freeaddrinfo(info);
	return 0;
}

static int print_cm_route(const char *address, bool only_sl)
{
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	int failed;

	if (look_up(address, RAI_NOROUTE, &info))
		return -1;
	failed = rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP);
	if (!failed) {
		failed = rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type_of_service,
					 sizeof(type_of_service)) ||
			 rdma_resolve_addr(id, NULL, info->ai_dst_addr, CM_TIMEOUT_MS) ||
			 rdma_resolve_route(id, CM_TIMEOUT_MS);
		if (!failed && only_sl)
			printf("sl=%u\n", id->route.path_rec->sl);
		else if (!failed)
			printf("slid=%u dlid=%u\n", be16toh(id->route.path_rec->slid),
			       be16toh(id->route.path_rec->dlid));
		rdma_destroy_id(id);
	}
	rdma_freeaddrinfo(info);
	return failed;
}

static int set_type_of_service(const char *number)
{
	type_of_service = strtoul(number, NULL, 10);
	printf("set\n");
	return 0;
}

static int set_patience(const char *milliseconds)
{
	AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	const struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		uint32_t value;
	} message = {
		{.nlmsg_len = sizeof(message),
		 .nlmsg_flags = NLM_F_REQUEST,
		 .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_SET_TIMEOUT)},
		{.nla_len = NLA_HDRLEN + sizeof(uint32_t), .nla_type = LS_NLA_TYPE_TIMEOUT},
		strtoul(milliseconds, NULL, 10),
	};

	if (send(kernel, &message, sizeof(message), 0) < 0)
		return -1;
	printf("set\n");
	return 0;
}

int main(void)
{
	char verb[16], word[64];

	setlinebuf(stdout);
	while (scanf("%15s %63s", verb, word) == 2) {
		int failed = -1;

		errno = EINVAL;
		if (!strcmp(verb, "info"))
			failed = print_info(word);
		else if (!strcmp(verb, "cm") || !strcmp(verb, "sl"))
			failed = print_cm_route(word, !strcmp(verb, "sl"));
		else if (!strcmp(verb, "tos"))
			failed = set_type_of_service(word);
		else if (!strcmp(verb, "patience"))
			failed = set_patience(word);
		if (failed)
			printf("error: %m\n");
	}
	return 0;
}
