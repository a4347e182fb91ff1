/* A request to the SA that is repeated, ever more slowly, until its answer is accepted. */
#ifndef IBACMP_SA_TASK_H
#define IBACMP_SA_TASK_H

#include "sa_query.h"

struct sa_task;

struct sa_task_kind {
	/* Builds the request and returns the endpoint to send it from, or NULL to try later. */
	const struct acm_endpoint *(*prepare)(struct sa_task *task, struct umad_sa_packet *packet);
	/* Returns true if the task is done. */
	bool (*accept)(struct sa_task *task, const struct acm_sa_mad *reply);
};

struct sa_task {
	const struct sa_task_kind *kind;
	void *owner;
	struct acm_timer *timer;
	struct sa_query query;
	bool is_pending;
	unsigned int failures;
	uint64_t tried_ms;
};

int sa_task_init(struct sa_task *task, const struct sa_task_kind *kind, void *owner,
		 struct sa_activity *activity);
/* Also safe on a zeroed task. */
void sa_task_destroy(struct sa_task *task);
/* Starting and stopping both disown a request in flight. */
void sa_task_start(struct sa_task *task, uint64_t delay_ms);
void sa_task_stop(struct sa_task *task);
/* A client is waiting: cuts jitter and back-off short. */
void sa_task_hurry(struct sa_task *task);

#endif
