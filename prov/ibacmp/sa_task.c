/* Retries for joins, subscriptions and other requests that no single client owns. */
#include "sa_task.h"

#include "ledger.h"

enum {
	FIRST_BACKOFF_MS = 250,
	MAX_DOUBLINGS = 7, /* 32 s */
};

struct acm_sa_mad *sa_send(const struct acm_endpoint *endpoint, const struct umad_sa_packet *packet,
			   uint32_t user, void (*handler)(struct acm_sa_mad *), void *context)
{
	struct acm_sa_mad *mad = acm_alloc_sa_mad(endpoint, context, handler);

	if (!mad)
		return NULL;
	mad->sa_mad = *packet;
	if (!acm_send_sa_mad_for(mad, user))
		return mad;
	acm_free_sa_mad(mad);
	return NULL;
}

static void task_back_off(struct sa_task *task)
{
	const uint64_t delay = (uint64_t)FIRST_BACKOFF_MS << MIN(task->failures, MAX_DOUBLINGS);

	task->failures++;
	if (task->is_pending)
		acm_timer_start(task->timer, delay + random_below(delay));
}

static void task_answered(struct acm_sa_mad *mad)
{
	struct sa_task *task = mad->context;

	if (task) {
		task->mad = NULL;
		task->is_pending = false;
		if (!task->kind->accept(task, mad)) {
			task->is_pending = true;
			task_back_off(task);
		}
	}
	acm_free_sa_mad(mad);
}

static void task_send(void *context)
{
	struct sa_task *task = context;
	struct umad_sa_packet packet;
	const struct acm_endpoint *endpoint = task->kind->prepare(task, &packet);

	acm_timer_stop(task->timer);
	task->tried_ms = acm_now_ms();
	if (endpoint)
		task->mad = sa_send(endpoint, &packet, USER_PROVIDER, task_answered, task);
	if (!task->mad)
		task_back_off(task);
}

int sa_task_init(struct sa_task *task, const struct sa_task_kind *kind, void *owner)
{
	*task = (struct sa_task){.kind = kind, .owner = owner};
	task->timer = acm_timer_new(task_send, task);
	return task->timer ? 0 : -ENOMEM;
}

void sa_task_stop(struct sa_task *task)
{
	if (task->mad)
		task->mad->context = NULL;
	task->mad = NULL;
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
	if (task->is_pending && !task->mad &&
	    (!task->failures || acm_now_ms() - task->tried_ms >= FIRST_BACKOFF_MS))
		task_send(task);
}
