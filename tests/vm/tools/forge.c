/*
 * Sends a netlink socket what only the kernel should, to show that the daemon ignores it.
 *
 *   forge PORT-ID path DEVICE GID                 a path query from that adapter's first port
 *   forge PORT-ID address IFINDEX IP              a new address
 *   forge PORT-ID route IFINDEX IP                a new route to one host
 *   forge PORT-ID neighbour IFINDEX IP GID        a new, permanent neighbour
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>

#include <linux/if_infiniband.h>
#include <linux/rtnetlink.h>
#include <rdma/rdma_netlink.h>

#include <util/base.h>

enum {
	LINK_GID_OFFSET = 4
};

static union {
	struct nlmsghdr header;
	char bytes[512];
} message = {.header.nlmsg_len = NLMSG_HDRLEN};

static void append(const void *bytes, size_t size)
{
	memcpy(message.bytes + message.header.nlmsg_len, bytes, size);
	message.header.nlmsg_len += NLA_ALIGN(size);
}

static void append_attribute(uint16_t type, const void *bytes, size_t size)
{
	append(&(struct nlattr){NLA_HDRLEN + size, type}, NLA_HDRLEN);
	append(bytes, size);
}

static void parse(int family, const char *text, void *address)
{
	if (inet_pton(family, text, address) != 1)
		errx(2, "%s is not an address", text);
}

static void append_ip(uint16_t type, const char *text)
{
	struct in_addr ip;

	parse(AF_INET, text, &ip);
	append_attribute(type, &ip, sizeof(ip));
}

static void build_path_query(const char *device, const char *gid_text)
{
	struct rdma_ls_resolve_header header = {.port_num = 1, .path_use = LS_RESOLVE_PATH_USE_GMP};
	struct in6_addr gid;

	message.header.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE);
	message.header.nlmsg_flags = NLM_F_REQUEST;
	copy_text((char *)header.device_name, sizeof(header.device_name), device);
	parse(AF_INET6, gid_text, &gid);
	append(&header, sizeof(header));
	append_attribute(LS_NLA_TYPE_DGID, &gid, sizeof(gid));
}

static void build_address(uint32_t interface, const char *ip)
{
	const struct ifaddrmsg header = {
		.ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = interface};

	message.header.nlmsg_type = RTM_NEWADDR;
	append(&header, sizeof(header));
	append_ip(IFA_ADDRESS, ip);
	append_ip(IFA_LOCAL, ip);
}

static void build_route(uint32_t interface, const char *ip)
{
	const struct rtmsg header = {.rtm_family = AF_INET,
				     .rtm_dst_len = 32,
				     .rtm_table = RT_TABLE_MAIN,
				     .rtm_scope = RT_SCOPE_LINK,
				     .rtm_type = RTN_UNICAST};

	message.header.nlmsg_type = RTM_NEWROUTE;
	append(&header, sizeof(header));
	append_ip(RTA_DST, ip);
	append_attribute(RTA_OIF, &interface, sizeof(interface));
}

static void build_neighbour(int interface, const char *ip, const char *gid)
{
	const struct ndmsg header = {
		.ndm_family = AF_INET, .ndm_ifindex = interface, .ndm_state = NUD_PERMANENT};
	uint8_t link_address[INFINIBAND_ALEN] = {0};

	message.header.nlmsg_type = RTM_NEWNEIGH;
	parse(AF_INET6, gid, link_address + LINK_GID_OFFSET);
	append(&header, sizeof(header));
	append_ip(NDA_DST, ip);
	append_attribute(NDA_LLADDR, link_address, sizeof(link_address));
}

int main(int argc, char **argv)
{
	struct sockaddr_nl target = {.nl_family = AF_NETLINK};
	const char *kind = argc >= 5 ? argv[2] : "";
	const int protocol = strcmp(kind, "path") ? NETLINK_ROUTE : NETLINK_RDMA;

	if (!strcmp(kind, "path"))
		build_path_query(argv[3], argv[4]);
	else if (!strcmp(kind, "address"))
		build_address(strtoul(argv[3], NULL, 10), argv[4]);
	else if (!strcmp(kind, "route"))
		build_route(strtoul(argv[3], NULL, 10), argv[4]);
	else if (!strcmp(kind, "neighbour") && argc == 6)
		build_neighbour((int)strtol(argv[3], NULL, 10), argv[4], argv[5]);
	else
		errx(2, "usage: forge PORT-ID path|address|route|neighbour ARGUMENT...");
	target.nl_pid = strtoul(argv[1], NULL, 10);
	if (sendto(socket(AF_NETLINK, SOCK_RAW, protocol), &message, message.header.nlmsg_len, 0,
		   (struct sockaddr *)&target, sizeof(target)) < 0)
		err(1, "send");
	return 0;
}
