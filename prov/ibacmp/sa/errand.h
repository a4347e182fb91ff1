/* A request to the SA that no client owns. It is repeated, ever more slowly, until it succeeds. */
#ifndef IBACMP_SA_ERRAND_H
#define IBACMP_SA_ERRAND_H

#include "exchange.h"

/* Zeroed, with `task.run` set, it is done. That function makes the three calls at the end. */
struct sa_errand {
	struct task task;
	struct sa_exchange exchange;
	bool is_pending;
	unsigned int failures;
	int64_t due_ms, failed_ms;
};

/* Starting and stopping both lose interest in a request that is out. */
void sa_errand_start(struct sa_errand *errand, int64_t delay_ms);
void sa_errand_stop(struct sa_errand *errand);
/* A client is waiting: cuts the delay or the back-off short. */
void sa_errand_hurry(struct sa_errand *errand);

bool sa_errand_is_due(const struct sa_errand *errand);
void sa_errand_send(struct sa_errand *errand, const struct acm_endpoint *endpoint,
		    const struct umad_sa_packet *packet);
void sa_errand_fail(struct sa_errand *errand);

#endif
