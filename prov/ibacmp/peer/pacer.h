/*
 * Limits the rate of multicast requests, which wake every host, and lets users take turns. At most
 * resolve_depth are outstanding. One stops counting when it is answered or after 50 ms, and not at
 * its timeout, so a name that nobody has does not hold up the next.
 */
#ifndef IBACMP_PEER_PACER_H
#define IBACMP_PEER_PACER_H

#include <util/ledger.h>

#include "groups.h"

/* One request's place in the queue. Zeroed, it is idle. */
struct pacer_slot {
	struct peer_message request;
	struct ticket ticket;	      /* while it waits */
	TAILQ_ENTRY(pacer_slot) link; /* while it is outstanding */
	struct task *task;
	bool is_outstanding;
	unsigned int sends;
	int64_t sent_ms; /* the last of them */
};

struct pacer {
	struct task task;
	struct groups *groups;
	struct waiter for_groups;
	struct ledger waiting;
	TAILQ_HEAD(, pacer_slot) outstanding;
	size_t outstanding_count;
};

void pacer_init(struct pacer *pacer, struct groups *groups);
void pacer_destroy(struct pacer *pacer);
/* Wakes `slot->task` once it is sent. A slot that is already waiting moves to this user's queue. */
void pacer_submit(struct pacer *pacer, struct pacer_slot *slot, uint32_t user);
void pacer_cancel(struct pacer *pacer, struct pacer_slot *slot);

static inline bool pacer_is_waiting(const struct pacer_slot *slot)
{
	return slot->ticket.account != NULL;
}

#endif
