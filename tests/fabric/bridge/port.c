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
	ATTRIBUTE_NODE_INFO = 0x11,
	ATTRIBUTE_PORT_INFO = 0x15,
	ATTRIBUTE_PKEY_TABLE = 0x16,
	LINK_UP = 5
};

struct device_page *page;
int page_fd;

static struct port_state next;
static bool refreshing;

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

static void sysfs_publish(const struct port_state *port)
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
		file_publish(name, "0x%04x", be16toh(port->pkeys[i]));
	}
	file_publish(PORT_DIRECTORY "state", "%d: %s", port->attr.state,
		     states[port->attr.state] ? states[port->attr.state] : "UNKNOWN");
}

static void port_change(void)
{
	const struct port_state old = page->port;
	const bool active = next.attr.state == IBV_PORT_ACTIVE;

	page->generation++;
	page->port = next;
	page->generation++;
	sysfs_publish(&next);
	if (active != (old.attr.state == IBV_PORT_ACTIVE))
		event_raise(active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	if (next.attr.lid != old.attr.lid)
		event_raise(IBV_EVENT_LID_CHANGE);
	if (next.attr.sm_lid != old.attr.sm_lid)
		event_raise(IBV_EVENT_SM_CHANGE);
	if (memcmp(next.pkeys, old.pkeys, sizeof(old.pkeys)))
		event_raise(IBV_EVENT_PKEY_CHANGE);
}

static void on_pkey_table(const struct packet *reply)
{
	refreshing = false;
	if (!reply)
		return;
	memcpy(next.pkeys, reply->mad + SMP_DATA_AT, sizeof(next.pkeys));
	if (memcmp(&next, &page->port, sizeof(next)))
		port_change();
	control_port_refreshed();
}

static void on_port_info(const struct packet *reply)
{
	refreshing = reply;
	if (!reply)
		return;

	const uint8_t *info = reply->mad + SMP_DATA_AT;

	memcpy(&next.gid.global.subnet_prefix, info + 8, sizeof(__be64));
	next.attr.lid = (uint16_t)(info[16] << 8 | info[17]);
	next.attr.sm_lid = (uint16_t)(info[18] << 8 | info[19]);
	next.attr.state = info[32] & 15;
	next.attr.phys_state = info[33] >> 4;
	next.attr.lmc = info[34] & 7;
	next.attr.sm_sl = info[36] & 15;
	mads_ask_own_port(ATTRIBUTE_PKEY_TABLE, on_pkey_table);
}

static void on_node_info(const struct packet *reply)
{
	refreshing = reply;
	if (!reply)
		return;
	memcpy(&next.node_guid, reply->mad + SMP_DATA_AT + 12, sizeof(__be64));
	memcpy(&next.gid.global.interface_id, reply->mad + SMP_DATA_AT + 20, sizeof(__be64));
	mads_ask_own_port(ATTRIBUTE_PORT_INFO, on_port_info);
}

void port_refresh(void)
{
	if (refreshing)
		return;
	refreshing = true;
	mads_ask_own_port(ATTRIBUTE_NODE_INFO, on_node_info);
}

void port_open(void)
{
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
}
