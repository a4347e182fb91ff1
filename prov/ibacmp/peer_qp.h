/* The datagram queue pair through which an endpoint reaches its peers. */
#ifndef IBACMP_PEER_QP_H
#define IBACMP_PEER_QP_H

#include "peer_packet.h"

/* Where a packet came from. None of it is to be trusted. */
struct sender {
	union ibv_gid gid;
	uint32_t qpn;
	uint16_t lid;
	uint8_t sl;
	uint8_t path_bits; /* of the local LID that it went to */
};

struct link_config {
	struct ibv_context *verbs;
	uint8_t port_number;
	uint16_t pkey;
	uint32_t send_depth;
	uint32_t recv_depth;
	void *context;
	void (*received)(void *context, const struct sender *sender, const void *packet,
			 size_t length);
	/* The queue pair has failed. The link may be closed from within this call. */
	void (*broken)(void *context);
};

struct link;

int link_open(const struct link_config *config, struct link **opened);
/* Gives packets that are still queued a moment to leave. */
void link_close(struct link *link);
uint32_t link_qpn(const struct link *link);

/* Receives from and sends to this group, in place of any other. */
int link_attach(struct link *link, const struct ibv_ah_attr *group);
/* Both may lose the packet, as the fabric may. */
void link_multicast(struct link *link, const struct peer_message *message);
void link_unicast(struct link *link, const struct ibv_ah_attr *peer, uint32_t qpn,
		  const struct peer_message *message);

#endif
