#include "tests/unit/answering/world.h"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <sys/syscall.h>

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/adapter.h"
#include "broker/host/addresses.h"
#include "broker/host/netlink.h"
#include "broker/host/rdma_cm.h"
#include "broker/workers/heartbeat.h"

struct loop loop;
struct config_snapshot config = {.options = {.timeout = 2000, .retries = 2}};
unsigned log_level;
struct provider worker = {.phase = WORKER_RUNNING,
			  .hello = {.resolves_paths = true, .wants_neighbours = true}};
struct port ports[RAILS];
struct route route;
bool event_is_unread;
uint16_t neighbour_state;
const struct address *solicited_from;

static struct binding bindings[2 * RAILS];
static uint64_t clock_ms;
static int worker_socket;

int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!clock_ms || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
		return (int)syscall(SYS_clock_gettime, clock, now);
	*now = (struct timespec){(time_t)(clock_ms / 1000), (long)(clock_ms % 1000) * 1000000};
	return 0;
}

void world_wait(uint64_t duration_ms)
{
	const uint64_t end = clock_ms + duration_ms;

	for (struct timer *timer; (timer = loop.timers) && timer->due_ms <= end;) {
		clock_ms = MAX(clock_ms, timer->due_ms);
		loop.turn_us = clock_ms * 1000;
		timer_stop(&loop, timer);
		timer->expired(timer);
	}
	clock_ms = end;
	loop.turn_us = clock_ms * 1000;
}

bool worker_receives(enum ipc_type type, struct ipc_message *message)
{
	int fd;

	return !ipc_receive(worker_socket, TO_WORKER, message, &fd) && message->header.type == type;
}

static void heartbeat_due(struct timer *timer)
{
	if (heartbeat_check(&worker))
		worker.phase = WORKER_DYING;
}

static void received(struct channel *channel, struct ipc_message *message, int fd)
{
}

static void rail_add(struct adapter *adapter, size_t rail)
{
	const struct acm_key key = {ACM_EP_INFO_ADDRESS_IP, {10, 0, 0, rail + 1}};
	struct port *port = &ports[rail];
	struct address *address;

	*port = (struct port){.adapter = adapter,
			      .provider = &worker,
			      .number = rail + 1,
			      .state = IBV_PORT_ACTIVE,
			      .is_infiniband = true,
			      .sa_state = SA_ANSWERING};
	port_set_pkeys(port, (uint16_t[]){0xffff}, 1);
	address = host_add_address(port->endpoints, &key, "");
	address->interface_index = (int)rail + 1;
	address->binding = &bindings[2 * rail];
	port->endpoints->binding = &bindings[2 * rail + 1];
}

void world_start(void)
{
	static struct adapter adapter = {.name = "hca", .ports = ports, .port_count = RAILS};
	int ends[2];

	clock_ms = now_ms();
	cr_assert_eq(loop_open(&loop), 0);
	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	cr_assert_eq(channel_open(&worker.channel, &loop, ends[0]), 0);
	worker_socket = ends[1];
	worker.channel.received = received;
	worker.timer.expired = heartbeat_due;
	heartbeat_start(&worker);
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		bindings[i] = (struct binding){.id = i + 1, .provider = &worker};
	TAILQ_INSERT_TAIL(&host.adapters, &adapter, link);
	for (size_t rail = 0; rail < RAILS; rail++)
		rail_add(&adapter, rail);
	route = (struct route){.source.s6_addr = {10, 0, 0, 1},
			       .interface_index = 1,
			       .type = ACM_EP_INFO_ADDRESS_IP,
			       .exists = true};
}

struct binding *binding_find(uint64_t id)
{
	return &bindings[id - 1];
}

bool provider_is_coming(const struct provider *provider)
{
	return provider->phase == WORKER_STARTING;
}

bool providers_are_unknown(void)
{
	return false;
}

bool adapter_is_current(struct adapter *adapter)
{
	adapter->is_outdated |= event_is_unread;
	return !adapter->is_outdated;
}

const struct route *route_find(const struct acm_key *destination)
{
	return &route;
}

bool route_is_direct(const struct address *own, const struct acm_key *ip)
{
	return !route.has_gateway;
}

struct endpoint *ipoib_endpoint(int interface_index)
{
	return ports[interface_index - 1].endpoints;
}

bool rdma_cm_solicit(const struct address *own, const struct acm_key *ip)
{
	solicited_from = own;
	return true;
}

struct nlmsghdr *netlink_ask(struct nl_msg *request)
{
	const uint8_t link_address[20] = {[19] = NEIGHBOUR_GUID};
	struct nlmsghdr *message = nlmsg_hdr(request), *reply = NULL;

	nla_put(request, NDA_LLADDR, sizeof(link_address), link_address);
	message->nlmsg_type = RTM_NEWNEIGH;
	((struct ndmsg *)nlmsg_data(message))->ndm_state = neighbour_state;
	if (neighbour_state)
		reply = memcpy(malloc(message->nlmsg_len), message, message->nlmsg_len);
	nlmsg_free(request);
	return reply;
}

struct acm_key netlink_ip(const struct nl_addr *address)
{
	return key_make(ACM_EP_INFO_ADDRESS_IP, nl_addr_get_binary_addr(address));
}

int netlink_open(int protocol, uint32_t groups)
{
	return 0;
}

int netlink_receive(int fd)
{
	return 0;
}

bool netlink_deliver(int count, netlink_message_fn *received)
{
	return true;
}

void log_from(struct log_source *source, int priority, const char *format, ...)
{
}
