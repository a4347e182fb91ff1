/* Finds the port that has an address, by asking peers and the kernel's neighbours side by side. */
#include "ibacmp.h"

#define LOOKUP(item) CONTAINER_OF(item, struct address_lookup, link)

enum {
	BRIEF_MS = 400,
	NEIGHBOURS_ONLY_MS = 1500,
	NEIGHBOUR_LAG_MS = 500,	      /* how old the kernel's word can be when it gets here */
	MAX_SUBNET_TIMEOUT_MS = 1024, /* what the daemon's own deadline allows for */
};

/*
 * Tries within the first timeout. rdma-core's ibacm ignores a request while it looks for the way
 * back, and the kernel's first probe goes to the port that used to have the address.
 */
static const uint64_t early_tries_ms[] = {150, 300, 700};

struct address_lookup {
	struct table_link link;
	struct endpoint *endpoint;
	struct acm_key key;
	struct acm_key source;
	uint64_t tid; /* its low half is the key's hash, so one table finds both */
	struct request_queue waiters;
	struct ticket ticket;
	struct acm_timer *timer;
	uint64_t started_ms;
	uint32_t user;
	uint32_t absence_era;
	uint32_t news; /* when peers were last asked */
	bool is_brief;
	bool has_asked_peers;
	bool has_asked_kernel;
	bool has_asked_kernel_alone;
	bool has_heard_rival;
	bool is_confirmed; /* by the kernel; a peer that answers too knows more */
};

static uint64_t lookup_hash(const struct table_link *link)
{
	return (uint32_t)LOOKUP(link)->tid;
}

struct address_lookup *address_lookup_find(struct endpoint *endpoint, const struct acm_key *key)
{
	TABLE_FOREACH_MATCH(link, &endpoint->address_lookups, (uint32_t)address_hash(key))
		if (key_equal(&LOOKUP(link)->key, key))
			return LOOKUP(link);
	return NULL;
}

/* Silence after a brief look-up proves little. It only stops another one from following at once. */
static uint64_t absence_key(const struct acm_key *key, bool is_brief)
{
	return address_hash(key) + is_brief;
}

bool address_is_absent(struct endpoint *endpoint, const struct acm_key *key, bool is_brief)
{
	return absence_is_known(&endpoint->absences, absence_key(key, is_brief));
}

static void absence_end(struct endpoint *endpoint, const struct acm_key *key)
{
	absence_forget(&endpoint->absences, absence_key(key, false));
	absence_forget(&endpoint->absences, absence_key(key, true));
}

static void lookup_release(struct address_lookup *lookup, uint8_t status)
{
	pacer_cancel(&lookup->endpoint->pacer, &lookup->ticket);
	acm_timer_free(lookup->timer);
	requests_resume(&lookup->waiters, status);
	free(lookup);
}

static void lookup_end(struct address_lookup *lookup, uint8_t status)
{
	table_remove(&lookup->endpoint->address_lookups, &lookup->link, lookup_hash);
	lookup_release(lookup, status);
}

void address_lookup_send(struct ticket *ticket)
{
	struct address_lookup *lookup = CONTAINER_OF(ticket, struct address_lookup, ticket);
	struct endpoint *endpoint = lookup->endpoint;
	const struct own_address *source = own_address_find(endpoint, &lookup->source);
	struct peer_message request = {.tid = lookup->tid, .destination = lookup->key};

	/* Every receiver learns the source, so it must be one that we still have. */
	if (!source)
		TAILQ_FOREACH(source, &endpoint->own, sibling)
			if (source->uses)
				break;
	if (!source)
		return;
	request.source = source->spelling;
	lookup->has_asked_peers = true;
	lookup->news = endpoint->port->news;
	peers_tell(endpoint, &request);
}

static void lookup_ask_peers(struct address_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;

	groups_hurry(endpoint);
	/* First requests go before repeats, which are mostly for addresses that nobody has. */
	pacer_submit(&endpoint->pacer, &lookup->ticket,
		     lookup->has_asked_peers ? user_in_background(lookup->user) : lookup->user);
}

static void lookup_ask_kernel(struct address_lookup *lookup)
{
	if (key_is_ip(&lookup->key) &&
	    !acm_find_neighbour(lookup->endpoint->host, &lookup->key, lookup->has_asked_kernel))
		lookup->has_asked_kernel = true;
}

static uint64_t lookup_interval_ms(const struct address_lookup *lookup)
{
	/* The subnet timeout is 4.096 us times a power of two. */
	const unsigned int exponent = lookup->endpoint->port->attributes.subnet_timeout & 31;

	return MAX(settings.timeout_ms, 1) + MIN((1ULL << exponent) >> 8, MAX_SUBNET_TIMEOUT_MS);
}

static uint64_t lookup_duration_ms(const struct address_lookup *lookup)
{
	const uint64_t full = (settings.retries + 1ULL) * lookup_interval_ms(lookup);

	if (lookup->is_brief)
		return MIN(full, BRIEF_MS);
	return lookup->endpoint->link_error == -EPERM ? MIN(full, NEIGHBOURS_ONLY_MS) : full;
}

static void lookup_schedule(struct address_lookup *lookup)
{
	const uint64_t elapsed = acm_now_ms() - lookup->started_ms;
	const uint64_t interval = lookup_interval_ms(lookup);
	uint64_t next = MIN((elapsed / interval + 1) * interval, lookup_duration_ms(lookup));

	ARRAY_FOREACH(early, early_tries_ms, ARRAY_SIZE(early_tries_ms))
		if (*early > elapsed)
			next = MIN(next, *early);
	acm_timer_start(lookup->timer, time_left(next, elapsed));
}

/* No peer has answered, though the kernel may have. */
static void lookup_give_up(struct address_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct address_entry *entry = address_cache_find(&endpoint->addresses, &lookup->key);

	if (entry && entry->group && lookup->has_asked_peers) {
		entry->group = 0; /* from now on the SA is asked for its LID */
		acm_revoke_leases(endpoint->host, &entry->gid);
	}
	if (lookup->is_confirmed) {
		lookup_end(lookup, ACM_STATUS_SUCCESS);
		return;
	}
	if (entry && entry->origin == ACM_ORIGIN_FILE)
		entry->is_disputed = false;
	else if (entry && !lookup->is_brief)
		address_cache_remove(&endpoint->addresses, entry);
	if (lookup->is_brief || lookup->has_asked_peers || lookup->has_asked_kernel)
		absence_note(&endpoint->absences, absence_key(&lookup->key, lookup->is_brief),
			     lookup->absence_era);
	lookup_end(lookup, lookup->is_brief ? ACM_STATUS_SUCCESS : ACM_STATUS_ETIMEDOUT);
}

static void lookup_retry(void *context)
{
	struct address_lookup *lookup = context;

	if (lookup->is_confirmed ||
	    acm_now_ms() - lookup->started_ms >= lookup_duration_ms(lookup)) {
		lookup_give_up(lookup);
		return;
	}
	lookup_ask_kernel(lookup);
	if (!lookup->ticket.account)
		lookup_ask_peers(lookup);
	else
		groups_hurry(lookup->endpoint);
	lookup_schedule(lookup);
}

/* A probe of one neighbour is cheaper than waking every host, when that is all an entry needs. */
static bool kernel_can_renew(const struct endpoint *endpoint, const struct address_entry *entry)
{
	return entry && !entry->is_disputed && !entry->announces &&
	       entry->origin != ACM_ORIGIN_FILE &&
	       (!entry->group || address_lid_is_current(endpoint, entry));
}

struct address_lookup *address_lookup_start(const struct request *request, bool is_brief,
					    uint32_t user)
{
	static uint32_t serial;
	struct endpoint *endpoint = request->endpoint;
	const struct acm_key *key = &request->destination;
	const struct address_entry *entry = address_cache_find(&endpoint->addresses, key);
	struct address_lookup *lookup;

	if (endpoint->address_lookups.count >= MAX_LOOKUPS || !(lookup = malloc(sizeof(*lookup))))
		return NULL;
	*lookup = (struct address_lookup){
		.endpoint = endpoint,
		.key = *key,
		.source = request->source,
		.tid = (uint64_t)++serial << 32 | (uint32_t)address_hash(key),
		.timer = acm_timer_new(lookup_retry, lookup),
		.started_ms = acm_now_ms(),
		.user = user,
		.absence_era = endpoint->absences.era,
		.is_brief = is_brief,
	};
	TAILQ_INIT(&lookup->waiters);
	if (!lookup->timer) {
		free(lookup);
		return NULL;
	}
	lookup_ask_kernel(lookup);
	lookup->has_asked_kernel_alone =
		lookup->has_asked_kernel && kernel_can_renew(endpoint, entry);
	if (!lookup->has_asked_kernel_alone)
		lookup_ask_peers(lookup);
	if (!is_brief && !lookup->has_asked_kernel && endpoint->link_error == -EPERM) {
		lookup_release(lookup, ACM_STATUS_ENODATA); /* there is nobody to ask */
		return NULL;
	}
	/* A route goes when its address does. */
	if (entry && !is_brief && stamp_age_ms(entry->checked) >= settings.address_life_ms)
		path_cache_remove_gid(&endpoint->paths, entry->gid);
	endpoint_count(endpoint, ACM_CNTR_ADDR_QUERY);
	table_add(&endpoint->address_lookups, &lookup->link, lookup_hash);
	lookup_schedule(lookup);
	return lookup;
}

void address_lookup_wait(struct address_lookup *lookup, struct request *request, bool is_brief)
{
	const uint32_t payer = request_payer(request);

	TAILQ_INSERT_TAIL(&lookup->waiters, request, link);
	lookup->is_brief &= is_brief;
	/* Nobody should wait at the back of another user's queue. */
	if (!request->no_delay && payer != lookup->user) {
		lookup->user = payer;
		if (lookup->ticket.account)
			pacer_submit(&lookup->endpoint->pacer, &lookup->ticket, payer);
	}
}

static void lookup_abandon(struct table_link *link)
{
	lookup_release(LOOKUP(link), ACM_STATUS_ENOTCONN);
}

void address_lookups_close(struct endpoint *endpoint)
{
	table_clear(&endpoint->address_lookups, lookup_abandon);
}

static uint8_t claim_accept(struct endpoint *endpoint, const struct acm_key *key,
			    const struct claim *claim, bool is_wanted)
{
	absence_end(endpoint, key);
	return address_cache_store(&endpoint->addresses, key, claim, is_wanted) ? ACM_STATUS_SUCCESS
										: ACM_STATUS_ENOMEM;
}

void address_answered(struct endpoint *endpoint, uint64_t tid, struct claim claim)
{
	TABLE_FOREACH_MATCH(link, &endpoint->address_lookups, (uint32_t)tid) {
		struct address_lookup *lookup = LOOKUP(link);

		if (lookup->tid == tid && lookup->has_asked_peers) {
			claim.news = lookup->news; /* a notice may have overtaken the answer */
			claim.is_beyond_kernel =
				!lookup->has_asked_kernel || lookup->has_asked_kernel_alone;
			lookup_end(lookup, claim_accept(endpoint, &lookup->key, &claim, true));
			return;
		}
	}
}

/* An unasked claim never replaces what clients use: it only makes us ask who has the address. */
void address_overheard(struct endpoint *endpoint, const struct acm_key *key,
		       const struct claim *claim)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);
	struct address_lookup *lookup = address_lookup_find(endpoint, key);

	if (!entry || !entry->is_wanted || gid_equal(&entry->gid, &claim->gid)) {
		const uint8_t status = claim_accept(endpoint, key, claim, lookup != NULL);

		if (lookup)
			lookup_end(lookup, status);
		return;
	}
	address_cache_dispute(&endpoint->addresses, entry);
	absence_end(endpoint, key);
	if (lookup && !lookup->has_heard_rival) {
		lookup->has_heard_rival = true;
		lookup_ask_peers(lookup);
	}
}

void address_withdrawn(struct endpoint *endpoint, const struct acm_key *key,
		       const union ibv_gid *gid)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);

	if (!entry || !gid_equal(&entry->gid, gid))
		return;
	absence_end(endpoint, key);
	/* A daemon that stops withdraws everything, and the hosts file is there to outlast it. */
	if (entry->origin == ACM_ORIGIN_FILE)
		address_cache_dispute(&endpoint->addresses, entry);
	else
		address_cache_remove(&endpoint->addresses, entry);
}

/* If so, either may be the newer word, as the kernel's can be from just before a move. */
static bool contradicts_recent_peer(const struct address_entry *entry, const union ibv_gid *gid)
{
	return entry && entry->origin == ACM_ORIGIN_PEER && !gid_equal(&entry->gid, gid) &&
	       stamp_age_ms(entry->checked) < NEIGHBOUR_LAG_MS;
}

void address_confirmed(void *endpoint_context, const struct acm_key *ip, const union ibv_gid *gid)
{
	struct endpoint *endpoint = endpoint_context;
	const struct claim claim = {.origin = ACM_ORIGIN_NEIGHBOUR, .gid = *gid};
	struct address_lookup *lookup = address_lookup_find(endpoint, ip);
	struct address_entry *entry = address_cache_find(&endpoint->addresses, ip);
	uint8_t status;

	if (!gid_is_set(gid))
		return;
	absence_end(endpoint, ip);
	if (!lookup && !entry)
		return;
	if (contradicts_recent_peer(entry, gid)) {
		address_cache_dispute(&endpoint->addresses, entry);
		return;
	}
	status = claim_accept(endpoint, ip, &claim, lookup != NULL);
	if (!lookup || lookup->is_confirmed)
		return;
	if (status || !(lookup->has_asked_peers || lookup->ticket.account)) {
		lookup_end(lookup, status);
		return;
	}
	/* Listen a little longer for a peer, which alone can give a route under route_prot acm. */
	lookup->is_confirmed = true;
	acm_timer_start(lookup->timer, early_tries_ms[0]);
	if (!settings.routes_from_peers)
		requests_resume(&lookup->waiters, ACM_STATUS_SUCCESS);
}

void address_adopted(struct endpoint *endpoint, const struct acm_key *key)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);
	struct address_lookup *lookup = address_lookup_find(endpoint, key);

	absence_end(endpoint, key);
	if (entry)
		address_cache_remove(&endpoint->addresses, entry);
	if (lookup)
		lookup_end(lookup, ACM_STATUS_SUCCESS);
}
