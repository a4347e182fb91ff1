/*
 * Timers form a pairing heap, so starting one cannot fail. They share a timerfd, which keeps a
 * timeout, and the cost of arming it, out of every epoll_wait().
 */
#include "ipc/lib/loop.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <time.h>

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t now_ms(void)
{
	return now_us() / 1000;
}

uint64_t now_ms_roughly(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static struct timer *heap_merge(struct timer *a, struct timer *b)
{
	struct timer *top, *below;

	if (!a || !b)
		return a ? a : b;
	top = b->due_ms < a->due_ms ? b : a;
	below = top == a ? b : a;
	below->previous = top;
	below->sibling = top->child;
	if (top->child)
		top->child->previous = below;
	top->child = below;
	return top;
}

static struct timer *heap_take_first(struct timer **siblings)
{
	struct timer *first = *siblings;

	if (first) {
		*siblings = first->sibling;
		first->sibling = first->previous = NULL;
	}
	return first;
}

static struct timer *heap_merge_siblings(struct timer *siblings)
{
	struct timer *pairs = NULL, *top = NULL;

	while (siblings) {
		struct timer *pair = heap_take_first(&siblings);

		pair = heap_merge(pair, heap_take_first(&siblings));
		pair->sibling = pairs;
		pairs = pair;
	}
	while (pairs)
		top = heap_merge(top, heap_take_first(&pairs));
	return top;
}

void timer_stop(struct loop *loop, struct timer *timer)
{
	if (!timer_is_running(timer))
		return;
	if (timer == loop->timers)
		loop->timers = NULL;
	else if (timer->previous->child == timer)
		timer->previous->child = timer->sibling;
	else
		timer->previous->sibling = timer->sibling;
	if (timer->sibling)
		timer->sibling->previous = timer->previous;
	loop->timers = heap_merge(loop->timers, heap_merge_siblings(timer->child));
	*timer = (struct timer){.expired = timer->expired};
}

void timer_start(struct loop *loop, struct timer *timer, uint64_t delay_ms)
{
	timer_stop(loop, timer);
	timer->due_ms = now_ms() + MIN(delay_ms, UINT64_C(1) << 42);
	loop->timers = heap_merge(loop->timers, timer);
}

static void clock_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct loop *loop = CONTAINER_OF(watch, struct loop, clock);
	const uint64_t now = turn_ms(loop);
	uint64_t expiries;

	if (read(watch->fd, &expiries, sizeof(expiries)) < 0)
		return;
	loop->clock_due_ms = 0;
	/* Bounded, so that a timer which keeps restarting itself cannot starve the watches. */
	for (int i = 0; i < 1024 && loop->timers && loop->timers->due_ms <= now; i++) {
		struct timer *timer = loop->timers;

		timer_stop(loop, timer);
		timer->expired(timer);
	}
}

/* The clock is only ever moved forward in time by firing; an early wake-up is harmless. */
static void clock_arm(struct loop *loop)
{
	const uint64_t due = loop->timers ? loop->timers->due_ms : 0;

	if (due && (!loop->clock_due_ms || due < loop->clock_due_ms)) {
		const struct itimerspec when = {
			.it_value = {(time_t)(due / 1000), (long)(due % 1000) * 1000000}};

		timerfd_settime(loop->clock.fd, TFD_TIMER_ABSTIME, &when, NULL);
		loop->clock_due_ms = due;
	}
}

int loop_open(struct loop *loop)
{
	int error;

	*loop = (struct loop){
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.clock = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), EPOLLIN,
			  clock_ready},
		.turn_us = now_us(),
	};
	error = loop->epoll_fd < 0 || loop->clock.fd < 0 ? -errno : loop_add(loop, &loop->clock);
	if (error)
		loop_close(loop);
	return error;
}

void loop_close(struct loop *loop)
{
	close_fd(&loop->clock.fd);
	close_fd(&loop->epoll_fd);
}

void loop_turn(struct loop *loop)
{
	clock_arm(loop);
	loop->batch_size =
		epoll_wait(loop->epoll_fd, loop->batch, LOOP_BATCH, loop->has_work ? 0 : -1);
	loop->turn_us = now_us();
	for (loop->batch_next = 0; loop->batch_next < loop->batch_size;) {
		const struct epoll_event event = loop->batch[loop->batch_next++];
		struct watch *watch = event.data.ptr;

		if (watch)
			watch->ready(watch, event.events);
	}
}

int loop_add(struct loop *loop, struct watch *watch)
{
	struct epoll_event event = {.events = watch->events, .data.ptr = watch};

	return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

void loop_change(struct loop *loop, struct watch *watch, uint32_t events)
{
	struct epoll_event event = {.events = events, .data.ptr = watch};

	if (watch->events != events && !epoll_ctl(loop->epoll_fd, EPOLL_CTL_MOD, watch->fd, &event))
		watch->events = events;
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	for (int i = loop->batch_next; i < loop->batch_size; i++)
		if (loop->batch[i].data.ptr == watch)
			loop->batch[i].data.ptr = NULL;
}
