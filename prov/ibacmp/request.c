/*
 * Takes a request from its address to a GID, and from there to a path. Each step answers from a
 * cache or leaves the request with a look-up, which later hands it back to be tried again.
 */
#include "ibacmp.h"

enum {
	MAX_ADDRESS_LOOKUPS = 3, /* for one request, when its address keeps moving */
	OWN_LEASE_MS = 10 * 60 * 1000,
	/* The polite rates at which aged entries are checked. */
	PATH_CHECK_INTERVAL_MS = 1000,
	ADDRESS_CHECK_INTERVAL_MS = 10 * 1000,
	CHECK_BURST = 8,
	/* How long a request waits for the SA before it gets the cached path after all. */
	AGED_PATIENCE_MS = 50,
	DOUBTED_PATIENCE_MS = 1000,
};

struct account *request_charge(uint32_t user, bool is_background)
{
	static struct ledger waiting, background;

	return is_background ? ledger_charge(&background, user, MAX_BACKGROUND_REQUESTS)
			     : ledger_charge(&waiting, user, MAX_WAITING_REQUESTS);
}

uint32_t request_payer(const struct request *request)
{
	return request->no_delay ? user_in_background(request->user) : request->user;
}

static void request_answer(struct request *request, uint8_t status,
			   const struct ibv_path_record *path, uint64_t lease_ms)
{
	struct acm_msg reply = {.hdr = request->header};

	if (request->is_answered)
		return;
	request->is_answered = true;
	memset(reply.hdr.data, 0, sizeof(reply.hdr.data));
	reply.hdr.status = status;
	reply.hdr.length = ACM_MSG_HDR_LENGTH;
	if (!status) {
		struct acm_ep_addr_data entry = {
			.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY |
				 IBV_PATH_FLAG_BIDIRECTIONAL,
			.type = ACM_EP_INFO_PATH,
			.info.path = *path,
		};

		entry.info.path.service_id = request->service_id;
		memcpy(reply.data, &entry, sizeof(entry));
		reply.hdr.length += ACM_MSG_EP_LENGTH;
	}
	endpoint_count_status(request->endpoint, status);
	if (lease_ms)
		acm_resolve_response_leased(request->id, &reply, (uint32_t)lease_ms,
					    request->any_service ? ACM_LEASE_ANY_SERVICE : 0);
	else
		acm_resolve_response(request->id, &reply);
}

static void request_free(struct request *request)
{
	if (request->account)
		account_refund(request->account);
	free(request);
}

void request_finish(struct request *request, uint8_t status)
{
	request_answer(request, status, NULL, 0);
	request_free(request);
}

static void request_succeed(struct request *request, const struct ibv_path_record *path,
			    uint64_t lease_ms)
{
	if (!request->account && !request->is_answered)
		endpoint_count(request->endpoint, ACM_CNTR_ROUTE_CACHE);
	request_answer(request, ACM_STATUS_SUCCESS, path, lease_ms);
	request_free(request);
}

/* Prepares a request to wait. If it may not, it is finished and this returns false. */
static bool request_admit(struct request *request, bool is_under_way)
{
	if (request->no_delay)
		request_answer(request, ACM_STATUS_ENODATA, NULL, 0);
	if (!request->account && !(request->no_delay && is_under_way))
		request->account = request_charge(request->user, request->no_delay);
	if (request->account)
		return true;
	request_finish(request, ACM_STATUS_ENOMEM);
	return false;
}

static void request_await_address(struct request *request, bool is_brief)
{
	struct address_lookup *lookup =
		address_lookup_find(request->endpoint, &request->destination);

	if (request->address_lookups++ == MAX_ADDRESS_LOOKUPS) {
		request_finish(request, ACM_STATUS_ENODATA);
		return;
	}
	if (!request_admit(request, lookup != NULL))
		return;
	if (!lookup)
		lookup = address_lookup_start(request, is_brief, request_payer(request));
	if (lookup)
		address_lookup_wait(lookup, request, is_brief);
	else
		request_finish(request, ACM_STATUS_ENODATA);
}

/* Whether a brief look-up of the address is worth the wait. */
static bool request_may_check_address(const struct request *request)
{
	return !request->address_lookups &&
	       !address_is_absent(request->endpoint, &request->destination, true);
}

/* The address may have moved while the request waited for its path. */
static void request_take_path_by_address(struct request *request, uint8_t status,
					 const struct ibv_path_record *path, uint64_t lease_ms)
{
	struct endpoint *endpoint = request->endpoint;
	const struct address_entry *entry =
		address_cache_find(&endpoint->addresses, &request->destination);
	const bool has_moved = entry && (!gid_equal(&entry->gid, &request->question.dgid) ||
					 (entry->is_disputed && entry->origin != ACM_ORIGIN_FILE));
	/* A port that is gone may have been replaced by one that does not announce itself. */
	const bool may_be_replaced =
		status == ACM_STATUS_ENODATA && entry && request_may_check_address(request);
	uint64_t address_lease = 0;

	if (!status && has_moved) {
		request_advance(request);
	} else if (may_be_replaced) {
		request_await_address(request, true);
	} else if (status) {
		request_finish(request, status);
	} else {
		if (entry)
			address_trust(endpoint, entry, &address_lease);
		else if (own_address_find(endpoint, &request->destination) &&
			 gid_equal(&path->dgid, &endpoint->port->gid))
			address_lease = OWN_LEASE_MS;
		request_succeed(request, path, MIN(lease_ms, address_lease));
	}
}

void request_take_path(struct request *request, uint8_t status, const struct ibv_path_record *path,
		       uint64_t lease_ms)
{
	if (request->destination.type)
		request_take_path_by_address(request, status, path, lease_ms);
	else if (status)
		request_finish(request, status);
	else if (!gid_is_set(&request->expected_gid) ||
		 gid_equal(&request->expected_gid, &path->dgid))
		request_succeed(request, path, lease_ms);
	/* The LID and the GID disagree. As in rdma-core, the LID wins if its path was cached. */
	else if (request->has_waited_for_path)
		request_finish(request, ACM_STATUS_EINVAL);
	else
		request_succeed(request, path, 0);
}

static void request_await_path(struct request *request, uint64_t patience_ms)
{
	struct endpoint *endpoint = request->endpoint;
	struct path_lookup *lookup = path_lookup_find(endpoint, &request->question);

	if (request->destination.type && !request->account)
		endpoint_count(endpoint, ACM_CNTR_ADDR_CACHE);
	if (!request_admit(request, lookup != NULL))
		return;
	if (!lookup && !patience_ms && endpoint->table_is_awaited &&
	    !request->has_waited_for_table &&
	    path_cache_is_plain(&endpoint->paths, &request->question)) {
		request->has_waited_for_table = true;
		preload_wait(endpoint, request);
		return;
	}
	if (!lookup)
		lookup = path_lookup_start(endpoint, &request->question, request_payer(request));
	request->has_waited_for_path = true;
	if (lookup)
		path_lookup_wait(lookup, request, patience_ms);
	else
		request_finish(request, ACM_STATUS_ENOMEM);
}

/* Has the SA check a cached path. Returns how long the request should wait for that, if at all. */
static uint64_t request_check_path(struct request *request, enum trust trust)
{
	struct endpoint *endpoint = request->endpoint;
	const struct path_lookup *lookup = path_lookup_find(endpoint, &request->question);
	const bool is_urgent = trust == TRUST_DOUBTED && !endpoint->port->sa_is_silent;

	if (lookup)
		return is_urgent && !path_lookup_is_overdue(lookup) ? DOUBTED_PATIENCE_MS : 0;
	if (is_urgent)
		return DOUBTED_PATIENCE_MS;
	if (!token_take(&endpoint->path_tokens, PATH_CHECK_INTERVAL_MS, CHECK_BURST))
		return 0;
	if (!path_lookup_start(endpoint, &request->question, USER_PROVIDER))
		return 0;
	return request->no_delay || endpoint->port->sa_is_silent ? 0 : AGED_PATIENCE_MS;
}

/* Virtual functions share a LID, so a pair that the SA has confirmed is served by its GID. */
static void request_prefer_gid(struct request *request)
{
	struct ibv_path_record by_gid = request->question;
	const struct path_entry *entry;
	uint64_t lease_ms;

	by_gid.dlid = 0;
	by_gid.dgid = request->expected_gid;
	entry = path_cache_find(&request->endpoint->paths, &by_gid);
	if (entry && !entry->serves_lid && entry->dlid == request->question.dlid &&
	    path_trust(request->endpoint, entry, &lease_ms) == TRUST_FRESH)
		request->question = by_gid;
}

static void request_find_path(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &request->question);
	uint64_t lease_ms = 0, patience_ms = 0;
	const enum trust trust = entry ? path_trust(endpoint, entry, &lease_ms) : TRUST_NONE;
	struct ibv_path_record path = {0};

	if (trust == TRUST_NONE) {
		if (path_is_absent(endpoint, &request->question))
			request_take_path(request, ACM_STATUS_ENODATA, &path, 0);
		else
			request_await_path(request, 0);
		return;
	}
	entry->is_used = true;
	if (trust != TRUST_FRESH && !request->has_waited_for_path)
		patience_ms = request_check_path(request, trust);
	if (patience_ms) {
		request_await_path(request, patience_ms);
		return;
	}
	path = path_entry_record(&endpoint->paths, entry);
	request_take_path(request, ACM_STATUS_SUCCESS, &path, lease_ms);
}

static void request_loop_back(struct request *request)
{
	const struct endpoint *endpoint = request->endpoint;
	const struct ibv_port_attr *attributes = &endpoint->port->attributes;
	struct ibv_path_record path = endpoint->paths.plain;

	request->question.dgid = path.sgid;
	if (!settings.local_loopback ||
	    !path_cache_is_plain(&endpoint->paths, &request->question)) {
		request_find_path(request);
		return;
	}
	path.dgid = path.sgid;
	path.dlid = path.slid;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.mtu = (uint8_t)attributes->active_mtu;
	path.rate = (uint8_t)acm_get_rate(attributes->active_width, attributes->active_speed);
	request_succeed(request, &path, OWN_LEASE_MS);
}

/* Under route_prot acm. A group knows nothing of QoS, and the SA's word on a LID comes first. */
static bool request_can_use_group(struct request *request, const struct address_entry *entry)
{
	struct endpoint *endpoint = request->endpoint;
	const struct path_entry *known;

	if (!address_lid_is_current(endpoint, entry) ||
	    !path_cache_is_plain(&endpoint->paths, &request->question))
		return false;
	known = path_cache_find(&endpoint->paths, &request->question);
	return !known || known->dlid == htobe16(entry->lid);
}

static void request_find_address(struct request *request)
{
	struct endpoint *endpoint = request->endpoint;
	struct address_entry *entry =
		address_cache_find(&endpoint->addresses, &request->destination);
	uint64_t lease_ms = 0;
	const enum trust trust = entry ? address_trust(endpoint, entry, &lease_ms) : TRUST_NONE;
	/* What a look-up has just found is good for its waiters, even with a timeout of 0. */
	const bool is_checked = request->address_lookups && entry && !entry->is_disputed;

	if (trust == TRUST_NONE && !is_checked) {
		if (address_is_absent(endpoint, &request->destination, false))
			request_finish(request, request->no_delay ? ACM_STATUS_ENODATA
								  : ACM_STATUS_ETIMEDOUT);
		else
			request_await_address(request, false);
		return;
	}
	if (trust == TRUST_DOUBTED && request_may_check_address(request)) {
		request_await_address(request, true);
		return;
	}
	if (trust == TRUST_AGED && !address_lookup_find(endpoint, &request->destination) &&
	    token_take(&endpoint->address_tokens, ADDRESS_CHECK_INTERVAL_MS, CHECK_BURST))
		address_lookup_start(request, true, USER_PROVIDER);

	address_cache_use(&endpoint->addresses, entry);
	request->question.dgid = entry->gid;
	if (request_can_use_group(request, entry)) {
		const struct ibv_path_record path = group_path(endpoint, entry);

		request_succeed(request, &path, lease_ms);
	} else {
		request_find_path(request);
	}
}

void request_advance(struct request *request)
{
	/* A new SM may route by service id where the old one did not. */
	request->any_service = !request->endpoint->port->service_id_counts;
	request->question.service_id = request->any_service ? 0 : request->service_id;
	if (!request->destination.type)
		request_find_path(request);
	else if (own_address_find(request->endpoint, &request->destination))
		request_loop_back(request);
	else
		request_find_address(request);
}

void requests_resume(struct request_queue *waiters, uint8_t status)
{
	struct request_queue taken = TAILQ_HEAD_INITIALIZER(taken);

	TAILQ_CONCAT(&taken, waiters, link);
	QUEUE_FOREACH_SAFE(request, &taken, link)
		if (status)
			request_finish(request, status);
		else
			request_advance(request);
}

int request_start(struct endpoint *endpoint, const struct acm_key *source, struct acm_msg *msg,
		  uint64_t id)
{
	struct request parsed = {
		.endpoint = endpoint,
		.id = id,
		.header = msg->hdr,
		.user = acm_current_user(),
		.source = *source,
	};
	const uint8_t status = question_read(&parsed, msg);
	struct request *request = status ? NULL : malloc(sizeof(*request));

	endpoint_count(parsed.endpoint, ACM_CNTR_RESOLVE);
	if (!request) {
		request_answer(&parsed, status ? status : ACM_STATUS_ENOMEM, NULL, 0);
		return 0;
	}
	*request = parsed;
	if (gid_is_set(&request->expected_gid))
		request_prefer_gid(request);
	request_advance(request);
	return 0;
}
