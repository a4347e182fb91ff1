/* What is read from and written to a umad file. Nothing here has state or does I/O. */
#ifndef WORKER_UMAD_PACKET_H
#define WORKER_UMAD_PACKET_H

#include <util/base.h>

#include "ipc/worker_messages.h"

enum {
	SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data),
	SA_REPLY_MAX_BYTES = 16 << 20 /* 262,000 path records */
};

/* A reply that the kernel put together from RMPP segments goes on past the end. */
struct umad_packet {
	struct ib_user_mad umad;
	struct umad_sa_packet mad;
};

enum umad_packet_kind {
	UMAD_PACKET_NOISE,
	UMAD_PACKET_UNANSWERED, /* the kernel gave up on a request */
	UMAD_PACKET_REPLY,
	UMAD_PACKET_BUSY,
	UMAD_PACKET_REPORT
};

/* Reads no more than `size` bytes. Only the SM is listened to. */
enum umad_packet_kind umad_packet_classify(const struct umad_packet *packet, size_t size,
					   uint16_t sm_lid);

/* The kernel owns the upper half of a transaction id. */
static inline uint32_t umad_packet_tid(const struct umad_packet *packet)
{
	return (uint32_t)be64toh(packet->mad.mad_hdr.tid);
}

/* With a timeout of 0, no reply is expected. */
struct umad_packet umad_packet_to_sm(const struct umad_sa_packet *mad, const struct ipc_sm *sm,
				     uint32_t agent, uint32_t timeout_ms);

#endif
