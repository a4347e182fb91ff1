#include "broker/resolve/placement.h"

#include <util/key.h>

#include "broker/resolve/librdmacm.h"
#include "broker/resolve/totals.h"
#include "broker/workers/heartbeat.h"
#include "broker/workers/lease.h"

uint64_t query_address_id(const struct query *query, const struct source *source)
{
	return query->question.form == QUESTION_BY_ADDRESS ? source->address->binding->id : 0;
}

void answer_with_path(struct answer *answer, const struct query *query, const struct source *source,
		      const struct ibv_path_record *path)
{
	const uint8_t sa_state = source->endpoint->port->sa_state;

	if (query->question.form != QUESTION_ASK_SA && !query->wants_fresh) {
		totals.served++;
		totals.served_without_sa += sa_state == SA_SILENT || sa_state == SA_ABSENT;
	}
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

static const struct ibv_path_record *leased_path(const struct query *query,
						 const struct source *source)
{
	return source_is_served(source) && !source->endpoint->port->adapter->is_outdated
		       ? lease_find(source->endpoint->binding, query_address_id(query, source),
				    &query->question)
		       : NULL;
}

/* A later source has a lease on this question only if those before it had no path. */
static bool answer_from_lease(const struct query *query, size_t skipped, struct source source,
			      struct answer *answer)
{
	const struct ibv_path_record *path = leased_path(query, &source);

	while (!path && source_find(query, ++skipped, &source))
		path = leased_path(query, &source);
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
	if (query->asker == ASKER_KERNEL)
		return refuse(answer, REFUSAL_PORT_CHANGING);
	return query->no_delay ? refuse(answer, REFUSAL_NOT_CACHED) : PLACEMENT_WAIT;
}

enum placement query_place(const struct query *query, size_t skipped, struct source *source,
			   struct answer *answer)
{
	bool may_use_lease = !query->wants_fresh;
	enum refusal refusal;

	if (query->asker == ASKER_LIBRDMACM_ELSEWHERE && key_is_ip(&query->question.destination))
		return refuse(answer, REFUSAL_NAMESPACE);
	if (!source_find(query, skipped, source))
		return refuse(answer, REFUSAL_NO_SOURCE);
	refusal = librdmacm_refusal(query, source);
	/* The look-up makes the SA say whether it has QoS on, and the answer is judged by that. */
	if (refusal == REFUSAL_QOS && source->endpoint->port->sa_state == SA_UNKNOWN)
		may_use_lease = false;
	else if (refusal)
		return refuse(answer, refusal);
	if (!source_is_served(source) || source->endpoint->port->adapter->is_outdated)
		return place_unserved(query, source, answer);
	if (provider_is_suspect(source->endpoint->binding->provider)) {
		if (asker_has_fallback(query, source))
			return refuse(answer, REFUSAL_WORKER_BUSY);
		return query->no_delay ? refuse(answer, REFUSAL_NOT_CACHED) : PLACEMENT_SEND;
	}
	*answer = answer_refused(REFUSAL_NONE);
	return may_use_lease && answer_from_lease(query, skipped, *source, answer)
		       ? PLACEMENT_ANSWERED
		       : PLACEMENT_SEND;
}
