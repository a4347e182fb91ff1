/* The packets that daemons exchange on the fabric. These functions keep no state. */
#ifndef IBACMP_PEER_PACKET_H
#define IBACMP_PEER_PACKET_H

#include "../common.h"

enum {
	PEER_PACKET_SIZE = 256,
	PEER_MAX_GROUPS = 6,
};

enum peer_kind {
	PEER_REQUEST,  /* who has `destination`? The sender has `source`. */
	PEER_RESPONSE, /* the sender has what request `tid` asked for */
};

struct peer_message {
	enum peer_kind kind;
	uint64_t tid;
	struct acm_key source;
	struct acm_key destination;
	size_t group_count;
	union ibv_gid groups[PEER_MAX_GROUPS]; /* least preferred first */
};

void peer_packet_build(uint8_t packet[PEER_PACKET_SIZE], const struct peer_message *message);
/* Addresses come out in normal form, or with type 0 if they are not a name or an IP address. */
int peer_packet_parse(const void *packet, size_t length, struct peer_message *message);

#endif
