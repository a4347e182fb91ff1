/*
 *   FINDING_ADDRESS  by name or IP address, the GID comes first
 *   FINDING_PATH     from the cache or the SA
 *   ASKING_SA        the caller wants the SA's own reply, which is not cached
 *   DONE             the outcome is set
 *
 * A NODELAY request waits for a confirmation, which is quick. Where it would wait for the SA or a
 * multicast it is refused at once, and goes on in the background to fill the cache.
 */
#include "request.h"

#include "question.h"

enum request_state {
	REQUEST_FINDING_ADDRESS,
	REQUEST_FINDING_PATH,
	REQUEST_ASKING_SA,
	REQUEST_DONE,
};

struct request {
	struct task task;
	enum request_state state;
	LIST_ENTRY(request) link;
	struct requests *requests;
	struct account *account;
	uint64_t id;
	struct acm_hdr header;
	struct client_question question;
	struct asker asker;
	int64_t began_us;
	bool is_answered;

	struct address_search address_search;
	struct path_search path_search;
	struct sa_exchange exchange;

	struct outcome outcome;
	struct ibv_path_record path;
	struct acm_trace trace;
};

static uint32_t request_age_us(const struct request *request)
{
	return (uint32_t)MIN(turn_us() - request->began_us, UINT32_MAX);
}

static void request_send_trace(struct request *request, const struct outcome *outcome)
{
	struct acm_trace *trace = &request->trace;
	struct acm_steps steps = request->path_search.steps;

	if (request->question.address.type && !trace->has_address)
		trace->address_us = request_age_us(request);
	trace->path_us = request_age_us(request) - trace->address_us;
	trace->cause = outcome->cause;
	trace->mad_status = outcome->mad_status;
	trace->path_origin = (uint8_t)outcome->origin;
	trace->gid = outcome->status ? request->question.path.record.dgid : request->path.dgid;
	steps.holder = request->address_search.claimant;
	steps.asked_sa |= !sa_exchange_is_idle(&request->exchange);
	acm_resolve_trace(request->id, trace);
	acm_resolve_steps(request->id, &steps);
}

static void request_count(const struct request *request, uint8_t status)
{
	struct endpoint *endpoint = request->requests->endpoint;
	const bool has_asked_peers = request->address_search.for_lookup.has_asked_all;

	if (status)
		endpoint_count(endpoint,
			       status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR);
	if (request->question.is_for_sa || has_asked_peers)
		return;
	if (request->path_search.steps.asked_sa && request->trace.has_address)
		endpoint_count(endpoint, ACM_CNTR_ADDR_CACHE);
	if (!request->path_search.steps.asked_sa && !status)
		endpoint_count(endpoint, ACM_CNTR_ROUTE_CACHE);
}

static uint32_t lease_flags(const struct request *request)
{
	const bool is_shared = settings.service_routing == SERVICE_ROUTING_NO ||
			       (settings.service_routing == SERVICE_ROUTING_AUTO &&
				!request->requests->paths->cache.capabilities->may_use_qos);

	return is_shared ? ACM_LEASE_ANY_SERVICE : 0;
}

static void request_answer(struct request *request, const struct outcome *outcome)
{
	struct acm_msg reply = {.hdr = request->header};
	struct acm_ep_addr_data entry = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.type = ACM_EP_INFO_PATH,
		.info.path = request->path,
	};
	const bool is_leased = !outcome->status && outcome->good_until_ms > turn_ms();

	if (request->is_answered)
		return;
	request->is_answered = true;
	/* A caller who will not wait has not timed out. */
	reply.hdr.status = request->asker.no_delay && outcome->status == ACM_STATUS_ETIMEDOUT
				   ? ACM_STATUS_ENODATA
				   : outcome->status;
	reply.hdr.length = ACM_MSG_HDR_LENGTH + (outcome->status ? 0 : ACM_MSG_EP_LENGTH);
	if (!request->question.is_for_sa)
		entry.info.path.service_id = request->question.path.record.service_id;
	memcpy(reply.data, &entry, sizeof(entry));
	request_count(request, reply.hdr.status);
	request_send_trace(request, outcome);
	acm_resolve_response_until(request->id, &reply,
				   is_leased ? (uint64_t)outcome->good_until_ms : 0,
				   lease_flags(request));
}

static void request_free(struct request *request)
{
	address_search_stop(&request->address_search);
	path_search_stop(&request->path_search);
	sa_exchange_end(&request->exchange);
	task_stop(&request->task);
	if (request->account)
		account_refund(request->account);
	LIST_REMOVE(request, link);
	free(request);
}

static enum request_state finish(struct request *request, struct outcome outcome)
{
	if (request->question.address.type)
		outcome.good_until_ms =
			MIN(outcome.good_until_ms, request->address_search.outcome.good_until_ms);
	request->outcome = outcome;
	return REQUEST_DONE;
}

static void refuse_if_no_delay(struct request *request)
{
	if (request->asker.no_delay)
		request_answer(request, &(struct outcome){.status = ACM_STATUS_ENODATA});
}

/* Virtual functions share a LID, so a pair that the SA has given before is found by its GID. */
static enum request_state start_path(struct request *request)
{
	struct paths *paths = request->requests->paths;
	const struct client_question *question = &request->question;
	struct path_question asked = question->path;

	if (gid_is_set(&question->expected_gid)) {
		struct path_question key = path_cache_key(&paths->cache, &asked);
		const struct path_entry *entry;

		key.record.dgid = question->expected_gid;
		key.record.dlid = 0;
		entry = path_cache_find(&paths->cache, &key);
		if (entry && !entry->serves_lid && entry->far->lid == asked.record.dlid) {
			asked.record.dgid = question->expected_gid;
			asked.record.dlid = 0;
		}
	}
	path_search_start(&request->path_search, paths, &request->asker, &asked);
	return REQUEST_FINDING_PATH;
}

static struct ibv_path_record loopback_path(const struct endpoint *endpoint)
{
	struct ibv_path_record path = endpoint_plain_question(endpoint);

	path.dgid = path.sgid;
	path.dlid = path.slid;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.mtu = (uint8_t)endpoint->port->attributes.active_mtu;
	path.rate = (uint8_t)endpoint->port->rate;
	return path;
}

/* Our own port and a peer's group give a path without the SA, but know nothing of QoS. */
static enum request_state take_holder(struct request *request, const struct holder *holder)
{
	const struct requests *requests = request->requests;
	struct path_question key = request->question.path;
	const bool is_loopback = holder->origin == ACM_ORIGIN_LOCAL && settings.local_loopback;

	request->trace.has_address = 1;
	request->trace.address_origin = holder->origin;
	request->trace.address_us = request_age_us(request);
	request->question.path.record.dgid = holder->port.gid;
	if (!settings_route_by(key.record.service_id))
		key.record.service_id = 0;
	key = path_cache_key(&requests->paths->cache, &key);
	if (!(is_loopback || holder->group) || !path_key_is_plain(&requests->paths->cache, &key))
		return start_path(request);
	request->path = is_loopback
				? loopback_path(requests->endpoint)
				: group_path(&requests->addresses->groups.list[holder->group - 1],
					     &holder->port);
	return finish(request, request->address_search.outcome);
}

static enum request_state find_address(struct request *request)
{
	struct address_search *search = &request->address_search;

	address_search_run(search);
	if (search->state != ADDRESS_DONE) {
		if (search->for_lookup.has_asked_all)
			refuse_if_no_delay(request);
		return REQUEST_FINDING_ADDRESS;
	}
	return search->outcome.status ? finish(request, search->outcome)
				      : take_holder(request, &search->holder);
}

static enum request_state find_path(struct request *request)
{
	struct path_search *search = &request->path_search;
	const union ibv_gid *expected = &request->question.expected_gid;

	path_search_run(search);
	if (search->state != PATH_DONE) {
		if (path_search_awaits_sa(search))
			refuse_if_no_delay(request);
		return REQUEST_FINDING_PATH;
	}
	request->path = search->path;
	if (search->outcome.status || !gid_is_set(expected) ||
	    gid_equal(expected, &search->path.dgid))
		return finish(request, search->outcome);
	/* The LID and the GID disagree. As in rdma-core, the LID wins if its path was cached. */
	return finish(request, search->was_uncached
				       ? (struct outcome){.status = ACM_STATUS_EINVAL,
							  .cause = ACM_CAUSE_NO_PATH}
				       : (struct outcome){.origin = search->outcome.origin});
}

static enum request_state ask_sa(struct request *request)
{
	struct endpoint *endpoint = request->requests->endpoint;
	const struct acm_sa_mad *reply = sa_exchange_reply(&request->exchange);
	struct umad_sa_packet packet;

	if (reply)
		return finish(request,
			      sa_parse_path(reply, &request->question.path.record, &request->path));
	sa_build_path_query(&packet, &request->question.path);
	if (!sa_exchange_start(&request->exchange, endpoint->acm, &packet, request->asker.user,
			       &request->task))
		return finish(request, OUTCOME_LIMIT);
	endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
	return REQUEST_ASKING_SA;
}

static void request_run(struct task *task)
{
	struct request *request = CONTAINER_OF(task, struct request, task);
	enum request_state before;

	do {
		before = request->state;
		switch (request->state) {
		case REQUEST_FINDING_ADDRESS:
			request->state = find_address(request);
			break;
		case REQUEST_FINDING_PATH:
			request->state = find_path(request);
			break;
		case REQUEST_ASKING_SA:
			request->state = ask_sa(request);
			break;
		case REQUEST_DONE:
			request_answer(request, &request->outcome);
			request_free(request);
			return;
		}
	} while (request->state != before);
}

static enum request_state request_admit(struct request *request, const struct acm_msg *msg)
{
	static struct ledger waiting, background;
	struct client_question *question = &request->question;
	const uint8_t status = question_read(question, request->requests->endpoint, msg);
	const uint32_t user = acm_current_user();

	request->asker =
		(struct asker){.task = &request->task,
			       .user = question->no_delay ? user_in_background(user) : user,
			       .no_delay = question->no_delay,
			       .wants_fresh = acm_request_wants_fresh(),
			       .wants_table = acm_request_wants_table()};
	if (!question->is_for_sa)
		endpoint_count(request->requests->endpoint, ACM_CNTR_RESOLVE);
	if (status)
		return finish(request, (struct outcome){.status = status});
	request->account = question->no_delay
				   ? ledger_charge(&background, user, MAX_BACKGROUND_REQUESTS)
				   : ledger_charge(&waiting, user, MAX_WAITING_REQUESTS);
	if (!request->account) {
		refuse_if_no_delay(request);
		return finish(request, OUTCOME_LIMIT);
	}
	if (question->is_for_sa)
		return REQUEST_ASKING_SA;
	if (!question->address.type)
		return start_path(request);
	address_search_start(&request->address_search, request->requests->addresses,
			     &request->asker, &question->address, &question->source);
	return REQUEST_FINDING_ADDRESS;
}

void request_start(struct requests *requests, const struct acm_msg *msg, uint64_t id)
{
	struct request *request = must(malloc(sizeof(*request)));

	*request = (struct request){.task.run = request_run,
				    .requests = requests,
				    .id = id,
				    .header = msg->hdr,
				    .began_us = turn_us()};
	LIST_INSERT_HEAD(&requests->open, request, link);
	request->state = request_admit(request, msg);
	task_wake(&request->task);
}

void requests_close(struct requests *requests)
{
	for (struct request *request = LIST_FIRST(&requests->open), *next; request;
	     request = next) {
		next = LIST_NEXT(request, link);
		request_answer(request, &(struct outcome){.status = ACM_STATUS_ENOTCONN});
		request_free(request);
	}
}
