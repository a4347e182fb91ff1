/* Requests in normal form, whoever made them. */
#ifndef BROKER_RESOLVE_QUERY_H
#define BROKER_RESOLVE_QUERY_H

#include "broker/resolve/refusal.h"
#include "ipc/worker_messages.h"

enum asker {
	ASKER_TOOL, /* ib_acme, ibacmctl, or any client over TCP */
	ASKER_KERNEL,
	ASKER_LIBRDMACM,
	ASKER_LIBRDMACM_ELSEWHERE, /* in another network namespace, where an IP address means
				      another host */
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

#endif
