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

typedef void peer_receive_fn(void *context, const struct sender *sender, const void *packet,
			     size_t length);

struct peer_qp_config {
	const char *name; /* for the log */
	struct ibv_context *verbs;
	uint8_t port_number;
	uint16_t pkey;
	uint32_t send_depth;
	uint32_t recv_depth;
	void *context;
	peer_receive_fn *received;
	/* The queue pair has failed. It may be closed from within this call. */
	void (*broken)(void *context);
};

struct peer_qp;

int peer_qp_open(const struct peer_qp_config *config, struct peer_qp **opened);
/* Gives packets that are still queued a moment to leave. */
void peer_qp_close(struct peer_qp *queue);
uint32_t peer_qp_number(const struct peer_qp *queue);

/* Receives from and sends to this group, in place of any other. */
int peer_qp_attach(struct peer_qp *queue, const struct ibv_ah_attr *group);
/* Both may lose the packet, as the fabric may. */
void peer_qp_multicast(struct peer_qp *queue, const struct peer_message *message);
void peer_qp_unicast(struct peer_qp *queue, const struct ibv_ah_attr *peer, uint32_t qpn,
		     const struct peer_message *message);

#endif
