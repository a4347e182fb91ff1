/*
 * The file `subnet` in the rig's directory: every host's port as ibsim last had it, whether or not
 * the host has a bridge. The census writes it, and the stand-in answers probes from it.
 */
#ifndef TESTS_FABRIC_SUBNET_H
#define TESTS_FABRIC_SUBNET_H

#include "tests/fabric/wire.h"

#define SUBNET_FILE "subnet"

enum {
	HOST_LIMIT = 30000
};

struct far_port {
	union ibv_gid gid;
	__be16 pkeys[PKEY_COUNT];
	uint16_t lid;
	uint8_t lmc;
	bool is_active;
};

/* Hosts are indexed by their numbers. bed/subnet.py knows the layout of the first two members. */
struct subnet {
	_Atomic uint32_t probes_at[HOST_LIMIT + 1];
	_Atomic bool is_mute[HOST_LIMIT + 1];
	uint16_t host_at[FIRST_MULTICAST_LID]; /* the last to have had that LID */
	struct far_port ports[HOST_LIMIT + 1];
};

#endif
