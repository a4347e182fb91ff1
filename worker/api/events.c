/* Lends the main loop's timers and watches to a provider. */
#include "worker/base/outbox.h"

struct acm_timer {
	struct timer timer;
	void (*expired)(void *context);
	void *context;
};

struct acm_watch {
	struct watch watch;
	void (*readable)(void *context);
	void *context;
};

uint64_t acm_now_ms(void)
{
	return now_ms();
}

uint64_t acm_now_us(void)
{
	return now_us();
}

static void timer_expired(struct timer *expired)
{
	const struct acm_timer *timer = CONTAINER_OF(expired, struct acm_timer, timer);

	timer->expired(timer->context);
	outbox_flush();
}

struct acm_timer *acm_timer_new(void (*expired)(void *context), void *context)
{
	struct acm_timer *timer = malloc(sizeof(*timer));

	if (timer)
		*timer = (struct acm_timer){{.expired = timer_expired}, expired, context};
	return timer;
}

void acm_timer_start(struct acm_timer *timer, uint64_t delay_ms)
{
	timer_start(&worker.loop, &timer->timer, delay_ms);
}

void acm_timer_stop(struct acm_timer *timer)
{
	timer_stop(&worker.loop, &timer->timer);
}

void acm_timer_free(struct acm_timer *timer)
{
	if (timer)
		acm_timer_stop(timer);
	free(timer);
}

static void watch_ready(struct watch *ready, uint32_t events)
{
	const struct acm_watch *watch = CONTAINER_OF(ready, struct acm_watch, watch);

	/* A descriptor whose other end has gone stays ready for good, so this call is its last. */
	if (events & EPOLLHUP)
		loop_remove(&worker.loop, ready);
	watch->readable(watch->context);
	outbox_flush();
}

struct acm_watch *acm_watch_new(int fd, void (*readable)(void *context), void *context)
{
	struct acm_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct acm_watch){{fd, EPOLLIN, watch_ready}, readable, context};
	if (!loop_add(&worker.loop, &watch->watch))
		return watch;
	free(watch);
	return NULL;
}

void acm_watch_free(struct acm_watch *watch)
{
	if (watch)
		loop_remove(&worker.loop, &watch->watch);
	free(watch);
}
