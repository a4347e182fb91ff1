/* Reads the port from ibsim, shows it in the device page and in sysfs, and raises its events. */
#include <arpa/inet.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "bridge.h"

#define DEVICE_DIRECTORY "class/infiniband/" DEVICE_NAME "/"
#define PORT_DIRECTORY DEVICE_DIRECTORY "ports/1/"

enum {
	LINK_UP = 5
};

struct device_page *page;
int page_fd, mad_station = -1;

static struct port_state next;
static const char *own_host;
static int datagram_station = -1;

/* Replaces the file in one step, so that no reader finds it empty. */
PRINTF_LIKE(2) static void file_publish(const char *name, const char *format, ...)
{
	FILE *file = fopen(".new", "w");
	char path[128];
	va_list arguments;

	if (!file)
		err(1, "%s", name);
	va_start(arguments, format);
	vfprintf(file, format, arguments); // NOLINT(clang-analyzer-valist.Uninitialized)
	va_end(arguments);
	fputc('\n', file);
	fclose(file);
	COPY_TEXT(path, name);
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0755);
	}
	if (rename(".new", name))
		err(1, "%s", name);
}

static const char *guid_format(char text[static 20], __be64 guid)
{
	const uint64_t value = be64toh(guid);

	snprintf(text, 20, "%04x:%04x:%04x:%04x", (uint16_t)(value >> 48), (uint16_t)(value >> 32),
		 (uint16_t)(value >> 16), (uint16_t)value);
	return text;
}

static void sysfs_publish(const struct port_state *port, const struct port_state *old)
{
	static const char *const states[16] = {"NOP", "DOWN", "INIT", "ARMED", "ACTIVE"};
	char high[20], low[20], name[80];

	file_publish("class/infiniband_mad/abi_version", "5");
	file_publish("class/infiniband_mad/umad0/ibdev", DEVICE_NAME);
	file_publish("class/infiniband_mad/umad0/port", "1");
	file_publish(DEVICE_DIRECTORY "node_type", "1: CA");
	file_publish(DEVICE_DIRECTORY "node_guid", "%s", guid_format(high, port->node_guid));
	file_publish(DEVICE_DIRECTORY "sys_image_guid", "%s", high);
	file_publish(PORT_DIRECTORY "link_layer", "InfiniBand");
	file_publish(PORT_DIRECTORY "lid", "0x%x", port->attr.lid);
	file_publish(PORT_DIRECTORY "sm_lid", "0x%x", port->attr.sm_lid);
	file_publish(PORT_DIRECTORY "cap_mask", "0x%08x", port->attr.port_cap_flags);
	file_publish(PORT_DIRECTORY "lid_mask_count", "%d", port->attr.lmc);
	file_publish(PORT_DIRECTORY "sm_sl", "%d", port->attr.sm_sl);
	file_publish(PORT_DIRECTORY "rate", "10 Gb/sec (4X SDR)");
	file_publish(PORT_DIRECTORY "phys_state", "%s",
		     port->attr.phys_state == LINK_UP ? "5: LinkUp" : "2: Polling");
	file_publish(PORT_DIRECTORY "gids/0", "%s:%s",
		     guid_format(high, port->gid.global.subnet_prefix),
		     guid_format(low, port->gid.global.interface_id));
	for (int i = 0; i < PKEY_COUNT; i++) {
		snprintf(name, sizeof(name), PORT_DIRECTORY "pkeys/%d", i);
		if (!old->node_guid || old->pkeys[i] != port->pkeys[i])
			file_publish(name, "0x%04x", be16toh(port->pkeys[i]));
	}
	file_publish(PORT_DIRECTORY "state", "%d: %s", port->attr.state,
		     states[port->attr.state] ? states[port->attr.state] : "UNKNOWN");
}

/* Another port may still hold the LID, until its own bridge has looked. */
static void station_take(int *fd, struct station station, fd_handler *handler)
{
	if (*fd < 0 && next.attr.state == IBV_PORT_ACTIVE && (*fd = station_open(station)) >= 0)
		fd_watch(*fd, handler);
}

static void station_leave(int *fd)
{
	if (*fd >= 0)
		fd_drop(take_fd(fd));
}

static void port_change(void)
{
	const struct port_state old = page->port;
	const bool active = next.attr.state == IBV_PORT_ACTIVE;

	page->generation++;
	page->port = next;
	page->generation++;
	sysfs_publish(&next, &old);
	if (active != (old.attr.state == IBV_PORT_ACTIVE))
		event_raise(active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	if (next.attr.lid != old.attr.lid)
		event_raise(IBV_EVENT_LID_CHANGE);
	if (next.attr.sm_lid != old.attr.sm_lid)
		event_raise(IBV_EVENT_SM_CHANGE);
	if (memcmp(next.pkeys, old.pkeys, sizeof(old.pkeys)))
		event_raise(IBV_EVENT_PKEY_CHANGE);
}

void port_refresh(void)
{
	simulator_read_port(own_host, &next);
	if (next.attr.state != IBV_PORT_ACTIVE || next.attr.lid != page->port.attr.lid) {
		station_leave(&mad_station);
		station_leave(&datagram_station);
	}
	station_take(&mad_station, station_named(STATION_FOR_MADS, next.attr.lid), mads_take);
	station_take(&datagram_station, station_named(STATION_FOR_DATAGRAMS, next.attr.lid),
		     datagrams_take);
	if (memcmp(&next, &page->port, sizeof(next)))
		port_change();
}

/* The link is up, and the SM may make the port active at any time. */
bool port_is_changing(void)
{
	return page->port.attr.phys_state == LINK_UP && (mad_station < 0 || datagram_station < 0);
}

void port_open(const char *host)
{
	own_host = host;
	page_fd = memfd_create("device page", 0);
	if (page_fd < 0 || ftruncate(page_fd, sizeof(*page)))
		err(1, "memfd");
	page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	if (page == MAP_FAILED)
		err(1, "mmap");
	/* 4X SDR, as ibsim's links are. */
	next.attr = (struct ibv_port_attr){.max_mtu = IBV_MTU_2048,
					   .active_mtu = IBV_MTU_2048,
					   .gid_tbl_len = 1,
					   .pkey_tbl_len = PKEY_COUNT,
					   .subnet_timeout = 18,
					   .active_width = 2,
					   .active_speed = 1,
					   .link_layer = IBV_LINK_LAYER_INFINIBAND};
	port_refresh();
}
