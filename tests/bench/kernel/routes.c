/*
 * usage: routes COUNT IP/LID...
 * Looks each peer up in turn, over a second apart, and prints the median of the nanoseconds from
 * rdma_create_id() to rdma_destroy_id(). It fails if any gives another LID.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <time.h>

#include <rdma/rdma_cma.h>

#include <util/base.h>

enum {
	PORT = 7174,
	TIMEOUT_MS = 2000,
	SPACE_US = 1200000,
	MAX_COUNT = 100
};

struct peer {
	struct sockaddr_in address;
	long lid;
};

static struct rdma_event_channel *channel;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void await(enum rdma_cm_event_type wanted, const struct peer *peer)
{
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(channel, &event))
		err(1, "rdma_get_cm_event");
	if (event->event != wanted)
		errx(1, "%s", rdma_event_str(event->event));
	if (wanted == RDMA_CM_EVENT_ROUTE_RESOLVED &&
	    ntohs(event->id->route.path_rec->dlid) != peer->lid)
		errx(1, "a path to LID %d", ntohs(event->id->route.path_rec->dlid));
	rdma_ack_cm_event(event);
}

static long time_look_up(struct peer *peer)
{
	const long start = now_ns();
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_UDP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer->address, TIMEOUT_MS))
		err(1, "rdma_resolve_addr");
	await(RDMA_CM_EVENT_ADDR_RESOLVED, peer);
	if (rdma_resolve_route(id, TIMEOUT_MS))
		err(1, "rdma_resolve_route");
	await(RDMA_CM_EVENT_ROUTE_RESOLVED, peer);
	rdma_destroy_id(id);
	return now_ns() - start;
}

static struct peer peer_parse(const char *word)
{
	struct peer peer = {{.sin_family = AF_INET, .sin_port = htons(PORT)}, 0};
	AUTO_FREE char *ip = strndup(word, strcspn(word, "/"));

	if (!word[strlen(ip)] || inet_pton(AF_INET, ip, &peer.address.sin_addr) != 1)
		errx(2, "%s is not IP/LID", word);
	peer.lid = strtol(word + strlen(ip) + 1, NULL, 10);
	return peer;
}

static int by_value(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

int main(int argc, char **argv)
{
	const long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	long times[MAX_COUNT];

	if (count < 1 || count > MAX_COUNT)
		errx(2, "usage: routes COUNT IP/LID...");
	channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	for (long i = 0; i < count; i++) {
		struct peer peer = peer_parse(argv[2 + i % (argc - 2)]);

		usleep(SPACE_US);
		times[i] = time_look_up(&peer);
	}
	qsort(times, count, sizeof(*times), by_value);
	printf("%ld\n", times[count / 2]);
	return 0;
}
