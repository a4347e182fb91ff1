/* What the bridges and OpenSM's shim share: ibsim's view of a port, and the SA's wire. */
#ifndef TESTS_FABRIC_SIMULATOR_H
#define TESTS_FABRIC_SIMULATOR_H

#include <infiniband/umad.h>
#include <sys/un.h>

#include "tests/fabric/wire.h"

enum {
	MAD_SIZE = 256,
	MAD_HEADER_SIZE = 24,
	CLASS_SA = 0x03,
	METHOD_RESPONSE = 0x80
};

struct packet {
	union {
		struct ib_user_mad header;
		char header_bytes[64];
	};
	union {
		struct {
			uint8_t base_version, class, class_version, method;
			__be16 status, class_specific;
			__be32 tid_high, tid_low;
			__be16 attribute;
		};
		uint8_t mad[MAD_SIZE];
	};
};

/*
 * SA traffic bypasses ibsim, which takes ten programs and cuts every MAD to 256 bytes. On the wire
 * a packet's header holds its source LID. A packet from the SA is as long as its table.
 */
struct packet_to_sa {
	struct packet packet;
	uint16_t dlid;
};

/* An abstract socket in the fabric's network namespace. */
struct station {
	struct sockaddr_un address;
	socklen_t size;
};

#define STATION_OF_SA "sa"
#define STATION_FOR_MADS "mads-%u"	     /* by base LID */
#define STATION_FOR_DATAGRAMS "datagrams-%u" /* the same */

PRINTF_LIKE(1) struct station station_named(const char *format, ...);
/* Returns the socket, or -1 if the name is taken. */
int station_open(struct station station);
/* Never waits: like a fabric, it loses what nobody has room for. */
void station_send(int fd, struct station to, const void *data, size_t size);

/* Fills in what ibsim knows, and holds one of its ten places only meanwhile. */
void simulator_read_port(const char *host, struct port_state *port);

#endif
