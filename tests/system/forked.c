/*
 * usage: forked IP LID
 * A librdmacm program that resolves a route, and so connects to any ibacm socket, and prints
 * "ready". At the next line of input it forks. The children resolve that route over and over, on
 * the one connection, until a further line. It prints "all right" if each got only LID and then
 * ended.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

enum {
	CHILDREN = 4,
	TIMEOUT_MS = 30000,
	PAUSE_US = 200000
};

static struct sockaddr_in peer = {.sin_family = AF_INET};
static long lid;

static void resolve(void)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_UDP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer, TIMEOUT_MS) ||
	    rdma_resolve_route(id, TIMEOUT_MS))
		err(1, "no route");
	if (ntohs(id->route.path_rec->dlid) != lid)
		errx(1, "a path to LID %d", ntohs(id->route.path_rec->dlid));
	rdma_destroy_id(id);
}

static void await_line(void)
{
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		errx(2, "the input has ended");
}

int main(int argc, char **argv)
{
	volatile bool *stops =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int failures = 0;

	if (argc != 3 || stops == MAP_FAILED || inet_pton(AF_INET, argv[1], &peer.sin_addr) != 1)
		errx(2, "usage: forked IP LID");
	lid = strtol(argv[2], NULL, 10);
	setlinebuf(stdout);
	resolve();
	puts("ready");
	await_line();
	for (int i = 0; i < CHILDREN; i++) {
		if (fork())
			continue;
		for (; !*stops; usleep(PAUSE_US))
			resolve();
		resolve();
		_exit(0);
	}
	await_line();
	*stops = true;
	for (int status; wait(&status) > 0;)
		failures += status != 0;
	puts(failures ? "some failed" : "all right");
	return 0;
}
