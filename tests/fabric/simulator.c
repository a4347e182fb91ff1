#include "simulator.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>

#define CONTROL_MAGIC 0xdeadbeef

enum {
	SEND_BUFFER_SIZE = 256 << 20, /* the sender is charged for all that is unread */
	ATTACH_TRIES = 5000,
	ATTACH_PAUSE_US = 2000,
	/* Above every pid, by which libumad2sim's programs are known. */
	FIRST_CLIENT_ID = 1 << 23
};

/* ibsim's control protocol. */
enum control_type {
	CONTROL_ERROR = 0,
	CONTROL_CONNECT = 1,
	CONTROL_DISCONNECT = 2,
	CONTROL_NODE_INFO = 7,
	CONTROL_PORT_INFO = 8,
	CONTROL_PKEYS = 10
};

struct control {
	uint32_t magic, place, type, length;
	union {
		uint8_t data[64];
		struct {
			uint32_t id, qp, is_sm; /* the reply has the place in `id` */
			char host[32];
		};
	};
};

struct station station_named(const char *format, ...)
{
	struct station station = {.address.sun_family = AF_UNIX};
	va_list arguments;

	va_start(arguments, format);
	// NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized)
	const int length = vsnprintf(station.address.sun_path + 1, 64, format, arguments);
	va_end(arguments);
	/* ibsim counts the terminator. */
	station.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length + 1);
	return station;
}

int station_open(struct station station)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		err(1, "socket");
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){SEND_BUFFER_SIZE}, sizeof(int));
	return bind(fd, (struct sockaddr *)&station.address, station.size) ? -1 : take_fd(&fd);
}

void station_send(int fd, struct station to, const void *data, size_t size)
{
	sendto(fd, data, size, MSG_DONTWAIT, (struct sockaddr *)&to.address, to.size);
}

static struct control control_ask(int fd, struct control control)
{
	const struct station ibsim = station_named("sim:ctl");

	control.magic = CONTROL_MAGIC;
	if (sendto(fd, &control, sizeof(control), 0, (const struct sockaddr *)&ibsim.address,
		   ibsim.size) < 0 ||
	    TEMP_FAILURE_RETRY(recv(fd, &control, sizeof(control), 0)) != sizeof(control))
		err(1, "ibsim does not answer");
	return control;
}

static uint32_t simulator_attach(int fd, uint32_t id, const char *host)
{
	struct control request = {.type = CONTROL_CONNECT, .id = id};

	COPY_TEXT(request.host, host);
	for (int tries = 0; tries < ATTACH_TRIES; tries++) {
		const struct control reply = control_ask(fd, request);

		if (reply.type != CONTROL_ERROR)
			return reply.id;
		usleep(ATTACH_PAUSE_US);
	}
	errx(1, "ibsim has no place for %s", host);
}

void simulator_read_port(const char *host, struct port_state *port)
{
	const uint32_t id = FIRST_CLIENT_ID + (uint32_t)getpid();
	/* ibsim insists on a socket for MADs, though none will come. */
	AUTO_CLOSE int mads = station_open(station_named("sim:in%u", id));
	AUTO_CLOSE int fd = station_open(station_named("sim:ctl%u", id));

	if (mads < 0 || fd < 0)
		err(1, "a socket for ibsim");

	const uint32_t place = simulator_attach(fd, id, host);
	const struct control node = control_ask(fd, (struct control){.place = place,
								     .type = CONTROL_NODE_INFO}),
			     info = control_ask(fd, (struct control){.place = place,
								     .type = CONTROL_PORT_INFO}),
			     pkeys = control_ask(
				     fd, (struct control){.place = place, .type = CONTROL_PKEYS});

	control_ask(fd, (struct control){.place = place, .type = CONTROL_DISCONNECT});
	memcpy(&port->node_guid, node.data + 12, sizeof(__be64));
	/* The port's GUID follows the node's. */
	port->gid.global.interface_id = htobe64(be64toh(port->node_guid) + 1);
	memcpy(&port->gid.global.subnet_prefix, info.data + 8, sizeof(__be64));
	port->attr.lid = (uint16_t)(info.data[16] << 8 | info.data[17]);
	port->attr.sm_lid = (uint16_t)(info.data[18] << 8 | info.data[19]);
	port->attr.state = info.data[32] & 15;
	port->attr.phys_state = info.data[33] >> 4;
	port->attr.lmc = info.data[34] & 7;
	port->attr.sm_sl = info.data[36] & 15;
	memcpy(port->pkeys, pkeys.data, sizeof(port->pkeys));
}
