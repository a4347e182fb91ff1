/*
 * Subscribes to the SA's notices of ports coming and going, acts on them, and asks whether the SA
 * routes by service id. Nothing unsubscribes: a worker can be killed at any time, and the SA keeps
 * one subscription however often it is repeated.
 */
#include "ibacmp.h"

enum {
	/* A path that was fetched while the subscription was on its way counts as covered. */
	COVER_SLACK_MS = 2 * STAMP_TICK_MS,
	FAILURES_BEFORE_WARNING = 2,
	MAX_REFUSALS = 6,
	LATELY_MS = 2000,
};

static const uint16_t traps[] = {TRAP_PORT_OUT_OF_SERVICE, TRAP_PORT_IN_SERVICE};

static size_t news_slot(const union ibv_gid *gid)
{
	return hash_bytes(&gid->global.interface_id, sizeof(gid->global.interface_id)) % NEWS_SLOTS;
}

bool notices_since(const struct port *port, const union ibv_gid *gid, uint32_t news)
{
	const uint32_t elapsed = port->news - news;

	return port->news - port->news_of_all < elapsed ||
	       port->news - port->news_of_gid[news_slot(gid)] < elapsed;
}

enum cover notices_cover(const struct port *port, uint64_t age_ms)
{
	if (port->subscribed_count < ARRAY_SIZE(traps))
		return port->is_subscribing ? COVER_GAP : COVER_NONE;
	return age_ms <= acm_now_ms() - port->subscribed_ms + COVER_SLACK_MS ? COVER_FULL
									     : COVER_GAP;
}

/* A port that comes into service may have a new LID, so both traps end its paths. */
void notices_report(void *port_context, const struct umad_sa_packet *report)
{
	struct port *port = port_context;
	struct endpoint *endpoint;
	union ibv_gid gid;
	uint16_t trap;

	if (!sa_parse_report(report, &trap, &gid))
		return;
	port->news_of_gid[news_slot(&gid)] = ++port->news;
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling) {
		if (!path_cache_remove_gid(&endpoint->paths, gid) && settings.routes_from_peers)
			acm_revoke_leases(endpoint->host, &gid);
		if (trap == TRAP_PORT_IN_SERVICE)
			absences_forget_all(&endpoint->absences);
	}
}

static const struct acm_endpoint *subscription_prepare(struct sa_task *task,
						       struct umad_sa_packet *packet)
{
	struct port *port = task->owner;

	sa_build_subscription(packet, traps[task - port->subscriptions]);
	return TAILQ_FIRST(&port->endpoints)->host;
}

static bool subscription_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct port *port = task->owner;
	const uint8_t status = sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_ATTR_INFORM_INFO);
	const bool is_refusal = status != ACM_STATUS_ETIMEDOUT ||
				port->sa_answered_ms + LATELY_MS >= task->tried_ms;
	struct endpoint *endpoint;

	if (status) {
		/* An SA that keeps refusing, or answers all else, is not going to send notices. */
		if (is_refusal && ++port->refusals >= MAX_REFUSALS)
			port->is_subscribing = false;
		if (task == port->subscriptions && task->failures == FAILURES_BEFORE_WARNING)
			acm_write(0,
				  "%s: the SA has not accepted our subscription to port notices; "
				  "still trying, and checking cached paths more often meanwhile\n",
				  TAILQ_FIRST(&port->endpoints)->name);
		return false;
	}
	if (++port->subscribed_count < ARRAY_SIZE(traps))
		return true;
	port->is_subscribing = port->sa_is_silent = false;
	port->subscribed_ms = acm_now_ms();
	port->subscribed_news = ++port->news;
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		preload_renew(endpoint);
	return true;
}

static const struct acm_endpoint *class_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct port *port = task->owner;

	sa_build_class_query(packet);
	return TAILQ_FIRST(&port->endpoints)->host;
}

static bool class_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct port *port = task->owner;

	if (sa_parse_class(reply, &port->may_use_qos))
		return false;
	if (settings.service_routing == SERVICE_ROUTING_AUTO)
		port->service_id_counts = port->may_use_qos;
	port_report_status(port);
	return true;
}

int notices_init(struct port *port)
{
	static const struct sa_task_kind subscription = {subscription_prepare, subscription_accept};
	static const struct sa_task_kind class_query = {class_prepare, class_accept};

	for (size_t i = 0; i < ARRAY_SIZE(traps); i++)
		if (sa_task_init(&port->subscriptions[i], &subscription, port))
			return -ENOMEM;
	return sa_task_init(&port->class_query, &class_query, port);
}

void notices_destroy(struct port *port)
{
	for (size_t i = 0; i < ARRAY_SIZE(traps); i++)
		sa_task_destroy(&port->subscriptions[i]);
	sa_task_destroy(&port->class_query);
}

void notices_start(struct port *port, uint64_t delay_ms)
{
	port->subscribed_count = port->refusals = 0;
	port->is_subscribing = acm_port_gets_reports(port->host);
	port->sa_is_silent = false;
	/* Until the SA says otherwise, the safe guess is that it routes by service id. */
	port->service_id_counts = settings.service_routing != SERVICE_ROUTING_NO;
	for (size_t i = 0; i < ARRAY_SIZE(traps) && port->is_subscribing; i++)
		sa_task_start(&port->subscriptions[i], delay_ms);
	port->may_use_qos = true;
	port_report_status(port);
	sa_task_start(&port->class_query, delay_ms);
}

void notices_stop(struct port *port)
{
	for (size_t i = 0; i < ARRAY_SIZE(traps); i++)
		sa_task_stop(&port->subscriptions[i]);
	sa_task_stop(&port->class_query);
}

/* An SA that answers and still refuses is left to the back-off. */
void notices_hurry(struct port *port)
{
	for (size_t i = 0; i < ARRAY_SIZE(traps) && port->is_subscribing; i++)
		sa_task_hurry(&port->subscriptions[i]);
	if (port->class_query.failures <= FAILURES_BEFORE_WARNING)
		sa_task_hurry(&port->class_query);
}
