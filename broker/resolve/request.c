/*
 * A query that no lease covers becomes a request. It either waits for a worker to come, or is with
 * one. Whenever that worker, its port or its SM changes, the request is placed again, as if new.
 */
#include "broker/resolve/request.h"

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/adapter.h"
#include "broker/resolve/librdmacm.h"
#include "broker/resolve/placement.h"
#include "broker/workers/heartbeat.h"
#include "broker/workers/lease.h"

enum {
	KERNEL_DEADLINE_MS = 1500, /* it would wait for 2 s */
	SUBNET_TIMEOUT_MS = 1100,  /* what providers usually add to each try */
	DEADLINE_SLACK_MS = 1000,
	/* An asker with another way waits this long for a worker, and then only for a live one. */
	FALLBACK_WAIT_MS = 400,
	FALLBACK_CHECK_MS = 100,
	MAX_DEATHS = 2, /* by then, the request may be what kills them */
	STATUS_UNASSIGNED = 4,
};

struct request {
	struct table_link by_id;
	TAILQ_ENTRY(request) link;
	struct timer timer;
	struct query query;
	struct user *user;
	struct account *account;
	request_done_fn *done;
	void *owner;
	uint64_t started_us, deadline_ms;
	unsigned deaths;
	size_t sources_tried;

	/* While a worker has it. */
	struct provider *provider;
	uint64_t worker_serial;
	uint64_t id;
	uint64_t source_id;
	uint32_t reregistrations;
};

static TAILQ_HEAD(, request) requests = TAILQ_HEAD_INITIALIZER(requests);
static struct table in_flight;
/* Not kept in the provider, since its slot may be reused and an id may not. */
static uint64_t sent[MAX_PROVIDERS];

static uint64_t request_hash(const struct table_link *link)
{
	return ((const struct request *)link)->id / MAX_PROVIDERS;
}

static void request_take_back(struct request *request)
{
	if (request->provider) {
		table_remove(&in_flight, &request->by_id, request_hash);
		request->provider->requests_open--;
		request->provider = NULL;
	}
}

static void note_for_health(const struct request *request, const struct answer *answer)
{
	struct source source;

	if (!source_find(&request->query, request->sources_tried, &source))
		return;
	if (!answer->status) {
		struct port *port = source.endpoint->port;

		source.endpoint->suspicion = (struct suspicion){0};
		port->largest_lid = MAX(port->largest_lid, be16toh(answer->path.dlid));
	} else if (!request->query.no_delay && answer_may_be_providers_fault(answer)) {
		source.endpoint->suspicion.failures++;
	}
}

static void request_finish(struct request *request, const struct answer *answer)
{
	note_for_health(request, answer);
	request_take_back(request);
	TAILQ_REMOVE(&requests, request, link);
	timer_stop(&loop, &request->timer);
	account_refund(request->account);
	totals.in_flight--;
	totals_record(&request->query, request->user, answer, now_us() - request->started_us);
	user_release(request->user);
	if (request->done)
		request->done(request->owner, answer);
	free(request);
}

static void request_refuse(struct request *request, enum refusal refusal)
{
	const struct answer answer = answer_refused(refusal);

	request_finish(request, &answer);
}

static void timer_expired(struct timer *timer)
{
	struct request *request = CONTAINER_OF(timer, struct request, timer);

	if (now_ms() >= request->deadline_ms)
		request_refuse(request, REFUSAL_DEADLINE);
	else if (!request->provider || provider_is_suspect(request->provider))
		request_refuse(request, REFUSAL_WORKER_BUSY);
	else
		timer_start(&loop, timer, FALLBACK_CHECK_MS);
}

/* Longer than a provider's own tries, first of a peer and then of the SA. */
static uint64_t allowed_ms(const struct query *query)
{
	const struct options *options = &config.options;

	if (query->asker == ASKER_KERNEL)
		return KERNEL_DEADLINE_MS;
	return (uint64_t)(2 * (options->retries + 1) * (options->timeout + SUBNET_TIMEOUT_MS)) +
	       DEADLINE_SLACK_MS;
}

/* The innermost object that the worker is told to serve the request from. */
static const struct binding *source_binding(const struct query *query, const struct source *source)
{
	const struct binding *endpoint = source->endpoint->binding;

	if (query->question.form != QUESTION_BY_ADDRESS && endpoint &&
	    endpoint->provider->hello.resolves_paths)
		return endpoint;
	return source->address ? source->address->binding : NULL;
}

static void request_send(struct request *request, const struct source *source)
{
	const struct query *query = &request->query;
	const struct binding *endpoint = source->endpoint->binding;
	const struct port *port = source->endpoint->port;
	struct provider *provider = endpoint->provider;
	IPC_BODY(RESOLVE, call);
	struct ibv_path_record *path = &call.question.path;

	request->provider = provider;
	request->worker_serial = provider->worker_serial;
	request->id = ++sent[provider->slot] * MAX_PROVIDERS + provider->slot;
	request->source_id = source_binding(query, source)->id;
	request->reregistrations = endpoint->reregistrations;
	table_add(&in_flight, &request->by_id, request_hash);
	provider->requests_open++;

	call.id = request->id;
	call.endpoint = endpoint->id;
	call.address = request->source_id == endpoint->id ? 0 : request->source_id;
	call.user = request->user->id;
	call.no_delay = query->no_delay;
	call.wants_fresh = query->wants_fresh;
	call.wants_table = query->wants_table;
	call.source_picked = query_picks_source(query);
	call.question = query->question;
	/* Left to itself, the SA would answer for any source at all. */
	if (call.question.form == QUESTION_ASK_SA && !path->slid &&
	    is_zero(&path->sgid, sizeof(path->sgid))) {
		path->sgid = port->gids[0];
		path->slid = htobe16(port->lid);
	}
	channel_send(&provider->channel, IPC(RESOLVE, &call));
	provider_expect(provider);
}

struct request *request_start(const struct query *query, struct user *user, request_done_fn *done,
			      void *owner, struct answer *answer)
{
	struct source source;
	const enum placement placement = query_place(query, 0, &source, answer);
	struct request *request = NULL;
	struct account *account = NULL;

	if (placement != PLACEMENT_ANSWERED) {
		request = malloc(sizeof(*request));
		account = request ? quota_charge(user, RESOURCE_LOOKUP) : NULL;
		if (!account) {
			*answer = answer_refused(REFUSAL_LIMIT);
			free(request);
		}
	}
	if (!account) {
		totals_record(query, user, answer, 0);
		return NULL;
	}
	*request = (struct request){.timer.expired = timer_expired,
				    .query = *query,
				    .user = user,
				    .account = account,
				    .done = done,
				    .owner = owner,
				    .started_us = now_us()};
	request->deadline_ms = request->started_us / 1000 + allowed_ms(query);
	user_hold_again(user);
	TAILQ_INSERT_TAIL(&requests, request, link);
	totals.in_flight++;
	timer_start(&loop, &request->timer,
		    asker_has_fallback(query, &source) ? FALLBACK_WAIT_MS : allowed_ms(query));
	if (placement == PLACEMENT_SEND)
		request_send(request, &source);
	return request;
}

void request_abandon(struct request *request)
{
	request->done = NULL;
}

static void request_place_again(struct request *request)
{
	struct answer answer =
		answer_refused(request->done ? REFUSAL_CRASHES : REFUSAL_PORT_CHANGING);
	enum placement placement = PLACEMENT_ANSWERED;
	struct source source;

	request_take_back(request);
	if (request->done && request->deaths < MAX_DEATHS)
		placement = query_place(&request->query, request->sources_tried, &source, &answer);
	if (placement == PLACEMENT_ANSWERED)
		request_finish(request, &answer);
	else if (placement == PLACEMENT_SEND)
		request_send(request, &source);
}

static uint8_t checked_status(const struct ipc_answer *answer)
{
	if (answer->status > ACM_STATUS_EDESTTYPE || answer->status == STATUS_UNASSIGNED)
		return ACM_STATUS_EINVAL;
	/* Nothing can be reached at LID 0. */
	return !answer->status && !answer->path.dlid ? ACM_STATUS_ENODATA : answer->status;
}

/* The port or its SM may have changed since the worker was asked, or a route have moved. */
static bool is_outdated(const struct request *request, struct source *source)
{
	const struct query *query = &request->query;
	const struct binding *binding = source_find(query, request->sources_tried, source)
						? source_binding(query, source)
						: NULL;

	if (!binding || binding->id != request->source_id ||
	    source->endpoint->binding->reregistrations != request->reregistrations)
		return true;
	/* The kernel keeps what it is told, so for its sake the latest events are read. */
	return query->asker == ASKER_KERNEL ? !adapter_is_current(source->endpoint->port->adapter)
					    : source->endpoint->port->adapter->is_outdated;
}

static void take_path(struct request *request, const struct ipc_answer *from_worker,
		      struct answer *answer)
{
	const struct query *query = &request->query;
	enum refusal refusal;
	struct source source;

	if (is_outdated(request, &source)) {
		request_place_again(request);
		return;
	}
	if (query->question.form != QUESTION_ASK_SA)
		lease_grant(source.endpoint->binding, query_address_id(query, &source),
			    &query->question, from_worker);
	refusal = librdmacm_refusal(query, &source);
	if (refusal)
		*answer = answer_refused(refusal);
	else
		answer_with_path(answer, query, &source, &from_worker->path);
	request_finish(request, answer);
}

static bool says_no_such_destination(const struct answer *answer)
{
	return answer->status == ACM_STATUS_ENODATA || answer->trace.cause == ACM_CAUSE_NO_HOLDER;
}

static void take_error(struct request *request, const struct answer *answer)
{
	const struct query *query = &request->query;
	struct source next;

	if (says_no_such_destination(answer) && !query->no_delay && request->done &&
	    query->question.form != QUESTION_ASK_SA &&
	    source_find(query, request->sources_tried + 1, &next)) {
		request->sources_tried++;
		request_place_again(request);
	} else {
		request_finish(request, answer);
	}
}

int request_answer(struct provider *provider, const struct ipc_answer *from_worker)
{
	const uint64_t sequence = from_worker->id / MAX_PROVIDERS;
	struct answer answer = {.status = checked_status(from_worker),
				.from_provider = true,
				.trace = from_worker->trace,
				.steps = from_worker->steps};

	if (from_worker->id % MAX_PROVIDERS != provider->slot || !sequence ||
	    sequence > sent[provider->slot])
		return -EPERM;
	/* The broker counts resolves and their failures itself. */
	counters_add_growth(totals.counters, provider->reported, from_worker->worker_counters,
			    ACM_CNTR_ADDR_QUERY);
	TABLE_FOREACH_MATCH(link, &in_flight, sequence) {
		struct request *request = (struct request *)link;

		if (request->id != from_worker->id)
			continue;
		if (answer.status)
			take_error(request, &answer);
		else
			take_path(request, from_worker, &answer);
		break;
	}
	/* Otherwise it has timed out, or has gone to another endpoint. */
	return 0;
}

void requests_review(void)
{
	QUEUE_FOREACH_SAFE(request, &requests, link) {
		if (request->provider && binding_find(request->source_id))
			continue;
		request->deaths += request->provider &&
				   request->provider->failed_worker == request->worker_serial;
		request_place_again(request);
	}
}
