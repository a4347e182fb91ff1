#include "capabilities.h"

#include "messages.h"

enum {
	/* An SA that keeps refusing is left to the back-off. */
	MAX_HURRIED_FAILURES = 2
};

static void capabilities_run(struct task *task)
{
	struct sa_capabilities *capabilities =
		CONTAINER_OF(task, struct sa_capabilities, errand.task);
	struct sa_errand *errand = &capabilities->errand;
	const struct acm_sa_mad *reply = sa_exchange_reply(&errand->exchange);
	struct umad_sa_packet packet;

	if (sa_errand_is_due(errand)) {
		sa_build_class_query(&packet);
		sa_errand_send(errand, capabilities->endpoint, &packet);
	} else if (reply && sa_parse_class(reply, &capabilities->may_use_qos)) {
		sa_errand_fail(errand);
	} else if (reply) {
		sa_errand_stop(errand);
		waiters_wake(&capabilities->watchers);
	}
}

void sa_capabilities_read(struct sa_capabilities *capabilities, int64_t delay_ms)
{
	capabilities->errand.task.run = capabilities_run;
	capabilities->may_use_qos = true;
	waiters_wake(&capabilities->watchers);
	sa_errand_start(&capabilities->errand, delay_ms);
}

void sa_capabilities_hurry(struct sa_capabilities *capabilities)
{
	if (capabilities->errand.failures <= MAX_HURRIED_FAILURES)
		sa_errand_hurry(&capabilities->errand);
}
