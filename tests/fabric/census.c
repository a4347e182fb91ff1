/* Copies every host's port from ibsim into the subnet file. The rig runs it after each change. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "simulator.h"
#include "subnet.h"

static void port_record(struct subnet *subnet, uint16_t host, const struct port_state *port)
{
	struct far_port far = {.gid = port->gid,
			       .lid = port->attr.lid,
			       .lmc = port->attr.lmc,
			       .is_active = port->attr.state == IBV_PORT_ACTIVE};
	const unsigned end = MIN(far.lid + (1U << far.lmc), FIRST_MULTICAST_LID);

	memcpy(far.pkeys, port->pkeys, sizeof(far.pkeys));
	subnet->ports[host] = far;
	for (unsigned lid = far.lid; far.is_active && lid < end; lid++)
		subnet->host_at[lid] = host;
}

int main(int argc, char **argv)
{
	const long hosts = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

	if (hosts < 1 || hosts > HOST_LIMIT)
		errx(2, "usage, in the rig's directory: census HOSTS");

	AUTO_CLOSE int file = open(SUBNET_FILE, O_RDWR | O_CREAT, 0644);

	if (file < 0 || ftruncate(file, sizeof(struct subnet)))
		err(1, SUBNET_FILE);

	struct subnet *subnet =
		mmap(NULL, sizeof(*subnet), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (subnet == MAP_FAILED)
		err(1, "mmap");
	for (long host = 1; host <= hosts; host++) {
		struct port_state port = {0};
		char name[32];

		snprintf(name, sizeof(name), "node%ld", host);
		simulator_read_port(name, &port);
		port_record(subnet, (uint16_t)host, &port);
	}
	return 0;
}
