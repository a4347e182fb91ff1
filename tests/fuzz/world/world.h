/*
 * A whole broker inside the fuzzer. Its workers, clients and kernel are the far ends of socket
 * pairs, and its clock moves only when told to, so nothing that an input says leaves the process.
 *
 * The adapter "hca" has two ports. Port N has LID N, GID fe80:0:0:N::N, the name "hostN", the
 * address 192.0.2.N on interface N, and the provider of workers[N - 1].
 */
#ifndef TESTS_FUZZ_WORLD_H
#define TESTS_FUZZ_WORLD_H

#include <sys/socket.h>

#include "broker/workers/provider.h"
#include "tests/fuzz/fuzz.h"

enum {
	WORLD_PORTS = 2,
	WORLD_REMEMBERED_IDS = 16,
	WORLD_PEER_LID = 77 /* in every path that a worker gives of its own accord */
};

struct world_worker {
	pid_t pid;
	int events, calls;
	bool is_killed;
	bool is_silent; /* it reads what it is sent, and leaves the talking to the input */
	uint64_t endpoint;
	uint64_t ids[WORLD_REMEMBERED_IDS]; /* those that it was sent, the latest first */
};

enum world_netlink {
	WORLD_RDMA,
	WORLD_LINKS,
	WORLD_NEIGHBOURS,
	WORLD_NETLINK_COUNT
};

extern struct world_worker workers[WORLD_PORTS];
/* The kernel's end of each of the broker's netlink sockets. */
extern int world_netlink[WORLD_NETLINK_COUNT];
extern int world_kernel_replies; /* the monitor's end of that pipe */
extern uint64_t world_clock_ms;

/* Starts both workers. The first stays silent from its start if `hold_first` is set. */
void world_begin(bool hold_first);
/* Ends the workers, and requires that no request or connection is left over. */
void world_end(void);

/* Runs the broker and the workers until they have nothing to do. */
void world_settle(void);
void world_wait(uint64_t duration_ms);

/* Each returns the caller's end of a new connection. */
int world_client(void);
int world_admin(void);
/* Asks for a path from a port. */
void world_ask(int client, uint8_t port, uint8_t dlid);
struct provider *world_provider(size_t worker);

/* Throws away what has arrived. */
static inline void drain(int fd)
{
	char bytes[4096];

	while (recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
}

/* workers.c, for world.c. */

extern char world_provider_paths[WORLD_PORTS][32];
/* True if any worker had something to read, or had to be reaped. */
bool workers_serve(void);

/* For monitor.c. The first gives the broker's ends of the worker's sockets, and returns its pid. */
pid_t worker_begin(struct world_worker *worker, int sockets[2]);
void worker_end(struct world_worker *worker);
/* Answers one of the broker's calls, if there is one. */
bool monitor_serve(void);

#endif
