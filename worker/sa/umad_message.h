/* What is read from and written to a umad file. Nothing here has state or does I/O. */
#ifndef WORKER_SA_UMAD_MESSAGE_H
#define WORKER_SA_UMAD_MESSAGE_H

#include <util/base.h>

#include "ipc/worker_messages.h"

enum {
	SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data),
	SA_REPLY_MAX_BYTES = 16 << 20 /* 262,000 path records */
};

/* A reply that the kernel put together from RMPP segments goes on past the end. */
struct umad_message {
	struct ib_user_mad umad;
	struct umad_sa_packet mad;
};

enum umad_message_kind {
	UMAD_MESSAGE_NOISE,
	UMAD_MESSAGE_UNANSWERED, /* the kernel gave up on a request */
	UMAD_MESSAGE_REPLY,
	UMAD_MESSAGE_BUSY,
	UMAD_MESSAGE_NO_SA, /* a refusal from the kernel of a host whose SM has stopped */
	UMAD_MESSAGE_REPORT
};

/* Reads no more than `size` bytes. Only the SM is listened to. */
enum umad_message_kind umad_message_classify(const struct umad_message *packet, size_t size,
					     uint16_t sm_lid);

/* The kernel owns the upper half of a transaction id. */
static inline uint32_t umad_message_tid(const struct umad_message *packet)
{
	return (uint32_t)be64toh(packet->mad.mad_hdr.tid);
}

/* How many packets carried a reply of this size. Each RMPP segment repeats the SA's header. */
static inline size_t umad_message_segments(size_t size)
{
	const size_t records = size - offsetof(struct umad_message, mad.data);

	return MAX(howmany(records, UMAD_LEN_SA_DATA), 1U);
}

/* With a timeout of 0, no reply is expected. */
struct umad_message umad_message_to_sm(const struct umad_sa_packet *mad, const struct ipc_sm *sm,
				       __be64 subnet_prefix, uint32_t agent, uint32_t timeout_ms);

#endif
