#include "task.h"

enum {
	FIRST_BACK_OFF_MS = 250,
	MAX_DOUBLINGS = 7,
};

static TAILQ_HEAD(, task) awake = TAILQ_HEAD_INITIALIZER(awake);
static int64_t began_us;

void turn_begin(void)
{
	began_us = (int64_t)acm_now_us();
}

void turn_end(void)
{
	struct task *task;

	while ((task = TAILQ_FIRST(&awake))) {
		TAILQ_REMOVE(&awake, task, link);
		task->is_awake = false;
		task->run(task);
	}
}

int64_t turn_us(void)
{
	return began_us;
}

int64_t turn_ms(void)
{
	return began_us / 1000;
}

void task_wake(struct task *task)
{
	if (!task->is_awake)
		TAILQ_INSERT_TAIL(&awake, task, link);
	task->is_awake = true;
}

static void timer_expired(void *task)
{
	turn_begin();
	task_wake(task);
	turn_end();
}

void task_wake_at(struct task *task, int64_t when_ms)
{
	if (!task->timer)
		task->timer = must(acm_timer_new(timer_expired, task));
	acm_timer_start(task->timer, (uint64_t)MAX(when_ms - turn_ms(), 0));
}

void task_stop(struct task *task)
{
	if (task->is_awake)
		TAILQ_REMOVE(&awake, task, link);
	if (task->timer)
		acm_timer_free(task->timer);
	*task = (struct task){.run = task->run};
}

void waiter_join(struct waiter *waiter, struct waiters *waiters, struct task *task)
{
	waiter_leave(waiter);
	waiter->task = task;
	LIST_INSERT_HEAD(waiters, waiter, link);
}

void waiter_leave(struct waiter *waiter)
{
	if (waiter->task)
		LIST_REMOVE(waiter, link);
	waiter->task = NULL;
}

void waiters_wake(struct waiters *waiters)
{
	struct waiter *waiter;

	LIST_FOREACH(waiter, waiters, link)
		task_wake(waiter->task);
}

void waiters_release(struct waiters *waiters)
{
	waiters_wake(waiters);
	while (!LIST_EMPTY(waiters))
		waiter_leave(LIST_FIRST(waiters));
}

int64_t back_off_ms(unsigned int failures)
{
	const uint64_t least = (uint64_t)FIRST_BACK_OFF_MS << MIN(failures - 1, MAX_DOUBLINGS);

	return (int64_t)(least + random_below(least));
}
