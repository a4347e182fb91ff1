/* How look-ups hand their results back, without knowing who waits for them. */
#ifndef IBACMP_WAITER_H
#define IBACMP_WAITER_H

#include "common.h"

/* A success with no path means: look in the cache again. */
struct outcome {
	uint8_t status;
	uint8_t cause; /* enum acm_cause */
	uint16_t mad_status;
	const struct ibv_path_record *path;
	enum acm_origin origin; /* of the path */
	uint64_t lease_ms;
};

/* From the shortest wait to the longest. */
enum wait_limit {
	WAIT_BRIEFLY,	  /* it has an answer from the cache already */
	WAIT_FOR_A_WHILE, /* its client may be able to ask the kernel instead */
	WAIT_TO_THE_END,
};

struct waiter {
	TAILQ_ENTRY(waiter) link;
	void (*resume)(struct waiter *waiter, const struct outcome *outcome);
	enum wait_limit limit;
};
TAILQ_HEAD(waiters, waiter);

static inline void waiters_move(struct waiters *to, struct waiters *from, enum wait_limit limit)
{
	QUEUE_FOREACH_SAFE(waiter, from, link)
		if (waiter->limit <= limit) {
			TAILQ_REMOVE(from, waiter, link);
			TAILQ_INSERT_TAIL(to, waiter, link);
		}
}

/* Resumes those with a limit up to `limit`. Each may start to wait again. */
static inline void waiters_resume(struct waiters *waiters, enum wait_limit limit,
				  const struct outcome *outcome)
{
	struct waiters taken = TAILQ_HEAD_INITIALIZER(taken);

	waiters_move(&taken, waiters, limit);
	QUEUE_FOREACH_SAFE(waiter, &taken, link)
		waiter->resume(waiter, outcome);
}

#define OUTCOME_TRY_AGAIN (&(const struct outcome){.status = ACM_STATUS_SUCCESS})
#define OUTCOME_CLOSED (&(const struct outcome){.status = ACM_STATUS_ENOTCONN})
#define OUTCOME_LIMIT \
	(&(const struct outcome){.status = ACM_STATUS_ENOMEM, .cause = ACM_CAUSE_LIMIT})
#define OUTCOME_SA_SILENT \
	(&(const struct outcome){.status = ACM_STATUS_ETIMEDOUT, .cause = ACM_CAUSE_SA_SILENT})

#endif
