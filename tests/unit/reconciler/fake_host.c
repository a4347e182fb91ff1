/* Stands in for libibverbs, the device nodes and IPoIB. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/addresses.h"
#include "broker/host/uverbs_files.h"
#include "broker/workers/reconcile.h"
#include "tests/unit/reconciler/world.h"

#define NODE_PREFIX "/dev/infiniband/uverbs"

struct loop loop;
struct config_snapshot config = {.has_address_file = true};
struct fake_card cards[CARDS];
struct fake_ip ips[IPS];
static struct ibv_device devices[CARDS];

static struct fake_card *card_of(const struct ibv_context *context)
{
	return &cards[context->device - devices];
}

struct ibv_device **(ibv_get_device_list)(int *count)
{
	struct ibv_device **list = calloc(CARDS + 1, sizeof(void *)), **end = list;

	for (unsigned i = 0; i < CARDS; i++) {
		snprintf(devices[i].name, sizeof(devices[i].name), "card%u", i);
		snprintf(devices[i].dev_name, sizeof(devices[i].dev_name), "uverbs%u", i);
		if (cards[i].present)
			*end++ = &devices[i];
	}
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

int stat(const char *path, struct stat *status)
{
	const struct fake_card *card;

	if (strncmp(path, NODE_PREFIX, strlen(NODE_PREFIX)) != 0)
		return fstatat(AT_FDCWD, path, status, 0);
	card = &cards[path[strlen(NODE_PREFIX)] - '0'];
	*status = (struct stat){.st_ino = card->plug_count};
	errno = ENOENT;
	return card->present ? 0 : -1;
}

int uverbs_file_fetch(const char *node)
{
	struct stat status;

	return stat(node, &status) ? -errno : 0;
}

void uverbs_file_fail(const char *node, int error)
{
}

void uverbs_files_release(void)
{
}

bool uverbs_files_are_awaited(void)
{
	return false;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = calloc(1, sizeof(*context));

	context->device = device;
	context->async_fd = eventfd(0, 0);
	card_of(context)->open_count++;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	card_of(context)->open_count--;
	close(context->async_fd);
	free(context);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
	/* One GUID for all, as with SR-IOV. */
	*attributes = (struct ibv_device_attr){.node_guid = 1, .phys_port_cnt = PORTS};
	return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t number, struct _compat_ibv_port_attr *out)
{
	const struct fake_port *port = &card_of(context)->ports[number - 1];

	*(struct ibv_port_attr *)out = (struct ibv_port_attr){
		.state = port->active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.link_layer = port->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.gid_tbl_len = 1,
		.pkey_tbl_len = PKEYS};
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t number, int index, union ibv_gid *gid)
{
	gid->global.subnet_prefix = card_of(context)->ports[number - 1].subnet;
	gid->global.interface_id = number;
	return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t number, int index, __be16 *pkey)
{
	*pkey = htobe16(card_of(context)->ports[number - 1].pkeys[index]);
	return 0;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct fake_card *card = card_of(context);

	errno = EAGAIN;
	if (!card->event_count)
		return -1;
	*event = card->events[--card->event_count];
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
}

const char *ibv_event_type_str(enum ibv_event_type type)
{
	return "event";
}

void ipoib_add(void)
{
	for (unsigned i = 0; i < IPS; i++) {
		const uint8_t bytes[ACM_MAX_ADDRESS] = {10, 0, 0, i};
		const struct acm_key key = key_make(ACM_EP_INFO_ADDRESS_IP, bytes);
		const struct port *port =
			host_find_port(devices[ips[i].card].name, ips[i].port + 1);
		struct endpoint *endpoint = port_find_endpoint(port, ips[i].pkey);
		char text[KEY_TEXT_SIZE];

		if (ips[i].present && endpoint)
			host_add_address(endpoint, &key, key_format(&key, text));
	}
}

void card_raise(unsigned card, unsigned port, enum ibv_event_type type)
{
	if (cards[card].event_count < MAX_EVENTS)
		cards[card].events[cards[card].event_count++] = (struct ibv_async_event){
			.element.port_num = (int)port + 1, .event_type = type};
}

void world_reconcile(void)
{
	while (reconcile_if_due())
		continue;
}

void world_notify(void)
{
	struct adapter *adapter;

	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter->verbs)
			adapter->events.ready(&adapter->events, EPOLLIN);
	host_changed_now(HOST_EVERYTHING);
	world_reconcile();
}

void world_start(void)
{
	cr_assert_eq(loop_open(&loop), 0);
	cr_assert_eq(log_open("/dev/null"), 0);
	for (unsigned i = 0; i < WORKERS; i++)
		workers[i] = (struct provider){
			.slot = i, .worker_serial = i + 1, .phase = WORKER_RUNNING};
	for (unsigned i = 0; i < CARDS * PORTS; i++)
		cards[i / PORTS].ports[i % PORTS] =
			(struct fake_port){.lid = i + 2, .sm_lid = 1, .pkeys = {0xffff}};
}
