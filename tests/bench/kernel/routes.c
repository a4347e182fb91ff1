/*
 * Times look-ups as a program makes them, from rdma_create_id() to rdma_destroy_id(), and prints the
 * nanoseconds for each. It fails if any gives another LID.
 *
 *   routes steady COUNT IP/LID     one after another; the mean
 *   routes spaced COUNT IP/LID...  to each peer in turn, over a second apart; the median
 *   routes burst COUNT IP/LID      all started before any is waited for; the mean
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
	MAX_COUNT = 4096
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

static struct rdma_cm_id *address_resolve(struct peer *peer)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_UDP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer->address, TIMEOUT_MS))
		err(1, "rdma_resolve_addr");
	await(RDMA_CM_EVENT_ADDR_RESOLVED, peer);
	return id;
}

/* Returns the time for all of them. */
static long look_up(struct peer *peer, long count)
{
	static struct rdma_cm_id *ids[MAX_COUNT];
	const long start = now_ns();

	for (long i = 0; i < count; i++)
		ids[i] = address_resolve(peer);
	for (long i = 0; i < count; i++)
		if (rdma_resolve_route(ids[i], TIMEOUT_MS))
			err(1, "rdma_resolve_route");
	for (long i = 0; i < count; i++)
		await(RDMA_CM_EVENT_ROUTE_RESOLVED, peer);
	for (long i = 0; i < count; i++)
		rdma_destroy_id(ids[i]);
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

static long time_spaced(long count, char **peers, int peer_count)
{
	static long times[MAX_COUNT];

	for (long i = 0; i < count; i++) {
		struct peer peer = peer_parse(peers[i % peer_count]);

		usleep(SPACE_US);
		times[i] = look_up(&peer, 1);
	}
	qsort(times, count, sizeof(*times), by_value);
	return times[count / 2];
}

static long time_warm(struct peer peer, long rounds, long at_once)
{
	long total = 0;

	look_up(&peer, 1);
	for (long i = 0; i < rounds; i++)
		total += look_up(&peer, at_once);
	return total / (rounds * at_once);
}

int main(int argc, char **argv)
{
	const long count = argc > 3 ? strtol(argv[2], NULL, 10) : 0;
	struct peer first;

	if (count < 1 || count > MAX_COUNT)
		errx(2, "usage: routes steady|spaced|burst COUNT IP/LID...");
	channel = rdma_create_event_channel();
	if (!channel)
		err(1, "rdma_create_event_channel");
	/* While an id holds the adapter, librdmacm need not set it up for each look-up. */
	first = peer_parse(argv[3]);
	address_resolve(&first);
	if (!strcmp(argv[1], "spaced"))
		printf("%ld\n", time_spaced(count, argv + 3, argc - 3));
	else if (!strcmp(argv[1], "burst"))
		printf("%ld\n", time_warm(first, 1, count));
	else
		printf("%ld\n", time_warm(first, count, 1));
	return 0;
}
