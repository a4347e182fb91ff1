#include "broker/clients/request.h"

#include "broker/broker.h"
#include "broker/clients/lease.h"
#include "broker/clients/source.h"
#include "broker/config.h"
#include "broker/workers/binding.h"
#include "broker/workers/heartbeat.h"

enum {
	KERNEL_DEADLINE_MS = 1500, /* it would wait for 2 s */
	SUBNET_TIMEOUT_MS = 1100,  /* what providers usually add to each try */
	DEADLINE_SLACK_MS = 1000,
	MAX_DEATHS = 2, /* by then, the request may be what kills them */
	STATUS_UNASSIGNED = 4,
};

struct request {
	struct table_link by_id;
	TAILQ_ENTRY(request) link;
	struct timer deadline;
	struct query query;
	struct account *account;
	request_done_fn *done;
	void *owner;
	unsigned deaths;

	/* While a worker has it. */
	struct provider *provider;
	uint64_t worker_serial;
	uint64_t id;
	uint64_t address;
	uint32_t reregistrations;
	struct acm_key picked_source;
};

enum outcome {
	OUTCOME_ANSWERED,
	OUTCOME_SEND,
	OUTCOME_WAIT
};

struct totals totals;
static TAILQ_HEAD(, request) requests = TAILQ_HEAD_INITIALIZER(requests);
static struct table in_flight;
/* Not kept in the provider, since its slot may be reused and an id may not. */
static uint64_t sent[MAX_PROVIDERS];

void totals_count(uint8_t status)
{
	totals.results[status]++;
	totals.counters[ACM_CNTR_RESOLVE]++;
	if (status)
		totals.counters[status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR]++;
}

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

static void request_finish(struct request *request, const struct answer *answer)
{
	request_take_back(request);
	TAILQ_REMOVE(&requests, request, link);
	timer_stop(&loop, &request->deadline);
	quota_refund(request->account, RESOURCE_LOOKUP);
	totals.in_flight--;
	totals_count(answer->status);
	if (request->done)
		request->done(request->owner, answer);
	free(request);
}

static void deadline_passed(struct timer *timer)
{
	const struct answer answer = {.status = ACM_STATUS_ETIMEDOUT};

	request_finish(CONTAINER_OF(timer, struct request, deadline), &answer);
}

/* Longer than a provider's own tries, first of a peer and then of the SA. */
static uint64_t deadline_ms(const struct query *query)
{
	const struct options *options = &config.options;

	if (query->from_kernel)
		return KERNEL_DEADLINE_MS;
	return (uint64_t)(2 * (options->retries + 1) * (options->timeout + SUBNET_TIMEOUT_MS)) +
	       DEADLINE_SLACK_MS;
}

static bool picks_source(const struct query *query)
{
	return query->question.form == QUESTION_BY_ADDRESS && !query->source.type;
}

static void answer_with_path(struct answer *answer, const struct query *query,
			     const struct ibv_path_record *path)
{
	answer->path = *path;
	if (query->question.form != QUESTION_ASK_SA)
		answer->path.service_id = query->question.path.service_id;
}

static bool answer_from_lease(const struct query *query, const struct address *address,
			      struct answer *answer)
{
	const struct ibv_path_record *path = lease_find(address, &query->question);

	if (!path)
		return false;
	answer->from_provider = true;
	answer_with_path(answer, query, path);
	if (picks_source(query))
		answer->picked_source = address->key;
	address->endpoint->counters[ACM_CNTR_RESOLVE]++;
	address->endpoint->counters[ACM_CNTR_ROUTE_CACHE]++;
	totals.counters[ACM_CNTR_ROUTE_CACHE]++;
	totals.lease_hits++;
	return true;
}

static bool has_failed(const struct binding *binding)
{
	return binding && binding->error;
}

/* For an address that no worker can answer for just now. 0 if one soon will. */
static uint8_t unserved_status(const struct query *query, const struct address *address)
{
	const struct port *port = address->endpoint->port;

	if (has_failed(port->binding) || has_failed(address->endpoint->binding) ||
	    has_failed(address->binding))
		return ACM_STATUS_ENODATA;
	/* The kernel has a quicker way than waiting. */
	if (query->from_kernel)
		return ACM_STATUS_ENOTCONN;
	if (port->provider
		    ? !provider_is_running(port->provider) && !provider_is_coming(port->provider)
		    : !providers_are_unknown())
		return ACM_STATUS_ENOTCONN;
	return query->no_delay ? ACM_STATUS_ENODATA : ACM_STATUS_SUCCESS;
}

static enum outcome query_place(const struct query *query, const struct address **source,
				struct answer *answer)
{
	const struct address *address = source_for_query(query);

	*source = address;
	answer->status = ACM_STATUS_SUCCESS;
	answer->from_provider = false;
	answer->picked_source.type = 0;
	if (!address)
		answer->status = ACM_STATUS_ESRCADDR;
	else if (address->binding && !address->binding->error)
		return answer_from_lease(query, address, answer) ? OUTCOME_ANSWERED : OUTCOME_SEND;
	else
		answer->status = unserved_status(query, address);
	return answer->status ? OUTCOME_ANSWERED : OUTCOME_WAIT;
}

static void request_send(struct request *request, const struct address *address)
{
	const struct query *query = &request->query;
	struct provider *provider = address->binding->provider;
	IPC_BODY(RESOLVE, call);
	struct ibv_path_record *path = &call.question.path;

	request->provider = provider;
	request->worker_serial = provider->worker_serial;
	request->id = ++sent[provider->slot] * MAX_PROVIDERS + provider->slot;
	request->address = address->binding->id;
	request->reregistrations = address->endpoint->binding->reregistrations;
	if (picks_source(query))
		request->picked_source = address->key;
	table_add(&in_flight, &request->by_id, request_hash);
	provider->requests_open++;

	call.id = request->id;
	call.endpoint = address->endpoint->binding->id;
	call.address = request->address;
	call.user = request->account->user;
	call.no_delay = query->no_delay;
	call.source_picked = picks_source(query);
	call.question = query->question;
	/* Left to itself, the SA would answer for any source at all. */
	if (call.question.form == QUESTION_ASK_SA && !path->slid &&
	    is_zero(&path->sgid, sizeof(path->sgid))) {
		path->sgid = address->endpoint->port->gids[0];
		path->slid = htobe16(address->endpoint->port->lid);
	}
	channel_send(&provider->channel, IPC(RESOLVE, &call));
	provider_expect(provider);
}

struct request *request_start(const struct query *query, struct account *account,
			      request_done_fn *done, void *owner, struct answer *answer)
{
	const struct address *address;
	const enum outcome outcome = query_place(query, &address, answer);
	struct request *request = NULL;

	if (outcome != OUTCOME_ANSWERED) {
		request = malloc(sizeof(*request));
		if (!request || !quota_charge(account, RESOURCE_LOOKUP)) {
			answer->status = ACM_STATUS_ENOMEM;
			free(request);
			request = NULL;
		}
	}
	if (!request) {
		totals_count(answer->status);
		return NULL;
	}
	*request = (struct request){.deadline.expired = deadline_passed,
				    .query = *query,
				    .account = account,
				    .done = done,
				    .owner = owner};
	TAILQ_INSERT_TAIL(&requests, request, link);
	totals.in_flight++;
	timer_start(&loop, &request->deadline, deadline_ms(query));
	if (outcome == OUTCOME_SEND)
		request_send(request, address);
	return request;
}

void request_abandon(struct request *request)
{
	request->done = NULL;
}

static void grant_lease(const struct request *request, const struct ipc_answer *answer)
{
	const struct address *address = source_for_query(&request->query);

	/* The routing table may have sent the question elsewhere since, or the SM have changed. */
	if (address && address->binding && address->binding->id == request->address &&
	    address->endpoint->binding->reregistrations == request->reregistrations)
		lease_grant(address, &request->query.question, answer);
}

static uint8_t checked_status(const struct ipc_answer *answer)
{
	if (answer->status > ACM_STATUS_EDESTTYPE || answer->status == STATUS_UNASSIGNED)
		return ACM_STATUS_EINVAL;
	/* Nothing can be reached at LID 0. */
	return !answer->status && !answer->path.dlid ? ACM_STATUS_ENODATA : answer->status;
}

int request_answer(struct provider *provider, const struct ipc_answer *from_worker)
{
	const uint64_t sequence = from_worker->id / MAX_PROVIDERS;
	struct answer answer = {.status = checked_status(from_worker), .from_provider = true};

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
		answer_with_path(&answer, &request->query, &from_worker->path);
		answer.picked_source = request->picked_source;
		if (!answer.status && from_worker->lease_ms &&
		    request->query.question.form != QUESTION_ASK_SA)
			grant_lease(request, from_worker);
		request_finish(request, &answer);
		break;
	}
	/* Otherwise it has timed out, or has gone to another endpoint. */
	return 0;
}

void requests_review(void)
{
	QUEUE_FOREACH_SAFE(request, &requests, link) {
		struct answer answer = {.status = ACM_STATUS_ENOTCONN};
		enum outcome outcome = OUTCOME_ANSWERED;
		const struct address *address;

		if (request->provider && binding_find(request->address))
			continue;
		request->deaths += request->provider &&
				   request->provider->failed_worker == request->worker_serial;
		request_take_back(request);
		if (request->done && request->deaths < MAX_DEATHS)
			outcome = query_place(&request->query, &address, &answer);
		if (outcome == OUTCOME_ANSWERED)
			request_finish(request, &answer);
		else if (outcome == OUTCOME_SEND)
			request_send(request, address);
	}
}
