/* Whether a port's SA has QoS on, from its ClassPortInfo. */
#ifndef IBACMP_SA_CAPABILITIES_H
#define IBACMP_SA_CAPABILITIES_H

#include "errand.h"

struct sa_capabilities {
	struct sa_errand errand;
	const struct acm_endpoint *endpoint; /* any of the port's, to send from */
	bool may_use_qos;
	struct waiters watchers; /* are woken when that changes */
};

/* Until the SA has answered, the safe guess is that it has QoS on. */
void sa_capabilities_read(struct sa_capabilities *capabilities, int64_t delay_ms);
/* A client needs the SA, so an answer that is still owed is asked for now. */
void sa_capabilities_hurry(struct sa_capabilities *capabilities);

#endif
