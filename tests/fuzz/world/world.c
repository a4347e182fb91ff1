/* Starts the broker as its main() would, and drives it. */
#include "world.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "broker/admin/admin.h"
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/clients/client.h"
#include "broker/clients/inbox.h"
#include "broker/clients/kernel.h"
#include "broker/host/addresses.h"
#include "broker/host/route.h"
#include "broker/resolve/request.h"
#include "broker/turn.h"
#include "broker/workers/neighbours.h"
#include "broker/workers/reconcile.h"

enum {
	MAX_TURNS = 10000 /* beyond which the broker is spinning */
};

struct loop loop;
int world_kernel_replies;

static const char *file_make(char path[32], const char *text)
{
	const int fd = memfd_create("world", 0);

	REQUIRE(write(fd, text, strlen(text)) >= 0);
	snprintf(path, 32, "/proc/self/fd/%d", fd);
	return path;
}

static void broker_start(void)
{
	static char options_path[32], address_path[32];
	char options[256];

	snprintf(options, sizeof(options),
		 "log_file /dev/null\nprovider %s 0xfe80000000000001\nprovider %s default\n",
		 file_make(world_provider_paths[0], ""), file_make(world_provider_paths[1], ""));
	arguments.options_path = file_make(options_path, options);
	arguments.address_path =
		file_make(address_path, "host1 hca 1 default\nhost2 hca 2 default\n");
	config_load("/proc/self/fd");
	log_started();
	quota_set_descriptors(QUOTA_MAX_DESCRIPTORS);
	REQUIRE(inboxes_open() >= 0 && !loop_open(&loop) && !ipoib_watch() && !neighbours_watch());
	world_kernel_replies = kernel_open(-1);
	REQUIRE(!fcntl(world_kernel_replies, F_SETFL, O_NONBLOCK));
	kernel_start();
	host_changed_now(HOST_EVERYTHING);
}

void world_settle(void)
{
	for (int turns = 0; turns < MAX_TURNS; turns++) {
		struct timer *timer;

		turn_finish();
		timer = loop.timers;
		if (timer && timer->due_ms <= world_clock_ms) {
			timer_stop(&loop, timer);
			timer->expired(timer);
			continue;
		}
		broker_turn();
		if (!workers_serve() && loop.batch_size <= 0 &&
		    (!loop.timers || loop.timers->due_ms > world_clock_ms))
			return;
	}
	REQUIRE(!"the broker comes to rest");
}

void world_wait(uint64_t duration_ms)
{
	const uint64_t end = world_clock_ms + duration_ms;

	world_settle();
	while (loop.timers && loop.timers->due_ms <= end) {
		world_clock_ms = loop.timers->due_ms;
		world_settle();
	}
	world_clock_ms = end;
}

void world_begin(bool hold_first)
{
	if (!arguments.options_path)
		broker_start();
	workers[0].is_silent = hold_first;
	log_level = 0;
	REQUIRE(providers_discover() == WORLD_PORTS);
	world_settle();
	REQUIRE(provider_is_running(world_provider(1)));
}

void world_end(void)
{
	workers[0].is_silent = false;
	world_settle();
	/* A reload that was queued behind another finds the providers again, once. */
	for (int round = 0; round < 2 && provider_next(NULL); round++) {
		for (struct provider *provider = NULL; (provider = provider_next(provider));)
			provider_retire(provider, GOAL_REMOVE);
		world_wait(5000);
	}
	routes_forget();
	REQUIRE(!provider_next(NULL) && !totals.in_flight);
	REQUIRE(!quota_used(RESOURCE_CONNECTION) && !quota_used(RESOURCE_LOOKUP));
	ARRAY_FOREACH(worker, workers, WORLD_PORTS)
		memset(worker->ids, 0, sizeof(worker->ids));
}

struct provider *world_provider(size_t worker)
{
	struct provider *provider = provider_next(NULL);

	while (strcmp(provider->path, world_provider_paths[worker]) != 0)
		provider = provider_next(provider);
	return provider;
}

int world_client(void)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	client_adopt(ends[0]);
	return ends[1];
}

/* The fuzzer need not be root. */
int __wrap_getsockopt(UNUSED int fd, UNUSED int level, int name, void *value, socklen_t *size)
{
	memset(value, 0, *size);
	return name == SO_PEERCRED ? 0 : -1;
}

int world_admin(void)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	admin_adopt(ends[0]);
	return ends[1];
}

void world_ask(int client, uint8_t port, uint8_t dlid)
{
	const struct acm_ep_addr_data entry = {
		.type = ACM_EP_INFO_PATH,
		.info.path = {.slid = htobe16(port), .dlid = htobe16(dlid)}};
	struct acm_msg request = {.hdr = {.version = ACM_VERSION,
					  .opcode = ACM_OP_RESOLVE,
					  .length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH}};

	memcpy(request.data, &entry, sizeof(entry));
	REQUIRE(send(client, &request, request.hdr.length, MSG_NOSIGNAL) == request.hdr.length);
}
