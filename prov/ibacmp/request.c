#include "request.h"

#include <time.h>

#include "address_lookup.h"
#include "endpoint.h"
#include "hosts_file.h"
#include "path_lookup.h"
#include "question.h"
#include "quota.h"
#include "trust.h"

enum {
	MAX_ADDRESS_LOOKUPS = 3, /* for one request, when its address keeps moving */
	OWN_LEASE_MS = 10 * 60 * 1000,
};

/* It is in at most one queue of waiters, and is freed when it finishes. */
struct request {
	struct waiter waiter;
	struct endpoint *endpoint;
	uint64_t id;
	struct acm_hdr header;
	struct question question;
	uint32_t user;
	struct account *account; /* once it has had to wait */
	struct acm_trace trace;
	uint64_t started_us;
	uint8_t address_lookups; /* how many it has waited for */
	bool wants_fresh;
	bool any_service;
	bool is_answered; /* but goes on, to fill the cache */
	bool has_waited_for_path;
	bool has_waited_for_table;
};

static void request_advance(struct request *request);

static uint64_t clock_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static uint32_t request_age_us(const struct request *request)
{
	return (uint32_t)MIN(clock_us() - request->started_us, UINT32_MAX);
}

static void trace_send(struct request *request, const struct outcome *outcome)
{
	struct acm_trace *trace = &request->trace;
	const uint32_t age_us = request_age_us(request);

	if (request->question.address.type && !trace->has_address)
		trace->address_us = age_us;
	trace->path_us = age_us - trace->address_us;
	trace->cause = outcome->cause;
	trace->mad_status = outcome->mad_status;
	trace->path_origin = (uint8_t)outcome->origin;
	trace->gid = outcome->path ? outcome->path->dgid : request->question.path.dgid;
	acm_resolve_trace(request->id, trace);
}

static void request_answer(struct request *request, const struct outcome *outcome)
{
	struct acm_msg reply = {.hdr = request->header};

	if (request->is_answered)
		return;
	request->is_answered = true;
	memset(reply.hdr.data, 0, sizeof(reply.hdr.data));
	/* A caller who will not wait has not timed out. */
	reply.hdr.status = request->question.no_delay && outcome->status == ACM_STATUS_ETIMEDOUT
				   ? ACM_STATUS_ENODATA
				   : outcome->status;
	reply.hdr.length = ACM_MSG_HDR_LENGTH;
	if (outcome->path) {
		struct acm_ep_addr_data entry = {
			.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY |
				 IBV_PATH_FLAG_BIDIRECTIONAL,
			.type = ACM_EP_INFO_PATH,
			.info.path = *outcome->path,
		};

		entry.info.path.service_id = request->question.service_id;
		memcpy(reply.data, &entry, sizeof(entry));
		reply.hdr.length += ACM_MSG_EP_LENGTH;
		if (!request->account)
			endpoint_count(request->endpoint, ACM_CNTR_ROUTE_CACHE);
	}
	endpoint_count_status(request->endpoint, reply.hdr.status);
	trace_send(request, outcome);
	acm_resolve_response_leased(request->id, &reply,
				    request->trace.is_contested ? 0 : (uint32_t)outcome->lease_ms,
				    request->any_service ? ACM_LEASE_ANY_SERVICE : 0);
}

static void request_finish(struct request *request, const struct outcome *outcome)
{
	request_answer(request, outcome);
	if (request->account)
		account_refund(request->account);
	free(request);
}

/* The user whose turn is used up by work for this request. */
static uint32_t request_payer(const struct request *request)
{
	return request->question.no_delay ? user_in_background(request->user) : request->user;
}

/* Prepares a request to wait. If it may not, it is finished and this returns false. */
static bool request_admit(struct request *request, bool is_under_way)
{
	const bool no_delay = request->question.no_delay;

	if (no_delay)
		request_answer(request, &(struct outcome){.status = ACM_STATUS_ENODATA});
	if (!request->account && !(no_delay && is_under_way))
		request->account = quota_charge(request->user, no_delay);
	if (request->account)
		return true;
	request_finish(request, OUTCOME_LIMIT);
	return false;
}

/* With a name, a client has nowhere else to turn. */
static enum wait_limit request_wait_limit(const struct request *request)
{
	return request->question.address.type == ACM_EP_INFO_NAME ? WAIT_TO_THE_END
								  : WAIT_FOR_A_WHILE;
}

static void request_resume(struct waiter *waiter, const struct outcome *outcome)
{
	struct request *request = CONTAINER_OF(waiter, struct request, waiter);

	if (outcome->status)
		request_finish(request, outcome);
	else
		request_advance(request);
}

static void await_address(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	const struct acm_key *address = &request->question.address;
	struct address_lookup *lookup = address_lookup_find(endpoint, address);

	request->trace.has_address = 0;
	request->question.path.dgid = (union ibv_gid){0};
	if (request->address_lookups++ == MAX_ADDRESS_LOOKUPS) {
		request_finish(request, &(struct outcome){.status = ACM_STATUS_ENODATA,
							  .cause = ACM_CAUSE_NO_HOLDER});
		return;
	}
	if (!request_admit(request, lookup != NULL))
		return;
	if (!lookup)
		lookup = address_lookup_start(endpoint, address, request_payer(request));
	request->waiter =
		(struct waiter){.resume = request_resume, .limit = request_wait_limit(request)};
	if (lookup)
		address_lookup_wait(lookup, &request->waiter, request_payer(request));
	else
		request_finish(request, OUTCOME_LIMIT);
}

/* The address may have moved while the request waited for its path. */
static void take_path_by_address(struct request *request, struct outcome outcome)
{
	struct endpoint *endpoint = request->endpoint;
	const struct acm_key *address = &request->question.address;
	const union ibv_gid *gid = &request->question.path.dgid;
	struct address_entry *entry = address_cache_find(&endpoint->addresses, address);
	uint64_t address_lease = 0;

	if (entry && outcome.status == ACM_STATUS_ENODATA && !request->address_lookups &&
	    !address_is_absent(endpoint, address)) {
		/* The port may have been replaced by one that does not announce itself. */
		address_cache_doubt(&endpoint->addresses, entry, DOUBT_ASK_SOURCE);
		await_address(request);
		return;
	}
	if (entry && outcome.path &&
	    (!gid_equal(&entry->gid, gid) ||
	     (entry->doubt != DOUBT_NONE && entry->origin != ACM_ORIGIN_FILE))) {
		request_advance(request);
		return;
	}
	if (entry)
		address_trust(endpoint, entry, &address_lease);
	else if (own_address_find(endpoint, address) && gid_equal(gid, &endpoint->port->gid))
		address_lease = OWN_LEASE_MS;
	outcome.lease_ms = MIN(outcome.lease_ms, address_lease);
	request_finish(request, &outcome);
}

static void take_path(struct request *request, struct outcome outcome)
{
	const union ibv_gid *expected = &request->question.expected_gid;

	if (request->question.address.type) {
		take_path_by_address(request, outcome);
		return;
	}
	/* The LID and the GID disagree. As in rdma-core, the LID wins if its path was cached. */
	if (outcome.path && gid_is_set(expected) && !gid_equal(expected, &outcome.path->dgid)) {
		outcome.lease_ms = 0;
		if (request->has_waited_for_path)
			outcome = (struct outcome){.status = ACM_STATUS_EINVAL,
						   .cause = ACM_CAUSE_NO_PATH};
	}
	request_finish(request, &outcome);
}

static void take_cached_path(struct request *request, struct path_entry *entry, uint64_t lease_ms)
{
	const struct ibv_path_record path = path_entry_record(&request->endpoint->paths, entry);

	if (entry->origin == ACM_ORIGIN_SA_TABLE && !entry->is_used)
		path_table_note_use(request->endpoint);
	entry->is_used = true;
	take_path(request,
		  (struct outcome){.path = &path, .origin = entry->origin, .lease_ms = lease_ms});
}

/* An SA that cannot answer has said nothing against what is cached. */
static void take_sa_failure(struct request *request, const struct outcome *failure)
{
	struct endpoint *endpoint = request->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &request->question.path);
	uint64_t lease_ms;

	if (entry && !request->wants_fresh && failure->cause != ACM_CAUSE_NO_PATH &&
	    path_trust(endpoint, entry, &lease_ms) != TRUST_NONE)
		take_cached_path(request, entry, lease_ms);
	else
		take_path(request, *failure);
}

static void path_arrived(struct waiter *waiter, const struct outcome *outcome)
{
	struct request *request = CONTAINER_OF(waiter, struct request, waiter);
	/* The question may have been put to an SA that ignored service ids, before a new one. */
	const bool sa_differs =
		request->any_service && request->endpoint->port->sa.routes_by_service;

	request->any_service &= !sa_differs;
	if (outcome->status && !outcome->cause)
		request_finish(request, outcome);
	else if (outcome->status)
		take_sa_failure(request, outcome);
	else if (!outcome->path || (sa_differs && request->question.service_id))
		request_advance(request);
	else
		take_path(request, *outcome);
}

static void await_path(struct request *request, enum wait_limit limit)
{
	struct endpoint *endpoint = request->endpoint;
	const struct ibv_path_record *question = &request->question.path;
	struct path_lookup *lookup = path_lookup_find(endpoint, question);

	if (request->question.address.type && !request->account)
		endpoint_count(endpoint, ACM_CNTR_ADDR_CACHE);
	if (!request_admit(request, lookup != NULL))
		return;
	request->waiter = (struct waiter){.resume = path_arrived, .limit = limit};
	if (!lookup && !request->has_waited_for_table && !request->wants_fresh &&
	    path_cache_is_plain(&endpoint->paths, question) &&
	    path_table_replaces_query(endpoint)) {
		request->has_waited_for_table = true;
		path_table_wait(endpoint, &request->waiter);
		return;
	}
	if (!lookup)
		lookup = path_lookup_start(endpoint, question, request_payer(request));
	request->has_waited_for_path = true;
	if (lookup)
		path_lookup_wait(lookup, &request->waiter);
	else
		request_finish(request, OUTCOME_LIMIT);
}

static void ask_sa(struct request *request, bool is_cached)
{
	struct endpoint *endpoint = request->endpoint;
	const enum wait_limit limit = is_cached ? WAIT_FOR_A_WHILE : request_wait_limit(request);

	if (!request->wants_fresh && !is_cached &&
	    path_is_absent(endpoint, &request->question.path)) {
		take_path(request, (struct outcome){.status = ACM_STATUS_ENODATA,
						    .cause = ACM_CAUSE_NO_PATH,
						    .mad_status = UMAD_SA_STATUS_NO_RECORDS << 8});
	} else if (!request->wants_fresh && !sa_state_is_worth_asking(endpoint->port) &&
		   limit != WAIT_TO_THE_END) {
		sa_state_hurry(endpoint->port);
		take_sa_failure(request, OUTCOME_SA_SILENT);
	} else {
		await_path(request, limit);
	}
}

static void find_path(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	const struct ibv_path_record *question = &request->question.path;
	struct path_entry *entry = path_cache_find(&endpoint->paths, question);
	uint64_t lease_ms = 0;
	const enum trust trust = entry ? path_trust(endpoint, entry, &lease_ms) : TRUST_NONE;

	if (trust == TRUST_NONE || trust == TRUST_DOUBTED || request->wants_fresh)
		ask_sa(request, trust != TRUST_NONE);
	else if (trust == TRUST_AGED && !request->has_waited_for_path &&
		 path_check_routinely(endpoint, entry, question) && !request->question.no_delay)
		await_path(request, WAIT_BRIEFLY);
	else
		take_cached_path(request, entry, lease_ms);
}

static void set_address(struct request *request, const union ibv_gid *gid, enum acm_origin origin)
{
	if (!request->trace.has_address)
		request->trace.address_us = request_age_us(request);
	request->trace.has_address = 1;
	request->trace.address_origin = (uint8_t)origin;
	request->question.path.dgid = *gid;
}

static void loop_back(struct request *request)
{
	const struct endpoint *endpoint = request->endpoint;
	struct ibv_path_record path = endpoint->paths.plain;

	set_address(request, &path.sgid, ACM_ORIGIN_LOCAL);
	if (!settings.local_loopback ||
	    !path_cache_is_plain(&endpoint->paths, &request->question.path)) {
		find_path(request);
		return;
	}
	path.dgid = path.sgid;
	path.dlid = path.slid;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.mtu = (uint8_t)endpoint->port->attributes.active_mtu;
	path.rate = (uint8_t)endpoint->port->rate;
	request_finish(request, &(struct outcome){.path = &path, .lease_ms = OWN_LEASE_MS});
}

/* Under route_prot acm. A group knows nothing of QoS, and the SA's word on a LID comes first. */
static bool can_use_group(struct request *request, const struct address_entry *entry)
{
	struct endpoint *endpoint = request->endpoint;
	const struct path_entry *known;

	if (!entry->group || !path_cache_is_plain(&endpoint->paths, &request->question.path) ||
	    changed_since(&endpoint->port->address_changes, &entry->gid, entry->serial))
		return false;
	known = path_cache_find(&endpoint->paths, &request->question.path);
	return !known || known->dlid == htobe16(entry->lid);
}

static bool address_needs_lookup(struct request *request, const struct address_entry *entry,
				 enum trust trust)
{
	struct endpoint *endpoint = request->endpoint;
	const struct acm_key *address = &request->question.address;

	/* What a look-up has just found is good for its waiters, even with a timeout of 0. */
	if (request->address_lookups)
		return entry->doubt != DOUBT_NONE && entry->origin != ACM_ORIGIN_FILE;
	if (request->wants_fresh && entry->origin != ACM_ORIGIN_FILE)
		return true;
	if (trust != TRUST_AGED || !request->question.no_delay)
		return trust != TRUST_FRESH;
	if (!address_lookup_find(endpoint, address))
		address_lookup_start(endpoint, address, request_payer(request));
	return false;
}

static void find_address(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	const struct acm_key *address = &request->question.address;
	struct address_entry *entry = address_find(endpoint, address);
	uint64_t lease_ms = 0;

	if (!entry && !request->wants_fresh && address_is_absent(endpoint, address)) {
		const struct outcome failure = address_failure(endpoint);

		request_finish(request, &failure);
		return;
	}
	if (!entry ||
	    address_needs_lookup(request, entry, address_trust(endpoint, entry, &lease_ms))) {
		await_address(request);
		return;
	}
	address_cache_use(&endpoint->addresses, entry);
	set_address(request, &entry->gid, entry->origin);
	request->trace.is_contested = entry->is_contested;
	if (can_use_group(request, entry)) {
		const struct ibv_path_record path = group_path(endpoint, entry);

		request_finish(request, &(struct outcome){.path = &path,
							  .origin = ACM_ORIGIN_PEER,
							  .lease_ms = lease_ms});
	} else {
		find_path(request);
	}
}

static void request_advance(struct request *request)
{
	struct question *question = &request->question;

	/* A new SM may route by service id where the old one did not. */
	request->any_service = !request->endpoint->port->sa.routes_by_service;
	question->path.service_id = request->any_service ? 0 : question->service_id;
	if (!question->address.type)
		find_path(request);
	else if (own_address_find(request->endpoint, &question->address))
		loop_back(request);
	else
		find_address(request);
}

/* Virtual functions share a LID, so a pair that the SA has confirmed is served by its GID. */
static void prefer_gid(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	struct ibv_path_record by_gid = request->question.path;
	const struct path_entry *entry;
	uint64_t lease_ms;

	by_gid.dlid = 0;
	by_gid.dgid = request->question.expected_gid;
	by_gid.service_id = endpoint->port->sa.routes_by_service ? request->question.service_id : 0;
	entry = path_cache_find(&endpoint->paths, &by_gid);
	if (entry && !entry->serves_lid && entry->dlid == request->question.path.dlid &&
	    path_trust(endpoint, entry, &lease_ms) >= TRUST_AGED)
		request->question.path = by_gid;
}

void request_start(struct endpoint *endpoint, const struct acm_msg *msg, uint64_t id)
{
	struct request parsed = {
		.endpoint = endpoint,
		.id = id,
		.header = msg->hdr,
		.user = acm_current_user(),
		.started_us = clock_us(),
		.wants_fresh = acm_request_wants_fresh(),
	};
	const uint8_t status = question_read(&parsed.question, endpoint, msg);
	struct request *request = status ? NULL : malloc(sizeof(*request));

	endpoint_count(endpoint, ACM_CNTR_RESOLVE);
	if (!request) {
		request_answer(&parsed,
			       status ? &(const struct outcome){.status = status} : OUTCOME_LIMIT);
		return;
	}
	*request = parsed;
	if (gid_is_set(&request->question.expected_gid))
		prefer_gid(request);
	request_advance(request);
}
