/* Retries for joins, subscriptions and other requests that no single client owns. */
#include "sa_task.h"

enum {
	FIRST_BACKOFF_MS = 250,
	MAX_DOUBLINGS = 7, /* 32 s */
};

static void task_back_off(struct sa_task *task)
{
	const uint64_t delay = (uint64_t)FIRST_BACKOFF_MS << MIN(task->failures, MAX_DOUBLINGS);

	task->failures++;
	if (task->is_pending)
		acm_timer_start(task->timer, delay + random_below(delay));
}

static void task_answered(struct sa_query *query, const struct acm_sa_mad *reply)
{
	struct sa_task *task = CONTAINER_OF(query, struct sa_task, query);

	task->is_pending = false;
	if (!task->kind->accept(task, reply)) {
		task->is_pending = true;
		task_back_off(task);
	}
}

static void task_send(void *context)
{
	struct sa_task *task = context;
	struct umad_sa_packet packet;
	const struct acm_endpoint *endpoint = task->kind->prepare(task, &packet);

	acm_timer_stop(task->timer);
	task->tried_ms = acm_now_ms();
	if (!endpoint || sa_query_send(&task->query, endpoint, &packet, USER_PROVIDER))
		task_back_off(task);
}

int sa_task_init(struct sa_task *task, const struct sa_task_kind *kind, void *owner,
		 struct sa_activity *activity)
{
	*task = (struct sa_task){.kind = kind,
				 .owner = owner,
				 .query = {.activity = activity, .done = task_answered}};
	task->timer = acm_timer_new(task_send, task);
	return task->timer ? 0 : -ENOMEM;
}

void sa_task_stop(struct sa_task *task)
{
	sa_query_cancel(&task->query);
	task->is_pending = false;
	acm_timer_stop(task->timer);
}

void sa_task_destroy(struct sa_task *task)
{
	if (!task->timer)
		return;
	sa_task_stop(task);
	acm_timer_free(task->timer);
	task->timer = NULL;
}

void sa_task_start(struct sa_task *task, uint64_t delay_ms)
{
	sa_task_stop(task);
	task->is_pending = true;
	task->failures = 0;
	if (delay_ms)
		acm_timer_start(task->timer, delay_ms);
	else
		task_send(task);
}

void sa_task_hurry(struct sa_task *task)
{
	if (task->is_pending && !task->query.mad &&
	    (!task->failures || acm_now_ms() - task->tried_ms >= FIRST_BACKOFF_MS))
		task_send(task);
}
