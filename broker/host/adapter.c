#include "broker/host/adapter.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "broker/base/broker.h"
#include "broker/base/events.h"
#include "broker/host/addresses.h"
#include "broker/host/uverbs_files.h"

#define NODE_DIRECTORY "/dev/infiniband/"

enum {
	EVENT_BATCH = 64,
	KERNEL_UEVENT_GROUP = 1,
	UEVENT_SIZE = 8192
};

static void report_problem(const char *name, const char *step, int error)
{
	snprintf(host.problem, sizeof(host.problem), "%s: cannot %s: %s", name, step,
		 strerror(error));
}

/* The first line of a sysfs file. False if there is none. */
static bool read_attribute(const char *path, char *text, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[MAX(length, 0)] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return *text;
}

/* udev renames adapters just after they appear, and libibverbs keeps the name that it saw first. */
static void read_name(const struct ibv_device *device, char name[IPC_NAME_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/ibdev", device->dev_path);
	if (!read_attribute(path, name, IPC_NAME_SIZE))
		copy_text(name, IPC_NAME_SIZE, device->name);
}

static bool read_pkey(const struct port *port, size_t index, uint16_t *pkey)
{
	const struct adapter *adapter = port->adapter;
	char path[PATH_MAX], text[16];
	__be16 value = 0;

	if (!strcmp(adapter->name, adapter->verbs->device->name)) {
		const int error = ibv_query_pkey(adapter->verbs, port->number, (int)index, &value);

		*pkey = be16toh(value);
		return !error;
	}
	/* libibverbs would look under the old name. */
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/%d/pkeys/%zu", adapter->name,
		 port->number, index);
	if (!read_attribute(path, text, sizeof(text)))
		return false;
	*pkey = (uint16_t)strtoul(text, NULL, 16);
	return true;
}

static void latch_event(struct adapter *adapter, const struct ibv_async_event *event)
{
	const int number = event->element.port_num;

	log_info("%s: %s", adapter->name, ibv_event_type_str(event->event_type));
	if (event->event_type == IBV_EVENT_DEVICE_FATAL)
		adapter->failed = true;
	if (number < 1 || number > adapter->port_count)
		return;
	adapter->ports[number - 1].has_outdated_routes |=
		adapter->ports[number - 1].binding &&
		(event->event_type == IBV_EVENT_PORT_ERR ||
		 event->event_type == IBV_EVENT_CLIENT_REREGISTER ||
		 event->event_type == IBV_EVENT_SM_CHANGE);
	if (event->event_type == IBV_EVENT_PORT_ERR)
		adapter->ports[number - 1].times_down++;
	if (event->event_type == IBV_EVENT_CLIENT_REREGISTER ||
	    event->event_type == IBV_EVENT_SM_CHANGE)
		adapter->ports[number - 1].times_reregistered++;
}

bool adapter_is_current(struct adapter *adapter)
{
	struct ibv_async_event event;

	for (int i = 0; i < EVENT_BATCH && !adapter->failed; i++) {
		if (ibv_get_async_event(adapter->verbs, &event)) {
			adapter->failed = errno != EAGAIN;
			break;
		}
		latch_event(adapter, &event);
		ibv_ack_async_event(&event);
		adapter->is_outdated = true;
	}
	if (!adapter->failed && !adapter->is_outdated)
		return true;
	adapter->is_outdated = true;
	host_changed(adapter->failed ? HOST_ADAPTER_LIST : HOST_ADDRESSES);
	return false;
}

void adapters_take_events(void)
{
	struct adapter *adapter;

	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter->verbs)
			adapter_is_current(adapter);
}

static void events_ready(struct watch *watch, uint32_t events)
{
	struct adapter *adapter = CONTAINER_OF(watch, struct adapter, events);

	adapter->failed |= (events & (EPOLLERR | EPOLLHUP)) != 0;
	adapter_is_current(adapter);
	/* The descriptor of a failed adapter stays readable for ever. */
	if (adapter->failed)
		loop_remove(&loop, watch);
}

static int read_port_tables(struct port *port, const struct ibv_port_attr *attributes)
{
	struct ibv_context *verbs = port->adapter->verbs;
	const size_t gid_count = (size_t)MIN(MAX(attributes->gid_tbl_len, 1), HOST_MAX_GIDS);
	const size_t pkey_count = MIN(attributes->pkey_tbl_len, HOST_MAX_PKEYS);
	uint16_t pkeys[HOST_MAX_PKEYS] = {0};
	uint64_t parts[3];

	port->gid_count = 0;
	for (size_t i = 0; i < gid_count; i++) {
		union ibv_gid *gid = &port->gids[port->gid_count];

		if (!ibv_query_gid(verbs, port->number, (int)i, gid) && gid->global.interface_id)
			port->gid_count++;
		else if (!i)
			return -EIO;
	}
	for (size_t i = 0; i < pkey_count; i++)
		if (!read_pkey(port, i, &pkeys[i]))
			return -EIO;
	port->lid = attributes->lid;
	port->lmc = attributes->lmc & 7;
	port->sm.lid = attributes->sm_lid;
	port->sm.sl = attributes->sm_sl;
	port->sm.needs_grh = (attributes->flags & IBV_QPF_GRH_REQUIRED) != 0;
	port_set_pkeys(port, pkeys, pkey_count);
	parts[0] = (uint64_t)port->lid << 8 | port->lmc;
	parts[1] = hash_bytes(port->gids, port->gid_count * sizeof(union ibv_gid));
	parts[2] = hash_bytes(pkeys, pkey_count * sizeof(uint16_t));
	port->identity = hash_bytes(parts, sizeof(parts));
	return 0;
}

/* `before` is the port as it was last read. */
static void tell_port_change(struct port *port, const struct port *before)
{
	const char *name = port->adapter->name;
	const bool is_new_sm =
		before->sm.lid && (port->sm.lid != before->sm.lid ||
				   port->times_reregistered != port->reregistrations_counted);

	if (port_is_usable(before) && !port_is_usable(port))
		event_add(EVENT_PORT, EVENT_NO_USER, "%s port %d is no longer active", name,
			  port->number);
	if (!port_is_usable(port))
		return;
	port->reregistrations_counted = port->times_reregistered;
	if (!port_is_usable(before) || port->identity != before->identity)
		event_add(
			EVENT_PORT, EVENT_NO_USER, "%s port %d %s, with LID %d", name, port->number,
			port_is_usable(before) ? "has a new LID, GID or P_Key table" : "is active",
			port->lid);
	/* An SM also asks a port that has just come up to register. */
	if (is_new_sm && (port_is_usable(before) || port->sm.lid != before->sm.lid)) {
		port->sm_changes++;
		log_notice("%s port %d: a new SM, at LID %d", name, port->number, port->sm.lid);
		event_add(EVENT_SM, EVENT_NO_USER, "%s port %d: a new SM, at LID %d", name,
			  port->number, port->sm.lid);
	}
}

static void read_port(struct port *port)
{
	const struct port before = *port;
	struct ibv_port_attr attributes;
	int error = -ibv_query_port(port->adapter->verbs, port->number, &attributes);

	if (!error) {
		/* EFA and usNIC leave it unspecified, and have no SA. */
		port->is_infiniband = attributes.link_layer == IBV_LINK_LAYER_INFINIBAND;
		port->state = (uint8_t)attributes.state;
		if (port_is_usable(port))
			error = read_port_tables(port, &attributes);
	}
	if (error) {
		port->is_infiniband = true;
		port->state = IBV_PORT_NOP;
		report_problem(port->adapter->name, "read a port", abs(error));
	}
	tell_port_change(port, &before);
}

static void close_verbs(struct adapter *adapter)
{
	if (adapter->verbs) {
		loop_remove(&loop, &adapter->events);
		ibv_close_device(adapter->verbs);
		adapter->verbs = NULL;
	}
}

/* Holding an adapter open can delay its removal, so those that we cannot serve are let go. */
static void read_ports(struct adapter *adapter)
{
	bool has_infiniband = false;

	adapter->is_outdated = false;
	for (uint8_t i = 0; adapter->verbs && i < adapter->port_count; i++) {
		read_port(&adapter->ports[i]);
		has_infiniband |= adapter->ports[i].is_infiniband;
	}
	if (!has_infiniband)
		close_verbs(adapter);
}

static int watch_events(struct adapter *adapter)
{
	adapter->events = (struct watch){adapter->verbs->async_fd, EPOLLIN, events_ready};
	if (set_nonblocking(adapter->events.fd))
		return -errno;
	return loop_add(&loop, &adapter->events);
}

static void adapter_add(struct ibv_device *device)
{
	static uint64_t serial;
	struct adapter *adapter = must(calloc(1, sizeof(*adapter)));
	struct ibv_device_attr attributes;
	struct stat node;
	int error;

	read_name(device, adapter->name);
	snprintf(adapter->node, sizeof(adapter->node), NODE_DIRECTORY "%.32s", device->dev_name);
	/* First, as libibverbs would block for 5 s on a node that it cannot open. */
	error = uverbs_file_fetch(adapter->node);
	errno = error ? -error : ENODEV;
	if (error || stat(adapter->node, &node) || !(adapter->verbs = ibv_open_device(device)) ||
	    ibv_query_device(adapter->verbs, &attributes) || !attributes.phys_port_cnt ||
	    watch_events(adapter)) {
		if (!error) {
			error = errno ? -errno : -EIO;
			uverbs_file_fail(adapter->node, error);
		}
		if (error != -EINPROGRESS)
			report_problem(adapter->name, "open it", -error);
		close_verbs(adapter);
		free(adapter);
		return;
	}
	adapter->serial = ++serial;
	adapter->is_outdated = true;
	adapter->node_number = node.st_rdev;
	adapter->node_inode = node.st_ino;
	adapter->guid = attributes.node_guid;
	adapter->port_count = attributes.phys_port_cnt;
	adapter->ports = must(calloc(adapter->port_count, sizeof(struct port)));
	for (uint8_t i = 0; i < adapter->port_count; i++) {
		adapter->ports[i].adapter = adapter;
		adapter->ports[i].number = i + 1;
	}
	TAILQ_INSERT_TAIL(&host.adapters, adapter, link);
	log_info("%s: found", adapter->name);
}

static void adapter_remove(struct adapter *adapter)
{
	host.holders_of_gone |= adapter->holders;
	if (adapter->verbs)
		event_add(EVENT_PORT, EVENT_NO_USER, "%s is gone", adapter->name);
	log_from(NULL, adapter->verbs ? LOG_NOTICE : LOG_INFO, "%s: gone", adapter->name);
	close_verbs(adapter);
	TAILQ_REMOVE(&host.adapters, adapter, link);
	for (uint8_t i = 0; i < adapter->port_count; i++)
		free(adapter->ports[i].endpoints);
	free(adapter->ports);
	free(adapter);
}

static bool adapter_is_device(const struct adapter *adapter, const struct ibv_device *device)
{
	return !strcmp(adapter->node + strlen(NODE_DIRECTORY), device->dev_name);
}

/*
 * The kernel deletes the node first, and on some drivers then waits for everyone to close it. An
 * adapter that was renamed counts as gone too, so that its workers start afresh.
 */
static bool adapter_is_present(const struct adapter *adapter, struct ibv_device *const *devices)
{
	char name[IPC_NAME_SIZE];
	struct stat node;

	if (adapter->failed || stat(adapter->node, &node) || node.st_ino != adapter->node_inode)
		return false;
	/* A listing that failed says nothing. */
	if (!devices)
		return true;
	while (*devices && !adapter_is_device(adapter, *devices))
		devices++;
	if (!*devices)
		return false;
	read_name(*devices, name);
	if (!strcmp(name, adapter->name))
		return true;
	log_from(NULL, LOG_NOTICE, "%s: renamed to %s", adapter->name, name);
	names_follow_rename(adapter->name, name);
	return false;
}

static bool device_is_known(const struct ibv_device *device)
{
	const struct adapter *adapter;

	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter_is_device(adapter, device))
			return true;
	return false;
}

static void read_list(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	size_t count = 0;

	/* ENOSYS is a kernel without RDMA support loaded, which is just a host with no adapter. */
	if (!devices && errno != ENOSYS)
		report_problem("libibverbs", "list the adapters", errno);
	QUEUE_FOREACH_SAFE(adapter, &host.adapters, link)
		if (adapter_is_present(adapter, devices))
			count++;
		else
			adapter_remove(adapter);
	for (size_t i = 0; devices && devices[i] && count < HOST_MAX_ADAPTERS; i++)
		if (!device_is_known(devices[i])) {
			adapter_add(devices[i]);
			count++;
		}
	uverbs_files_release();
	if (devices)
		ibv_free_device_list(devices);
}

/* Reading a port's tables costs a firmware command for each entry. */
void adapters_read(void)
{
	if (host.changes & HOST_ADAPTER_LIST)
		read_list();
	QUEUE_FOREACH_SAFE(adapter, &host.adapters, link)
		if (adapter->is_outdated || (host.changes & HOST_ALL_PORTS))
			read_ports(adapter);
}

/* An event is only a reason to look, so neither its sender nor its details matter. */
static void uevent_ready(struct watch *watch, uint32_t events UNUSED)
{
	static const char subject[] = "SUBSYSTEM=infiniband";
	char event[UEVENT_SIZE];
	const ssize_t size = recv(watch->fd, event, sizeof(event), 0);

	if (size < 0 ? errno == ENOBUFS : !!memmem(event, (size_t)size, subject, strlen(subject)))
		host_changed(HOST_EVERYTHING);
}

void adapters_watch(void)
{
	static struct watch uevents = {.events = EPOLLIN, .ready = uevent_ready};
	const struct sockaddr_nl group = {.nl_family = AF_NETLINK,
					  .nl_groups = KERNEL_UEVENT_GROUP};

	uevents.fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
			    NETLINK_KOBJECT_UEVENT);
	if (bind(uevents.fd, (const struct sockaddr *)&group, sizeof(group)) ||
	    loop_add(&loop, &uevents))
		log_warning("cannot watch for adapters: %s; run `ibacmctl reload` after adding one",
			    strerror(errno));
}
