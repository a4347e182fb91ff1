#include "errand.h"

enum {
	HURRIED_INTERVAL_MS = 250
};

static void errand_plan(struct sa_errand *errand, int64_t delay_ms)
{
	errand->due_ms = turn_ms() + delay_ms;
	task_wake_at(&errand->task, errand->due_ms);
}

void sa_errand_start(struct sa_errand *errand, int64_t delay_ms)
{
	sa_exchange_end(&errand->exchange);
	errand->is_pending = true;
	errand->failures = 0;
	errand->failed_ms = LONG_AGO;
	errand_plan(errand, delay_ms);
}

void sa_errand_stop(struct sa_errand *errand)
{
	sa_exchange_end(&errand->exchange);
	errand->is_pending = false;
	task_stop(&errand->task);
}

void sa_errand_hurry(struct sa_errand *errand)
{
	if (errand->is_pending && turn_ms() - errand->failed_ms >= HURRIED_INTERVAL_MS) {
		errand->due_ms = turn_ms();
		task_wake(&errand->task);
	}
}

bool sa_errand_is_due(const struct sa_errand *errand)
{
	return errand->is_pending && sa_exchange_is_idle(&errand->exchange) &&
	       turn_ms() >= errand->due_ms;
}

void sa_errand_send(struct sa_errand *errand, const struct acm_endpoint *endpoint,
		    const struct umad_sa_packet *packet)
{
	if (!sa_exchange_start(&errand->exchange, endpoint, packet, USER_PROVIDER, &errand->task))
		sa_errand_fail(errand);
}

void sa_errand_fail(struct sa_errand *errand)
{
	sa_exchange_end(&errand->exchange);
	errand->failed_ms = turn_ms();
	errand_plan(errand, back_off_ms(++errand->failures));
}
