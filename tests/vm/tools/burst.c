/*
 * Starts many rdma_resolve_route() calls before it waits for any, and prints how they fared.
 *
 *   burst IP COUNT [ADDRESSES]
 *
 * The calls are spread over ADDRESSES consecutive IPv4 addresses, and each has a port number of its
 * own. With AT_ONCE in the environment nothing else runs until all have been started: on the
 * guest's one processor, that stands for many processes on many.
 */
#include <arpa/inet.h>
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <rdma/rdma_cma.h>

enum {
	FIRST_PORT = 1000,
	ADDRESS_TIMEOUT_MS = 10000,
	ROUTE_TIMEOUT_MS = 2000,
	KERNEL_PATIENCE_MS = 2000, /* after this it gives up on a daemon, and asks the SA */
};

struct call {
	struct rdma_cm_id *id;
	long started_ms, took_ms;
};

static struct rdma_event_channel *channel;

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int by_time_taken(const void *a, const void *b)
{
	const struct call *first = a, *second = b;

	return (first->took_ms > second->took_ms) - (first->took_ms < second->took_ms);
}

static int positive_number(const char *text)
{
	const long number = strtol(text, NULL, 10);

	if (number < 1 || number > UINT16_MAX - FIRST_PORT)
		errx(2, "%s is not a count", text);
	return (int)number;
}

static void resolve_address(struct call *call, uint32_t ip, uint16_t port)
{
	struct sockaddr_in peer = {AF_INET, htons(port), {htonl(ip)}, {0}};
	struct rdma_cm_event *event;

	if (rdma_create_id(channel, &call->id, call, RDMA_PS_UDP) ||
	    rdma_resolve_addr(call->id, NULL, (struct sockaddr *)&peer, ADDRESS_TIMEOUT_MS) ||
	    rdma_get_cm_event(channel, &event))
		err(2, "rdma_resolve_addr");
	if (event->event != RDMA_CM_EVENT_ADDR_RESOLVED)
		errx(2, "%s: %s", inet_ntoa(peer.sin_addr), rdma_event_str(event->event));
	rdma_ack_cm_event(event);
}

static void start_routes(struct call *calls, int count)
{
	if (getenv("AT_ONCE") && sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}))
		err(2, "sched_setscheduler");
	for (int i = 0; i < count; i++) {
		calls[i].started_ms = now_ms();
		if (rdma_resolve_route(calls[i].id, ROUTE_TIMEOUT_MS))
			err(2, "rdma_resolve_route");
	}
}

/* Returns how many have failed. */
static int await_routes(int count)
{
	int failed = 0;

	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
	for (int i = 0; i < count; i++) {
		struct rdma_cm_event *event;
		struct call *call;

		if (rdma_get_cm_event(channel, &event))
			err(2, "rdma_get_cm_event");
		call = event->id->context;
		call->took_ms = now_ms() - call->started_ms;
		failed += event->event != RDMA_CM_EVENT_ROUTE_RESOLVED;
		rdma_ack_cm_event(event);
	}
	return failed;
}

int main(int argc, char **argv)
{
	int count, addresses, failed, slow = 0;
	long start, sent, end;
	struct in_addr first;
	struct call *calls;

	if (argc < 3 || argc > 4 || inet_pton(AF_INET, argv[1], &first) != 1)
		errx(2, "usage: burst IP COUNT [ADDRESSES]");
	count = positive_number(argv[2]);
	addresses = argv[3] ? positive_number(argv[3]) : 1;
	calls = calloc(count, sizeof(*calls));
	channel = rdma_create_event_channel();
	if (!calls || !channel)
		err(2, "cannot start");
	for (int i = 0; i < count; i++)
		resolve_address(&calls[i], ntohl(first.s_addr) + i % addresses, FIRST_PORT + i);

	start = now_ms();
	start_routes(calls, count);
	sent = now_ms();
	failed = await_routes(count);
	end = now_ms();

	qsort(calls, count, sizeof(*calls), by_time_taken);
	for (int i = 0; i < count; i++)
		slow += calls[i].took_ms >= KERNEL_PATIENCE_MS;
	printf("count=%d failed=%d over_2s=%d send_ms=%ld total_ms=%ld median_ms=%ld "
	       "worst_ms=%ld\n",
	       count, failed, slow, sent - start, end - start, calls[count / 2].took_ms,
	       calls[count - 1].took_ms);
	free(calls);
	return 0;
}
