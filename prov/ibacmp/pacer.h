/* Limits the rate of multicast requests, which wake every host, and lets users take turns. */
#ifndef IBACMP_PACER_H
#define IBACMP_PACER_H

#include "ledger.h"

/* One request's place in the queue. A zeroed ticket is idle. */
struct ticket {
	TAILQ_ENTRY(ticket) link;
	struct account *account; /* while it waits */
	bool is_sent;
	uint64_t sent_ms;
};

struct pacer {
	struct ledger ledger;
	TAILQ_HEAD(, account) turns;
	TAILQ_HEAD(, ticket) sent;
	size_t sent_count;
	size_t depth;
	bool is_open;
	struct acm_timer *timer;
	void (*send)(struct ticket *ticket);
};

/* A pacer starts closed, and tickets wait until it is opened. */
int pacer_init(struct pacer *pacer, size_t depth, void (*send)(struct ticket *ticket));
void pacer_destroy(struct pacer *pacer);
void pacer_set_open(struct pacer *pacer, bool is_open);
/* May call `send` at once. A ticket that is already waiting moves to this user's queue. */
void pacer_submit(struct pacer *pacer, struct ticket *ticket, uint32_t user);
void pacer_cancel(struct pacer *pacer, struct ticket *ticket);

#endif
