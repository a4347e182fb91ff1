/*
 * An SA is silent when paths are awaited and it answers nothing for a whole `timeout`. Halfway
 * through it is probed, so one lost packet is not taken for silence. It may be back before the
 * next probe, so a miss that finds no other query out is sent as a trial, and briefly waited for.
 */
#include "sa_state.h"

#include "endpoint.h"
#include "sa_messages.h"
#include "status.h"

enum {
	/* Leaves a twentieth of the `timeout` for the rest of the request. */
	SILENCE_PERCENT = 95,
	/* With a very short `timeout`, two lost packets would pass for silence. */
	LEAST_SILENCE_MS = 500,
	TRIAL_MS = 100,
	/* An SA that answers and still refuses is left to the back-off. */
	MAX_HURRIED_REFUSALS = 2,
};

static const struct acm_endpoint *class_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	sa_build_class_query(packet);
	return port_any_endpoint(task->owner);
}

static void set_qos(struct port *port, bool may_use_qos)
{
	struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		if (may_use_qos && !port->sa.may_use_qos)
			acm_revoke_leases(endpoint->acm, NULL);
	port->sa.may_use_qos = may_use_qos;
	port->sa.routes_by_service = settings.service_routing == CHOICE_AUTO
					     ? may_use_qos
					     : settings.service_routing == CHOICE_YES;
	status_report_port(port);
}

static bool class_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	bool has_qos;

	if (sa_parse_class(reply, &has_qos))
		return false;
	set_qos(task->owner, has_qos);
	return true;
}

static void probe(struct sa_state *sa)
{
	if (sa->class_query.is_pending)
		sa_task_hurry(&sa->class_query);
	else
		sa_task_start(&sa->class_query, 0);
}

static void watchdog_expired(void *context)
{
	struct port *port = context;
	struct sa_state *sa = &port->sa;
	const uint64_t quiet_ms = acm_now_ms() - sa->activity.quiet_since_ms;
	const uint64_t probe_ms = settings.timeout_ms / 2;
	const uint64_t all_tries_ms = settings.timeout_ms * (settings.retries + 1ULL);
	const uint64_t allowed_ms = MAX(settings.timeout_ms, MIN(all_tries_ms, LEAST_SILENCE_MS));
	const uint64_t silence_ms = sa->activity.is_silent ? 0 : allowed_ms * SILENCE_PERCENT / 100;

	sa->is_watching = sa->activity.awaited && quiet_ms < silence_ms;
	if (sa->activity.awaited && quiet_ms >= probe_ms)
		probe(sa);
	if (sa->is_watching) {
		acm_timer_start(sa->watchdog,
				(quiet_ms < probe_ms ? probe_ms : silence_ms) - quiet_ms);
	} else if (sa->activity.awaited) {
		sa->activity.is_silent = true;
		sa->went_silent(port);
	}
}

bool sa_state_is_worth_asking(const struct port *port)
{
	return !port->sa.activity.is_silent || !port->sa.activity.awaited;
}

void sa_state_hurry(struct port *port)
{
	struct sa_state *sa = &port->sa;

	if (sa->activity.is_silent) {
		if (sa_state_is_worth_asking(port)) {
			acm_timer_start(sa->watchdog, TRIAL_MS);
			sa->is_watching = true;
		}
		probe(sa);
		return;
	}
	if (sa->class_query.failures <= MAX_HURRIED_REFUSALS)
		sa_task_hurry(&sa->class_query);
	if (!sa->is_watching)
		acm_timer_start(sa->watchdog, settings.timeout_ms / 2);
	sa->is_watching = true;
}

void sa_state_start(struct port *port, uint64_t delay_ms)
{
	port->sa.activity.is_silent = false;
	port->sa.activity.quiet_since_ms = acm_now_ms();
	set_qos(port, true);
	sa_task_start(&port->sa.class_query, delay_ms);
}

void sa_state_stop(struct port *port)
{
	sa_task_stop(&port->sa.class_query);
}

int sa_state_init(struct port *port, void (*went_silent)(struct port *port))
{
	static const struct sa_task_kind class_query = {class_prepare, class_accept};

	port->sa.went_silent = went_silent;
	port->sa.watchdog = acm_timer_new(watchdog_expired, port);
	if (!port->sa.watchdog)
		return -ENOMEM;
	return sa_task_init(&port->sa.class_query, &class_query, port, &port->sa.activity);
}

void sa_state_destroy(struct port *port)
{
	sa_task_destroy(&port->sa.class_query);
	if (port->sa.watchdog)
		acm_timer_free(port->sa.watchdog);
}
