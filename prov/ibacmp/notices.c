#include "notices.h"

#include "endpoint.h"
#include "sa_messages.h"
#include "status.h"

enum {
	/* OpenSM has room for this many MADs that await a reply, and can crash on the next. */
	SM_OUTSTANDING_MADS = 1000,
	FAILURES_BEFORE_WARNING = 2,
	MAX_HURRIED_FAILURES = 6,
};

static const uint16_t traps[TRAP_COUNT] = {UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
					   UMAD_SM_GID_IN_SERVICE_TRAP};

/* A port that comes into service may have a new LID, so both traps end its paths. */
void notices_report(void *port_context, const struct umad_sa_packet *report)
{
	struct port *port = port_context;
	struct endpoint *endpoint;
	union ibv_gid gid;
	uint16_t trap;

	if (!sa_parse_report(report, &trap, &gid))
		return;
	change_log_add(&port->path_changes, &gid);
	change_log_add(&port->address_changes, &gid);
	if (trap == UMAD_SM_GID_IN_SERVICE_TRAP)
		negative_clear(&port->failures);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
		if (path_cache_remove_gid(&endpoint->paths, gid))
			status_report_soon(endpoint);
		else if (settings.routes_from_peers)
			acm_revoke_leases(endpoint->acm, &gid);
	}
}

static void set_state(struct port *port, enum acm_membership state, const char *problem)
{
	port->notices.state = state;
	port->notices.problem = problem;
	status_report_port(port);
}

static bool suit_the_subnet(const struct port *port)
{
	return port_subnet_size(port) <= SMALL_SUBNET_SIZE && !port->is_virtual;
}

/*
 * Each port that comes or goes is a Report to every subscriber, and one that has lost power answers
 * none. Going by LID bounds the subscribers with no talk between them.
 */
bool notices_are_rationed(const struct port *port)
{
	const uint32_t rank = (uint32_t)port->attributes.lid >> port->attributes.lmc;

	return settings.notices == CHOICE_AUTO && suit_the_subnet(port) &&
	       rank * subnet_size_at_most(port) > SM_OUTSTANDING_MADS;
}

static bool are_wanted(const struct port *port)
{
	if (settings.notices != CHOICE_AUTO)
		return settings.notices == CHOICE_YES;
	return suit_the_subnet(port) && !notices_are_rationed(port);
}

static const struct acm_endpoint *subscription_prepare(struct sa_task *task,
						       struct umad_sa_packet *packet)
{
	struct port *port = task->owner;

	port->history.has_no_subscription = false;
	sa_build_subscription(packet, traps[task - port->notices.subscriptions], true);
	return port_any_endpoint(port);
}

static void subscription_fail(struct port *port, const struct sa_task *task)
{
	port->notices.may_have_gap = true;
	if (task->failures < FAILURES_BEFORE_WARNING ||
	    port->notices.state == ACM_MEMBERSHIP_FAILED)
		return;
	acm_write(0,
		  "%s: the SA has not accepted our subscription to port notices; still trying, and "
		  "checking cached paths more often meanwhile\n",
		  TAILQ_FIRST(&port->endpoints)->name);
	set_state(port, ACM_MEMBERSHIP_FAILED, "the SA has not accepted the subscription to traps");
}

static bool subscription_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct port *port = task->owner;
	struct endpoint *endpoint;

	if (sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_ATTR_INFORM_INFO)) {
		subscription_fail(port, task);
		return false;
	}
	if (++port->notices.accepted < TRAP_COUNT)
		return true;
	/* The worker repeats a lost request by itself, so a late reply may also mean a gap. */
	port->notices.may_have_gap |= acm_now_ms() - task->tried_ms >= settings.timeout_ms;
	/* A LID that a peer gave has not waited for the subscription, as a query does. */
	if (settings.routes_from_peers)
		change_log_add(&port->address_changes, NULL);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
		if (port->notices.may_have_gap)
			path_cache_suspect_older(&endpoint->paths, stamp_now() + 1, false);
		if (settings.routes_from_peers)
			acm_revoke_leases(endpoint->acm, NULL);
	}
	set_state(port, ACM_MEMBERSHIP_ACTIVE, NULL);
	return true;
}

/* If one is lost, the query for leftovers finds it when the port next opens. */
static void unsubscribe(const struct port *port)
{
	struct umad_sa_packet packet;

	ARRAY_FOREACH(trap, traps, TRAP_COUNT) {
		sa_build_subscription(&packet, *trap, false);
		acm_post_sa_mad(port->acm, &packet);
	}
}

/* OpenSM logs an error for each subscription that is ended and never was, so ask first. */
static const struct acm_endpoint *leftover_prepare(struct sa_task *task,
						   struct umad_sa_packet *packet)
{
	struct port *port = task->owner;

	sa_build_subscription_query(packet, &port->gid);
	return port_any_endpoint(port);
}

static bool leftover_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct port *port = task->owner;
	const uint16_t status = sa_mad_status(reply);

	if (!sa_was_reached(reply))
		return task->failures >= MAX_HURRIED_FAILURES;
	if (!status || status >> 8 == UMAD_SA_STATUS_TOO_MANY_RECORDS)
		unsubscribe(port);
	else
		port->history.has_no_subscription = true;
	return true;
}

static void tasks_stop(struct notices *notices)
{
	ARRAY_FOREACH(task, notices->subscriptions, TRAP_COUNT)
		sa_task_stop(task);
	sa_task_stop(&notices->leftover_query);
	notices->accepted = 0;
	notices->may_have_gap = false;
}

void notices_start(struct port *port, uint64_t delay_ms)
{
	struct notices *notices = &port->notices;

	tasks_stop(notices);
	if (!are_wanted(port)) {
		set_state(port, ACM_MEMBERSHIP_UNWANTED, NULL);
		/* With another program taking the Reports, the subscriptions would be its own. */
		if (!port->history.has_no_subscription &&
		    (settings.notices == CHOICE_NO || acm_port_gets_reports(port->acm)))
			sa_task_start(&notices->leftover_query, delay_ms);
	} else if (acm_port_gets_reports(port->acm)) {
		set_state(port, ACM_MEMBERSHIP_PENDING, NULL);
		ARRAY_FOREACH(task, notices->subscriptions, TRAP_COUNT)
			sa_task_start(task, delay_ms);
	} else {
		set_state(port, ACM_MEMBERSHIP_FAILED,
			  "another program takes the port's Reports from the SA");
	}
}

void notices_stop(struct port *port)
{
	const struct sa_task *first = port->notices.subscriptions;

	if (port->notices.accepted || first->query.mad || (first->is_pending && first->failures))
		unsubscribe(port);
	tasks_stop(&port->notices);
	set_state(port, ACM_MEMBERSHIP_UNWANTED, NULL);
}

void notices_reconsider(struct port *port)
{
	struct endpoint *endpoint;

	if (port->notices.state == ACM_MEMBERSHIP_UNWANTED || are_wanted(port))
		return;
	notices_stop(port);
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		acm_revoke_leases(endpoint->acm, NULL);
}

void notices_hurry(struct port *port)
{
	ARRAY_FOREACH(task, port->notices.subscriptions, TRAP_COUNT)
		if (task->failures < MAX_HURRIED_FAILURES)
			sa_task_hurry(task);
}

int notices_init(struct port *port)
{
	static const struct sa_task_kind subscription = {subscription_prepare, subscription_accept};
	static const struct sa_task_kind leftovers = {leftover_prepare, leftover_accept};

	ARRAY_FOREACH(task, port->notices.subscriptions, TRAP_COUNT)
		if (sa_task_init(task, &subscription, port, &port->sa.activity))
			return -ENOMEM;
	return sa_task_init(&port->notices.leftover_query, &leftovers, port, &port->sa.activity);
}

void notices_destroy(struct port *port)
{
	ARRAY_FOREACH(task, port->notices.subscriptions, TRAP_COUNT)
		sa_task_destroy(task);
	sa_task_destroy(&port->notices.leftover_query);
}
