/* Brings what is known of each port up to date, for the report by which health is judged. */
#include "broker/admin/health.h"

#include "broker/admin/admin.h"
#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/base/broker.h"
#include "broker/workers/binding.h"

enum {
	LEAST_INTERVAL_MS = 5000,
	INTERVAL_MS_PER_LID = 10, /* so that a whole subnet sends 100 probes a second */
	SUSPICIOUS_FAILURES = 3
};

/*
 * A look-up that must succeed. Only its failure convicts a provider, since any user can make
 * others fail. One runs at a time.
 */
static struct {
	uint64_t endpoint; /* 0 while none runs */
	uint64_t started_ms;
} self_test;

static bool is_due(const struct port *port, uint64_t last_ms)
{
	const uint64_t lids = MAX(MAX(port->lid, port->sm.lid), port->largest_lid);

	return !last_ms ||
	       turn_ms(&loop) - last_ms >= MAX(LEAST_INTERVAL_MS, lids * INTERVAL_MS_PER_LID);
}

static bool probe_is_open(const struct port *port)
{
	return port->binding && port->binding->id == port->probe.binding &&
	       port->sa_probes_ended == port->probe.ended_before;
}

uint64_t health_probe_age_ms(const struct port *port)
{
	return probe_is_open(port) ? turn_ms(&loop) - port->probe.sent_ms : 0;
}

uint8_t health_failed_self_test(const struct port *port)
{
	ARRAY_FOREACH(endpoint, port->endpoints, port->endpoint_count)
		if (endpoint->suspicion.failed_self_test)
			return endpoint->suspicion.failed_self_test;
	return ACM_STATUS_SUCCESS;
}

static void probe_if_due(struct port *port)
{
	if (probe_is_open(port) || !is_due(port, port->probe.sent_ms) ||
	    (port->sa_state != SA_UNKNOWN && !is_due(port, port->sa_heard_ms)) ||
	    port_probe_sa(port))
		return;
	port->probe.binding = port->binding->id;
	port->probe.ended_before = port->sa_probes_ended;
	port->probe.sent_ms = turn_ms(&loop);
}

static void self_test_ended(void *owner UNUSED, const struct answer *answer)
{
	const struct binding *binding = binding_find(self_test.endpoint);

	if (binding && answer_may_be_providers_fault(answer))
		binding->endpoint->suspicion.failed_self_test = answer->status;
	self_test.endpoint = 0;
}

static void self_test_answered(void *owner, const struct answer *answer)
{
	self_test_ended(owner, answer);
	admin_review();
}

/* The SM is a full member of the default partition. Elsewhere only this port is sure to be up. */
static void self_test_if_due(struct endpoint *endpoint)
{
	struct port *port = endpoint->port;
	const bool has_sm = (endpoint->pkey & PKEY_PARTITION_MASK) == PKEY_PARTITION_MASK;
	struct query query = {.question.form = QUESTION_BY_PATH, .wants_fresh = true};
	struct answer answer;

	if (self_test.endpoint || !endpoint->binding ||
	    endpoint->suspicion.failures < SUSPICIOUS_FAILURES ||
	    (!has_sm && !(endpoint->pkey & PKEY_FULL_MEMBER)) ||
	    !is_due(port, port->probe.self_test_ms))
		return;
	query.question.path.dlid = htobe16(has_sm ? port->sm.lid : port->lid);
	query.question.path.slid = htobe16(port->lid);
	query.question.path.pkey = htobe16(endpoint->pkey);
	query.port = port->number;
	COPY_TEXT(query.adapter, port->adapter->name);
	self_test.endpoint = endpoint->binding->id;
	self_test.started_ms = port->probe.self_test_ms = turn_ms(&loop);
	if (!request_start(&query, &administrator_user, self_test_answered, NULL, &answer))
		self_test_ended(NULL, &answer);
}

static void send_report(struct session *session)
{
	report_status(&session->channel, false);
	session_finish(session, 0, "");
}

static void wait_is_over(struct timer *timer)
{
	send_report(CONTAINER_OF(timer, struct session, deadline));
}

static void review_probes(struct session *session)
{
	if (self_test.endpoint && turn_ms(&loop) - self_test.started_ms < ADMIN_PROBE_WAIT_MS)
		return;
	for (const struct port *port = NULL; (port = host_next_port(port));)
		if (probe_is_open(port) && health_probe_age_ms(port) < ADMIN_PROBE_WAIT_MS)
			return;
	send_report(session);
}

void admin_health(struct session *session)
{
	for (struct port *port = NULL; (port = host_next_port(port));)
		probe_if_due(port);
	for (struct endpoint *endpoint = NULL; (endpoint = host_next_endpoint(endpoint));)
		self_test_if_due(endpoint);
	session_wait(session, review_probes, wait_is_over, ADMIN_PROBE_WAIT_MS);
	review_probes(session);
}
