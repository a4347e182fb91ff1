/* What a port knows of its SA: whether it has QoS on, and whether it has gone silent. */
#ifndef IBACMP_SA_STATE_H
#define IBACMP_SA_STATE_H

#include "sa_task.h"

struct sa_state {
	struct sa_activity activity;
	struct sa_task class_query; /* is also the probe */
	struct acm_timer *watchdog;
	bool is_watching;
	bool may_use_qos;
	bool routes_by_service;
	void (*went_silent)(struct port *port);
};

int sa_state_init(struct port *port, void (*went_silent)(struct port *port));
void sa_state_destroy(struct port *port);
/* For a new SM. Until it has spoken, the safe guess is that it has QoS on. */
void sa_state_start(struct port *port, uint64_t delay_ms);
void sa_state_stop(struct port *port);
/* False if a client that can fall back should get its error at once. */
bool sa_state_is_worth_asking(const struct port *port);
/* A client needs the SA: asks what is not yet known, and starts to watch for silence. */
void sa_state_hurry(struct port *port);

#endif
