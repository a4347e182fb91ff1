/* Limits the rate of multicast requests, which wake every host, and lets users take turns. */
#ifndef IBACMP_PACER_H
#define IBACMP_PACER_H

#include <util/ledger.h>

#include "common.h"

/* One request's place in the queue. Zeroed, with `send` set, it is idle. */
struct pacer_slot {
	void (*send)(struct pacer_slot *slot);
	struct ticket ticket;
	TAILQ_ENTRY(pacer_slot) link;
	bool is_sent;
	uint64_t sent_ms;
};

struct pacer {
	struct ledger waiting;
	TAILQ_HEAD(, pacer_slot) sent;
	size_t sent_count;
	size_t depth;
	bool is_open;
	struct acm_timer *timer;
};

/* A pacer starts closed, and requests wait until it is opened. */
int pacer_init(struct pacer *pacer, size_t depth);
void pacer_destroy(struct pacer *pacer);
void pacer_set_open(struct pacer *pacer, bool is_open);
/* May call `send` at once. A slot that is already waiting moves to this user's queue. */
void pacer_submit(struct pacer *pacer, struct pacer_slot *slot, uint32_t user);
void pacer_cancel(struct pacer *pacer, struct pacer_slot *slot);

static inline bool pacer_is_waiting(const struct pacer_slot *slot)
{
	return slot->ticket.account != NULL;
}

#endif
