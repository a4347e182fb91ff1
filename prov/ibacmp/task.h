/*
 * The provider runs on one thread, in turns: one for each call from the worker. A turn reads the
 * clock once, and ends by running the tasks that were woken in it, one after the other.
 *
 * A task is a state machine, such as a request, a query or a probe. No task runs inside another, so
 * nothing is freed under a caller's feet. A task may be woken for no reason, so it always looks at
 * what it is waiting for.
 */
#ifndef IBACMP_TASK_H
#define IBACMP_TASK_H

#include "common.h"

/* Zeroed, with `run` set, it is asleep. */
struct task {
	void (*run)(struct task *task);
	TAILQ_ENTRY(task) link;
	bool is_awake;
	struct acm_timer *timer;
};

/* A task's place among those that wait for one thing. A zeroed waiter is not waiting. */
struct waiter {
	struct task *task; /* while it waits */
	LIST_ENTRY(waiter) link;
};
LIST_HEAD(waiters, waiter);

void turn_begin(void);
void turn_end(void);
int64_t turn_ms(void);
int64_t turn_us(void);

void task_wake(struct task *task);
/* Replaces any earlier time. A time that has come wakes it in a later turn. */
void task_wake_at(struct task *task, int64_t when_ms);
/* It will not run again unless it is woken anew. */
void task_stop(struct task *task);

void waiter_join(struct waiter *waiter, struct waiters *waiters, struct task *task);
void waiter_leave(struct waiter *waiter);
/* They go on waiting after the first, and have left after the second. */
void waiters_wake(struct waiters *waiters);
void waiters_release(struct waiters *waiters);

static inline bool waiter_is_waiting(const struct waiter *waiter)
{
	return waiter->task != NULL;
}

/* The pause after something has failed this often in a row: from a quarter to 64 seconds. */
int64_t back_off_ms(unsigned int failures);

#endif
