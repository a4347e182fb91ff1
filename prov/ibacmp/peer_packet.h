/* The packets that daemons exchange on the fabric. These functions keep no state. */
#ifndef IBACMP_PEER_PACKET_H
#define IBACMP_PEER_PACKET_H

#include "common.h"

enum {
	PEER_PACKET_SIZE = 256,
	PEER_MAX_GROUPS = 6,
};

enum peer_kind {
	PEER_REQUEST,	   /* who has `destination`? The sender has `source`. */
	PEER_RESPONSE,	   /* the sender has what request `tid` asked for */
	PEER_WITHDRAWAL,   /* the sender has lost `source`, and maybe other addresses */
	PEER_ANNOUNCEMENT, /* the sender has `source` */
};

struct peer_message {
	enum peer_kind kind;
	uint64_t tid;
	bool announces;	 /* the sender tells of its changes, which rdma-core's ibacm does not */
	bool is_started; /* it has just opened its endpoint, so its port may have changed */
	struct acm_key source;
	struct acm_key destination;
	size_t group_count;
	union ibv_gid groups[PEER_MAX_GROUPS]; /* least preferred first */
};

void peer_packet_build(uint8_t packet[PEER_PACKET_SIZE], const struct peer_message *message);
/* Addresses come out in normal form, or with type 0 if they are not a name or an IP address. */
int peer_packet_parse(const void *packet, size_t length, struct peer_message *message);

/*
 * rdma-core's ibacm needs a source in each request, and remembers its port for good. So ours give a
 * name that is made from the port's GID, and cannot move.
 */
struct acm_key peer_request_source(const union ibv_gid *port_gid);

#endif
