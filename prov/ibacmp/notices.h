/* A port's subscription to the SA's traps for ports that come and go. */
#ifndef IBACMP_NOTICES_H
#define IBACMP_NOTICES_H

#include "sa_task.h"

enum {
	TRAP_COUNT = 2
};

struct notices {
	enum acm_membership state;
	struct sa_task subscriptions[TRAP_COUNT];
	unsigned int accepted;
	bool may_have_gap; /* a path may have been fetched before the SA had the subscription */
	struct sa_task leftover_query;
	const char *problem; /* if it has failed */
};

int notices_init(struct port *port);
void notices_destroy(struct port *port);
/* For a new SM: subscribes, or else ends what an earlier run may have left. */
void notices_start(struct port *port, uint64_t delay_ms);
/* Unsubscribes. */
void notices_stop(struct port *port);
/* A path is about to be fetched, and is worth more once traps will follow it. */
void notices_hurry(struct port *port);
/* The subnet has proved larger, which can end the subscription. */
void notices_reconsider(struct port *port);
/* The subnet is small enough for traps, but the SM has no room for this port's Reports. */
bool notices_are_rationed(const struct port *port);
void notices_report(void *port_context, const struct umad_sa_packet *report);

#endif
