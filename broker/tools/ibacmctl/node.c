#include "broker/tools/ibacmctl/node.h"

#include <glob.h>
#include <ifaddrs.h>
#include <linux/if.h>
#include <linux/if_infiniband.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>

#include "broker/tools/ibacmctl/network.h"
#include "broker/tools/ibacmctl/report.h"
#include "broker/tools/memory.h"

#define DEVICES "/sys/class/infiniband/"

/* Offsets in an IPoIB interface's own address, and in its broadcast address. */
enum {
	LINK_GUID_OFFSET = 12,
	BROADCAST_PKEY_OFFSET = 8
};

/* The first line of a file, or nothing. */
static struct text line_of(struct text path)
{
	FILE *file = fopen(path.text, "re");
	struct text line;

	if (!file || !fgets(line.text, sizeof(line.text), file))
		line.text[0] = '\0';
	if (file)
		fclose(file);
	line.text[strcspn(line.text, "\n")] = '\0';
	return line;
}

struct text node_device_text(const char *device, const char *file)
{
	return line_of(text_of(DEVICES "%s/%s", device, file));
}

static struct text port_text(const struct node_port *port, const char *file)
{
	return node_device_text(port->device, text_of("ports/%u/%s", port->number, file).text);
}

bool node_port_has_pkey(const struct node_port *port, uint16_t pkey)
{
	for (unsigned index = 0;; index++) {
		const struct text entry = port_text(port, text_of("pkeys/%u", index).text);

		if (!*entry.text || same_partition(pkey, (uint16_t)strtoul(entry.text, NULL, 16)))
			return *entry.text;
	}
}

long node_link_setting(const struct node_link *link, const char *name)
{
	const struct text all = line_of(text_of("/proc/sys/net/ipv4/conf/all/%s", name));
	const struct text own = line_of(text_of("/proc/sys/net/ipv4/conf/%s/%s", link->name, name));

	return MAX(strtol(all.text, NULL, 10), strtol(own.text, NULL, 10));
}

/* `name` is DEVICE/ports/NUMBER. */
static void add_port(struct node *node, const char *name)
{
	struct node_port port = {.number = (uint8_t)strtoul(strrchr(name, '/') + 1, NULL, 10)};
	union ibv_gid gid = {0};

	COPY_TEXT(port.device, text_of("%.*s", (int)strcspn(name, "/"), name).text);
	if (strcmp(port_text(&port, "link_layer").text, "InfiniBand") != 0)
		return;
	port.state = (uint8_t)strtoul(port_text(&port, "state").text, NULL, 10);
	port.rate_gbps = strtod(port_text(&port, "rate").text, NULL);
	inet_pton(AF_INET6, port_text(&port, "gids/0").text, &gid);
	port.guid = gid.global.interface_id;
	ARRAY_APPEND(node->ports, node->port_count, port);
}

/* glibc makes room for all 20 bytes, past the end of sll_addr. */
static const char *link_bytes(const struct sockaddr *address)
{
	return (const char *)address + offsetof(struct sockaddr_ll, sll_addr);
}

static void add_link(struct node *node, const struct ifaddrs *entry)
{
	const struct sockaddr_ll *own = (const void *)entry->ifa_addr;
	struct node_link link = {.index = (unsigned)own->sll_ifindex,
				 .is_up = entry->ifa_flags & IFF_UP,
				 .has_carrier = entry->ifa_flags & IFF_LOWER_UP};
	__be16 pkey;

	if (own->sll_hatype != ARPHRD_INFINIBAND || own->sll_halen != INFINIBAND_ALEN ||
	    !entry->ifa_broadaddr)
		return;
	COPY_TEXT(link.name, entry->ifa_name);
	memcpy(&pkey, link_bytes(entry->ifa_broadaddr) + BROADCAST_PKEY_OFFSET, sizeof(pkey));
	link.pkey = be16toh(pkey);
	ARRAY_FOREACH(port, node->ports, node->port_count)
		if (!memcmp(&port->guid, link_bytes(entry->ifa_addr) + LINK_GUID_OFFSET,
			    sizeof(port->guid)))
			link.port = port;
	ARRAY_APPEND(node->links, node->link_count, link);
}

/* An alias is listed under its label, such as ib0:1. */
static void add_address(struct node *node, const struct ifaddrs *entry)
{
	const struct text name =
		text_of("%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);

	ARRAY_FOREACH(link, node->links, node->link_count)
		if (!strcmp(link->name, name.text))
			ARRAY_APPEND(node->addresses, node->address_count,
				     ((struct node_address){link, key_of_sockaddr(entry->ifa_addr),
							    key_of_sockaddr(entry->ifa_netmask)}));
}

struct node node_read(void)
{
	struct ifaddrs *entries = NULL;
	struct node node = {0};
	glob_t ports = {0};

	glob(DEVICES "*/ports/*", 0, NULL, &ports);
	for (size_t i = 0; i < ports.gl_pathc; i++)
		add_port(&node, ports.gl_pathv[i] + strlen(DEVICES));
	globfree(&ports);
	if (getifaddrs(&entries))
		return node;
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
		if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_PACKET)
			add_link(&node, entry);
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
		if (entry->ifa_addr && entry->ifa_netmask)
			add_address(&node, entry);
	freeifaddrs(entries);
	return node;
}

void node_free(struct node *node)
{
	free(node->ports);
	free(node->links);
	free(node->addresses);
}
