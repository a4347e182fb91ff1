#include "worker/sa/port_queries.h"

#include <errno.h>
#include <ifaddrs.h>

#include <util/key.h>

#include "worker/base/objects.h"

/* The broker reopens a port whose first GID changes. The others can change unannounced. */
static int port_get_gid(const struct port *port, int index, union ibv_gid *gid)
{
	if (!port || index < 0 || index >= port->gid_count)
		return -1;
	if (index)
		return ibv_query_gid(port->public.dev->verbs, port->public.port_num, index, gid);
	*gid = port->gid;
	return 0;
}

int acm_get_gid(struct acm_port *port, int index, union ibv_gid *gid)
{
	int result;

	worker_lock();
	result = port_get_gid(port_from_public(port), index, gid);
	worker_unlock();
	return result ? -1 : 0;
}

uint8_t acm_gid_index(struct acm_port *public, union ibv_gid *gid)
{
	const struct port *port;
	union ibv_gid each;
	uint8_t index = 0;

	worker_lock();
	port = port_from_public(public);
	while (port && index < port->gid_count &&
	       (port_get_gid(port, index, &each) || memcmp(&each, gid, sizeof(each))))
		index++;
	worker_unlock();
	return index;
}

bool acm_port_gets_reports(const struct acm_port *public)
{
	const struct port *port = port_from_public(public);

	return port && port->gets_reports;
}

int acm_find_neighbour(const struct acm_endpoint *endpoint, const struct acm_key *ip,
		       bool rediscover)
{
	if (!key_is_ip(ip))
		return -EINVAL;
	OBJECTS_FOREACH(address, address, OBJECT_ADDRESS) {
		if (address->public.endpoint != endpoint || !address->interface[0] ||
		    address->public.type != ip->type)
			continue;
		IPC_BODY(FIND_NEIGHBOUR, find);
		find.endpoint = address->object.parent->id;
		find.ip = key_make(ip->type, ip->bytes);
		find.rediscover = rediscover;
		broker_send(IPC(FIND_NEIGHBOUR, &find));
		return 0;
	}
	return -ENETUNREACH;
}

int acm_if_get_sgid(char *ifname, union ibv_gid *sgid)
{
	int result = -1;

	worker_lock();
	OBJECTS_FOREACH(address, address, OBJECT_ADDRESS)
		if (ifname[0] && !strcmp(address->interface, ifname))
			result = port_get_gid((struct port *)address->object.parent->parent, 0,
					      sgid);
	worker_unlock();
	return result;
}

struct interface_entry {
	struct ifaddrs public;
	union {
		struct sockaddr any;
		struct sockaddr_in ip;
		struct sockaddr_in6 ip6;
	} address;
	char name[IF_NAMESIZE];
};

static struct ifaddrs *interface_entry_new(const struct address *address)
{
	struct interface_entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return NULL;
	if (address->public.type == ACM_EP_INFO_ADDRESS_IP) {
		entry->address.ip.sin_family = AF_INET;
		memcpy(&entry->address.ip.sin_addr, &address->public.info, sizeof(struct in_addr));
	} else {
		entry->address.ip6.sin6_family = AF_INET6;
		memcpy(&entry->address.ip6.sin6_addr, &address->public.info,
		       sizeof(struct in6_addr));
	}
	COPY_TEXT(entry->name, address->interface);
	entry->public = (struct ifaddrs){.ifa_name = entry->name,
					 .ifa_flags = IFF_UP | IFF_RUNNING,
					 .ifa_addr = &entry->address.any};
	return &entry->public;
}

/* Stands in for libc's, which needs route netlink. It lists the provider's IPoIB addresses. */
int getifaddrs(struct ifaddrs **list)
{
	struct ifaddrs **tail = list;
	bool failed = false;

	*list = NULL;
	worker_lock();
	OBJECTS_FOREACH(address, address, OBJECT_ADDRESS) {
		if (!address->interface[0] || address->public.type == ACM_EP_INFO_NAME)
			continue;
		*tail = interface_entry_new(address);
		failed = !*tail;
		if (failed)
			break;
		tail = &(*tail)->ifa_next;
	}
	worker_unlock();
	if (failed)
		freeifaddrs(*list);
	return failed ? -1 : 0;
}

void freeifaddrs(struct ifaddrs *list)
{
	while (list) {
		struct ifaddrs *next = list->ifa_next;

		free(list);
		list = next;
	}
}
