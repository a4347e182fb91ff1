/* What becomes of look-ups: the counts, the history of failures, and the log at level 2. */
#ifndef BROKER_RESOLVE_TOTALS_H
#define BROKER_RESOLVE_TOTALS_H

#include "broker/resolve/query.h"
#include "broker/resolve/user.h"
#include "ipc/admin_messages.h"

struct totals {
	uint64_t counters[ACM_MAX_COUNTER];
	uint64_t results[ADMIN_STATUS_CODES];
	uint64_t served;	    /* look-ups of clients and the kernel that got a path */
	uint64_t served_without_sa; /* those of them while the SA was silent or absent */
	uint64_t lease_hits;
	uint64_t kernel_requests;
	uint64_t left_to_kernel;
	uint64_t in_flight;
	/* How long clients waited, in the buckets of SA_LATENCY_BOUNDS_US; not cumulative. */
	uint64_t waits[SA_LATENCY_BUCKETS];
	uint64_t wait_sum_us;
};

extern struct totals totals;

/* Records the end of a look-up. `query` is NULL if the request could not be read. */
void totals_record(const struct query *query, struct user *user, const struct answer *answer,
		   uint64_t waited_us);

/* Why a look-up failed, in a few words. */
const char *answer_cause(const struct answer *answer);
/* Whether it failed, and neither the destination, the user nor a dead SA accounts for that. */
bool answer_may_be_providers_fault(const struct answer *answer);

#endif
