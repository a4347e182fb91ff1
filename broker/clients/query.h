/* Requests in normal form, whoever made them, and the codecs that lead to and from that form. */
#ifndef BROKER_CLIENTS_QUERY_H
#define BROKER_CLIENTS_QUERY_H

#include <linux/netlink.h>

#include <rdma/rdma_netlink.h>

#include "broker/clients/refusal.h"
#include "broker/monitor/kernel_replies.h"
#include "ipc/worker_messages.h"

enum asker {
	ASKER_TOOL, /* ib_acme, ibacmctl, or any client over TCP */
	ASKER_KERNEL,
	ASKER_LIBRDMACM,
	ASKER_LIBRDMACM_ELSEWHERE, /* in another network namespace */
};

struct query {
	struct question question;
	struct acm_key source; /* by address; type 0 has the routing table pick */
	bool no_delay;
	bool wants_fresh; /* no cache is to be used */
	bool wants_table; /* with `wants_fresh`, one of the SA's is to be fetched */
	enum asker asker;
	uint8_t port; /* with `adapter`, the port that must serve it; 0 for any */
	char adapter[IPC_NAME_SIZE];
};

struct answer {
	uint8_t status;
	bool from_provider;
	struct ibv_path_record path;
	struct acm_key picked_source; /* type 0 unless the daemon picked it */
	enum refusal refusal;
	/* Zero unless a worker has just answered. */
	struct acm_trace trace;
	struct acm_steps steps;
};

static inline bool query_picks_source(const struct query *query)
{
	return query->question.form == QUESTION_BY_ADDRESS && !query->source.type;
}

static inline struct answer answer_refused(enum refusal refusal)
{
	return (struct answer){.status = refusal ? refusal_status(refusal) : 0, .refusal = refusal};
}

/* client_codec.c */

enum frame {
	FRAME_WHOLE,
	FRAME_OVERSIZE, /* refuse it, and pass over its bytes */
	FRAME_LOST,	/* refuse it; there is no telling where the next one starts */
};

/* Judges a header, and stores the length of its message. */
enum frame client_frame(const struct acm_hdr *header, size_t *length);

/* Returns the status of a RESOLVE request of `length` bytes. */
uint8_t client_parse_resolve(const struct acm_msg *request, size_t length, struct query *query);

/* These fill in a reply and return its length. */
size_t client_reply_header(struct acm_hdr *reply, const struct acm_hdr *request, uint8_t status,
			   size_t length);
size_t client_reply_resolve(struct acm_msg *reply, const struct acm_msg *request, size_t length,
			    const struct answer *answer);

/* kernel_codec.c */

/* What a reply needs to know of its request. */
struct kernel_ticket {
	uint32_t sequence;
	enum kernel_reply_kind kind; /* if there is a path */
};

/* Returns the status. The ticket is good even if the query is not. */
uint8_t kernel_parse(struct nlmsghdr *message, struct kernel_ticket *ticket, struct query *query);
void kernel_reply_build(struct kernel_reply *reply, const struct kernel_ticket *ticket,
			const struct answer *answer);

#endif
