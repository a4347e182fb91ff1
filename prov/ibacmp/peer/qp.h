/* The datagram queue pair through which an endpoint probes far ports and talks to its peers. */
#ifndef IBACMP_PEER_QP_H
#define IBACMP_PEER_QP_H

#include "../endpoint.h"
#include "packet.h"

/* Where a packet came from. None of it is to be trusted. */
struct sender {
	union ibv_gid gid;
	uint32_t qpn;
	uint16_t lid;
	uint8_t sl;
};

struct datagram {
	struct sender sender;
	size_t length;
	uint8_t packet[PEER_PACKET_SIZE];
};

/* Each has send slots of its own, so that a flood of requests from peers holds up nothing else. */
enum peer_lane {
	LANE_PROBES,
	LANE_REQUESTS,
	LANE_ANSWERS,
	LANE_COUNT
};

/* Zeroed, with the first two set, it has not been needed yet. */
struct peer_qp {
	struct endpoint *endpoint;
	struct task *reader; /* is woken when peer_qp_receive() has something to do */
	enum acm_qkey state;
	int error; /* why there is none */
	unsigned int failures;
	int64_t retry_ms;
	struct ibv_ah_attr group; /* that it is attached to, if the LID is set */
	struct peer_queues *queues;
};

/* Makes it at the first call, and after a failure once a pause is over. True if it is there. */
bool peer_qp_open(struct peer_qp *qp);
void peer_qp_close(struct peer_qp *qp);
/* Receives from this group, in place of any other. */
bool peer_qp_attach(struct peer_qp *qp, const struct ibv_ah_attr *group);
/* False if the packet is lost already. */
bool peer_qp_send(struct peer_qp *qp, enum peer_lane lane, const struct ibv_ah_attr *target,
		  uint32_t qpn, const void *packet);
/* The next packet from another sender, if there is one. Also replaces a failed queue pair. */
bool peer_qp_receive(struct peer_qp *qp, struct datagram *datagram);

#endif
