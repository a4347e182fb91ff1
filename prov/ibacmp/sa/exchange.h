/* One request to the SA and its reply. The worker queues, retries and times it. */
#ifndef IBACMP_SA_EXCHANGE_H
#define IBACMP_SA_EXCHANGE_H

#include "../task.h"

/* A zeroed exchange is idle. */
struct sa_exchange {
	struct acm_sa_mad *mad;
	struct task *task;
	bool has_reply;
};

/* Wakes `task` when there is a reply, or none will come. False if it cannot be sent. */
bool sa_exchange_start(struct sa_exchange *exchange, const struct acm_endpoint *endpoint,
		       const struct umad_sa_packet *packet, uint32_t user, struct task *task);
/* Frees the reply, or loses interest in it. Also safe on an idle exchange. */
void sa_exchange_end(struct sa_exchange *exchange);

static inline const struct acm_sa_mad *sa_exchange_reply(const struct sa_exchange *exchange)
{
	return exchange->has_reply ? exchange->mad : NULL;
}

static inline bool sa_exchange_is_idle(const struct sa_exchange *exchange)
{
	return !exchange->mad;
}

#endif
