#include "broker/clients/placement.h"

#include "broker/clients/lease.h"
#include "broker/clients/totals.h"
#include "broker/host/adapter.h"
#include "broker/workers/heartbeat.h"

bool query_find_source(const struct query *query, size_t partitions_tried, struct source *source)
{
	bool found = source_find(query, source);

	for (; found && partitions_tried; partitions_tried--)
		found = source_next_partition(query, source);
	return found;
}

/* The kernel keeps what it is told, so for its sake the events are read first. */
bool query_port_is_current(const struct query *query, const struct source *source)
{
	struct adapter *adapter = source->endpoint->port->adapter;

	return query->from_kernel ? adapter_is_current(adapter) : !adapter->is_outdated;
}

uint64_t query_address_id(const struct query *query, const struct source *source)
{
	return query->question.form == QUESTION_BY_ADDRESS ? source->address->binding->id : 0;
}

void answer_with_path(struct answer *answer, const struct query *query, const struct source *source,
		      const struct ibv_path_record *path)
{
	answer->path = *path;
	if (query->question.form != QUESTION_ASK_SA)
		answer->path.service_id = query->question.path.service_id;
	if (query_picks_source(query))
		answer->picked_source = source->address->key;
}

static bool is_open(const struct binding *binding)
{
	return binding && !binding->error;
}

static bool has_failed(const struct binding *binding)
{
	return binding && binding->error;
}

static bool source_is_served(const struct source *source)
{
	const struct binding *endpoint = source->endpoint->binding;

	return is_open(endpoint) && provider_is_running(endpoint->provider) &&
	       (!source->address || is_open(source->address->binding));
}

static bool answer_from_lease(const struct query *query, struct source source,
			      struct answer *answer)
{
	const struct ibv_path_record *path = NULL;

	do
		if (source_is_served(&source))
			path = lease_find(source.endpoint->binding,
					  query_address_id(query, &source), &query->question);
	while (!path && source_next_partition(query, &source));
	if (!path)
		return false;
	answer->from_provider = true;
	answer_with_path(answer, query, &source, path);
	source.endpoint->counters[ACM_CNTR_RESOLVE]++;
	source.endpoint->counters[ACM_CNTR_ROUTE_CACHE]++;
	totals.counters[ACM_CNTR_ROUTE_CACHE]++;
	totals.lease_hits++;
	provider_expect(source.endpoint->binding->provider);
	return true;
}

static enum placement refuse(struct answer *answer, enum refusal refusal)
{
	*answer = answer_refused(refusal);
	return PLACEMENT_ANSWERED;
}

/* For a source that no worker can answer for just now. */
static enum placement place_unserved(const struct query *query, const struct source *source,
				     struct answer *answer)
{
	const struct port *port = source->endpoint->port;

	if (has_failed(port->binding) || has_failed(source->endpoint->binding) ||
	    (source->address && has_failed(source->address->binding)))
		return refuse(answer, REFUSAL_NOT_OPENED);
	if (port->provider
		    ? !provider_is_running(port->provider) && !provider_is_coming(port->provider)
		    : !providers_are_unknown())
		return refuse(answer, REFUSAL_NO_WORKER);
	/* The kernel has a quicker way than waiting. */
	if (query->from_kernel)
		return refuse(answer, REFUSAL_PORT_CHANGING);
	return query->no_delay ? refuse(answer, REFUSAL_NOT_CACHED) : PLACEMENT_WAIT;
}

enum placement query_place(const struct query *query, size_t partitions_tried,
			   struct source *source, struct answer *answer)
{
	enum refusal refusal = query->refusal;
	bool may_use_lease = !query->wants_fresh;

	if (!refusal && !query_find_source(query, partitions_tried, source))
		refusal = REFUSAL_NO_SOURCE;
	if (!refusal && query->from_librdmacm)
		refusal = source_kernel_knows_more(query, source);
	/* The look-up makes the SA say whether it has QoS on, and the answer is judged by that. */
	if (refusal == REFUSAL_QOS && source->endpoint->port->sa_state == SA_UNKNOWN)
		may_use_lease = false;
	else if (refusal)
		return refuse(answer, refusal);
	if (!source_is_served(source) || !query_port_is_current(query, source))
		return place_unserved(query, source, answer);
	if (provider_is_suspect(source->endpoint->binding->provider)) {
		if (source_has_fallback(query, source))
			return refuse(answer, REFUSAL_WORKER_BUSY);
		return query->no_delay ? refuse(answer, REFUSAL_NOT_CACHED) : PLACEMENT_SEND;
	}
	*answer = answer_refused(REFUSAL_NONE);
	return may_use_lease && answer_from_lease(query, *source, answer) ? PLACEMENT_ANSWERED
									  : PLACEMENT_SEND;
}
