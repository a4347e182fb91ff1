#include "address_lookup.h"

#include "endpoint.h"
#include "hosts_file.h"
#include "trust.h"

#define BY_KEY(item) CONTAINER_OF(item, struct address_lookup, key_link)
#define BY_TID(item) CONTAINER_OF(item, struct address_lookup, tid_link)

enum {
	/* How long an answer is held back, in case a better one or the kernel's follows. */
	HOLDER_GRACE_MS = 10,
	KERNEL_GRACE_MS = 50,
	PEERS_ONLY_WAIT_MS = 50, /* in place of client_wait, when ARP will not be tried */
	/* The longest search for an address of the hosts file, a known one, and without peers. */
	FILE_SEARCH_MS = 250,
	KNOWN_SEARCH_MS = 1000,
	KERNEL_SEARCH_MS = 1500,
	MAX_SUBNET_TIMEOUT_MS = 1024, /* what the daemon's own deadline allows for */
	MULTICASTS_BEFORE_ARP_STANDS = 2,
};

/*
 * Tries within the first timeout. rdma-core's ibacm ignores a request while it looks for the way
 * back, and the kernel's first probe goes to the port that used to have the address.
 */
static const uint64_t early_tries_ms[] = {100, 200, 700};

struct address_lookup {
	struct table_link key_link, tid_link;
	struct endpoint *endpoint;
	struct acm_key key;
	uint64_t tid;
	struct waiters waiters;
	struct pacer_slot multicast;
	struct acm_timer *timer;
	uint32_t user;
	uint32_t generation; /* of the negative cache, at the start */
	uint32_t serial;     /* of address_changes, when peers were last asked */
	uint64_t started_ms;
	/* These count from the start. */
	uint64_t try_ms, settle_ms, release_ms, end_ms;

	enum authority expected; /* a lower answer is held back for a moment */
	struct claim holder;	 /* the best answer from a daemon; its GID is zero for none */
	union ibv_gid neighbour; /* the kernel's */
	unsigned int multicasts;
	bool has_asked_kernel;
	bool has_asked_holder;
	bool asks_everyone;
	bool has_heard_rival;
	bool is_settled; /* it has given its answer, and only listens for a better one */
};

static uint64_t key_hash(const struct table_link *link)
{
	return address_hash(&BY_KEY(link)->key);
}

/* Transaction ids are random, and ours. */
static uint64_t tid_hash(const struct table_link *link)
{
	return BY_TID(link)->tid;
}

static struct address_lookup *lookup_find(struct endpoint *endpoint, const struct acm_key *key)
{
	TABLE_FOREACH_MATCH(link, &endpoint->address_lookups, address_hash(key))
		if (key_equal(&BY_KEY(link)->key, key))
			return BY_KEY(link);
	return NULL;
}

struct address_lookup *address_lookup_find(struct endpoint *endpoint, const struct acm_key *key)
{
	struct address_lookup *lookup = lookup_find(endpoint, key);

	return lookup && !lookup->is_settled ? lookup : NULL;
}

static uint64_t failure_key(const struct endpoint *endpoint, const struct acm_key *key)
{
	return address_hash(key) + endpoint->acm->pkey;
}

bool address_is_absent(const struct endpoint *endpoint, const struct acm_key *key)
{
	return negative_has(&endpoint->port->failures, failure_key(endpoint, key));
}

void address_end_absence(struct endpoint *endpoint, const struct acm_key *key)
{
	negative_remove(&endpoint->port->failures, failure_key(endpoint, key));
}

struct outcome address_failure(const struct endpoint *endpoint)
{
	return (struct outcome){.status = ACM_STATUS_ETIMEDOUT,
				.cause = groups_are_ready(endpoint) ? ACM_CAUSE_NO_HOLDER
								    : ACM_CAUSE_NOT_JOINED};
}

static void lookup_release(struct address_lookup *lookup, const struct outcome *outcome)
{
	pacer_cancel(&lookup->endpoint->groups.pacer, &lookup->multicast);
	acm_timer_free(lookup->timer);
	waiters_resume(&lookup->waiters, WAIT_TO_THE_END, outcome);
	free(lookup);
}

static void lookup_end(struct address_lookup *lookup, const struct outcome *outcome)
{
	table_remove(&lookup->endpoint->address_lookups, &lookup->key_link, key_hash);
	table_remove(&lookup->endpoint->address_lookups_by_tid, &lookup->tid_link, tid_hash);
	lookup_release(lookup, outcome);
}

static uint64_t elapsed_ms(const struct address_lookup *lookup)
{
	return acm_now_ms() - lookup->started_ms;
}

static struct peer_message lookup_request(struct address_lookup *lookup)
{
	const struct port *port = lookup->endpoint->port;

	lookup->serial = port->address_changes.serial;
	return (struct peer_message){.tid = lookup->tid,
				     .source = peer_request_source(&port->gid),
				     .destination = lookup->key};
}

static void multicast_send(struct pacer_slot *slot)
{
	struct address_lookup *lookup = CONTAINER_OF(slot, struct address_lookup, multicast);
	struct peer_message request = lookup_request(lookup);

	lookup->multicasts++;
	groups_multicast(lookup->endpoint, &request);
}

static void ask_everyone(struct address_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;

	if (!lookup->asks_everyone)
		endpoint_count(endpoint, ACM_CNTR_ADDR_QUERY);
	lookup->asks_everyone = true;
	groups_hurry(endpoint);
	/* First requests go before repeats, which are mostly for addresses that nobody has. */
	if (!pacer_is_waiting(&lookup->multicast))
		pacer_submit(&endpoint->groups.pacer, &lookup->multicast,
			     lookup->multicasts ? user_in_background(lookup->user) : lookup->user);
}

static void ask_kernel(struct address_lookup *lookup)
{
	if (key_is_ip(&lookup->key) && !gid_is_set(&lookup->neighbour) &&
	    !acm_find_neighbour(lookup->endpoint->acm, &lookup->key, lookup->has_asked_kernel))
		lookup->has_asked_kernel = true;
}

/* False if that cannot be done, or would not do. */
static bool ask_source(struct address_lookup *lookup, const struct address_entry *entry)
{
	struct peer_message request = lookup_request(lookup);

	if (!entry->announces)
		ask_kernel(lookup);
	if (entry->doubt == DOUBT_ASK_EVERYONE || entry->origin == ACM_ORIGIN_FILE)
		return false;
	if (entry->origin == ACM_ORIGIN_NEIGHBOUR)
		return lookup->has_asked_kernel;
	lookup->has_asked_holder = groups_ask_holder(lookup->endpoint, entry, &request);
	return lookup->has_asked_holder;
}

static uint64_t try_interval_ms(const struct endpoint *endpoint)
{
	/* The subnet timeout is 4.096 us times a power of two. */
	const unsigned int exponent = endpoint->port->attributes.subnet_timeout & 31;

	return MAX(settings.timeout_ms, 1) + MIN((1ULL << exponent) >> 8, MAX_SUBNET_TIMEOUT_MS);
}

static void plan_next_try(struct address_lookup *lookup)
{
	const uint64_t elapsed = elapsed_ms(lookup), interval = try_interval_ms(lookup->endpoint);

	lookup->try_ms = (elapsed / interval + 1) * interval;
	ARRAY_FOREACH(early, early_tries_ms, ARRAY_SIZE(early_tries_ms))
		if (*early > elapsed)
			lookup->try_ms = MIN(lookup->try_ms, *early);
}

static void lookup_schedule(struct address_lookup *lookup)
{
	const uint64_t elapsed = elapsed_ms(lookup);
	uint64_t next = MIN(MIN(lookup->try_ms, lookup->settle_ms), lookup->end_ms);

	if (lookup->release_ms > elapsed)
		next = MIN(next, lookup->release_ms);
	acm_timer_start(lookup->timer, time_left(next, elapsed));
}

static enum authority holder_authority(const struct address_lookup *lookup)
{
	return gid_is_set(&lookup->holder.gid)
		       ? authority_of(lookup->holder.origin, lookup->holder.announces)
		       : AUTHORITY_NONE;
}

static bool has_answer(const struct address_lookup *lookup)
{
	return holder_authority(lookup) || gid_is_set(&lookup->neighbour);
}

static struct claim best_claim(const struct address_lookup *lookup)
{
	struct claim claim = lookup->holder;

	if (!holder_authority(lookup))
		return (struct claim){.origin = ACM_ORIGIN_NEIGHBOUR,
				      .gid = lookup->neighbour,
				      .serial = lookup->endpoint->port->address_changes.serial};
	claim.is_contested = holder_authority(lookup) == AUTHORITY_STOCK_PEER &&
			     lookup->has_asked_kernel && !gid_equal(&claim.gid, &lookup->neighbour);
	return claim;
}

static void report_move(const struct address_lookup *lookup, const union ibv_gid *to)
{
	const struct address_entry *entry =
		address_cache_find(&lookup->endpoint->addresses, &lookup->key);
	char address[KEY_TEXT_SIZE], old[INET6_ADDRSTRLEN], new[INET6_ADDRSTRLEN];

	if (entry && entry->is_wanted && !gid_equal(&entry->gid, to))
		status_add_event(lookup->endpoint, ACM_EVENT_ADDRESS_MOVED,
				 "%s moved from %s to %s", key_format(&lookup->key, address),
				 inet_ntop(AF_INET6, &entry->gid, old, sizeof(old)),
				 inet_ntop(AF_INET6, to, new, sizeof(new)));
}

/* Stores the best answer so far, and lets the waiters have it. The look-up may be freed. */
static void lookup_settle(struct address_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	const struct claim claim = best_claim(lookup);
	struct waiters waiters = TAILQ_HEAD_INITIALIZER(waiters);

	report_move(lookup, &claim.gid);
	status_report_soon(endpoint);
	if (!address_cache_store(&endpoint->addresses, &lookup->key, &claim, true)) {
		lookup_end(lookup, OUTCOME_LIMIT);
	} else if (!lookup->asks_everyone || holder_authority(lookup) > AUTHORITY_STOCK_PEER) {
		lookup_end(lookup, OUTCOME_TRY_AGAIN);
	} else {
		lookup->is_settled = true;
		lookup->settle_ms = FOREVER;
		lookup_schedule(lookup);
		/* One of them may replace this look-up with another. */
		waiters_move(&waiters, &lookup->waiters, WAIT_TO_THE_END);
		waiters_resume(&waiters, WAIT_TO_THE_END, OUTCOME_TRY_AGAIN);
	}
}

/* How long the best answer so far is held back. */
static uint64_t grace_ms(const struct address_lookup *lookup)
{
	const enum authority authority = holder_authority(lookup);

	if (lookup->is_settled)
		return 0;
	if (!authority && !lookup->asks_everyone)
		return lookup->has_asked_holder ? FOREVER : 0;
	if (authority == AUTHORITY_STOCK_PEER && lookup->has_asked_kernel &&
	    !gid_is_set(&lookup->neighbour))
		return KERNEL_GRACE_MS;
	if (!lookup->asks_everyone || authority >= lookup->expected)
		return 0;
	return lookup->endpoint->groups.qp_error ? 0 : HOLDER_GRACE_MS;
}

/* A source has answered. The look-up may be freed. */
static void lookup_weigh(struct address_lookup *lookup)
{
	const uint64_t grace = grace_ms(lookup);

	if (!grace) {
		lookup_settle(lookup);
		return;
	}
	if (grace != FOREVER)
		lookup->settle_ms = MIN(lookup->settle_ms, elapsed_ms(lookup) + grace);
	lookup_schedule(lookup);
}

static void lookup_give_up(struct address_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct address_entry *entry = address_cache_find(&endpoint->addresses, &lookup->key);
	const struct outcome failure = address_failure(endpoint);
	const bool is_in_file = entry && entry->origin == ACM_ORIGIN_FILE;

	if (is_in_file)
		entry->doubt = DOUBT_NONE;
	else if (entry)
		address_cache_remove(&endpoint->addresses, entry);
	if (lookup->multicasts || lookup->has_asked_kernel || is_in_file)
		negative_add(&endpoint->port->failures, failure_key(endpoint, &lookup->key),
			     lookup->generation);
	status_report_soon(endpoint);
	lookup_end(lookup,
		   address_cache_find(hosts_file(), &lookup->key) ? OUTCOME_TRY_AGAIN : &failure);
}

/* Clients that can ask the kernel instead are let go, and the search goes on without them. */
static void release_clients(struct address_lookup *lookup)
{
	const struct outcome failure = address_failure(lookup->endpoint);

	if (elapsed_ms(lookup) < lookup->release_ms)
		return;
	if (!lookup->has_asked_kernel)
		ask_kernel(lookup);
	if (lookup->has_asked_kernel)
		waiters_resume(&lookup->waiters, WAIT_FOR_A_WHILE, &failure);
}

/* False if there is nothing more to ask. */
static bool lookup_try_again(struct address_lookup *lookup)
{
	struct address_cache *addresses = &lookup->endpoint->addresses;
	struct address_entry *entry = address_cache_find(addresses, &lookup->key);

	if (lookup->is_settled &&
	    (holder_authority(lookup) || lookup->multicasts >= MULTICASTS_BEFORE_ARP_STANDS))
		return false;
	if (entry && !has_answer(lookup))
		address_cache_doubt(addresses, entry, DOUBT_ASK_SOURCE);
	ask_kernel(lookup);
	ask_everyone(lookup);
	plan_next_try(lookup);
	return true;
}

static void lookup_expired(void *context)
{
	struct address_lookup *lookup = context;
	const uint64_t elapsed = elapsed_ms(lookup);
	const bool is_over = elapsed >= lookup->end_ms;

	if (!lookup->is_settled && has_answer(lookup) &&
	    (is_over || elapsed >= lookup->settle_ms)) {
		lookup_settle(lookup);
	} else if (is_over && !lookup->is_settled) {
		lookup_give_up(lookup);
	} else if (is_over || (elapsed >= lookup->try_ms && !lookup_try_again(lookup))) {
		lookup_end(lookup, OUTCOME_TRY_AGAIN);
	} else if (has_answer(lookup) && !lookup->is_settled) {
		lookup_weigh(lookup);
	} else {
		release_clients(lookup);
		lookup_schedule(lookup);
	}
}

static uint64_t search_ms(const struct endpoint *endpoint, const struct address_entry *entry)
{
	const uint64_t full = (settings.retries + 1ULL) * try_interval_ms(endpoint);

	if (entry && entry->is_wanted)
		return MIN(full,
			   entry->origin == ACM_ORIGIN_FILE ? FILE_SEARCH_MS : KNOWN_SEARCH_MS);
	return endpoint->groups.qp_error == -EPERM ? MIN(full, KERNEL_SEARCH_MS) : full;
}

static enum authority expected_authority(const struct address_entry *entry)
{
	if (!entry)
		return AUTHORITY_STOCK_PEER;
	return MAX(authority_of(entry->origin, entry->announces),
		   entry->doubt == DOUBT_ASK_EVERYONE ? AUTHORITY_ANNOUNCING_PEER
						      : AUTHORITY_STOCK_PEER);
}

static const struct address_entry *find_unexpired(struct endpoint *endpoint,
						  const struct acm_key *key)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);
	uint64_t lease_ms;

	if (!entry || address_trust(endpoint, entry, &lease_ms) != TRUST_NONE)
		return entry;
	address_cache_remove(&endpoint->addresses, entry);
	return NULL;
}

struct address_lookup *address_lookup_start(struct endpoint *endpoint, const struct acm_key *key,
					    uint32_t user)
{
	const struct address_entry *entry = find_unexpired(endpoint, key);
	struct address_lookup *lookup;

	address_lookup_cancel(endpoint, key);
	if (endpoint->address_lookups.count >= MAX_LOOKUPS || !(lookup = malloc(sizeof(*lookup))))
		return NULL;
	*lookup = (struct address_lookup){
		.endpoint = endpoint,
		.key = *key,
		.tid = random_bits() >> 1,
		.multicast.send = multicast_send,
		.timer = acm_timer_new(lookup_expired, lookup),
		.user = user,
		.generation = endpoint->port->failures.generation,
		.started_ms = acm_now_ms(),
		.settle_ms = FOREVER,
		.release_ms = settings.client_wait_ms,
		.end_ms = search_ms(endpoint, entry),
		.expected = expected_authority(entry),
	};
	if (!lookup->timer) {
		free(lookup);
		return NULL;
	}
	TAILQ_INIT(&lookup->waiters);
	table_add(&endpoint->address_lookups, &lookup->key_link, key_hash);
	table_add(&endpoint->address_lookups_by_tid, &lookup->tid_link, tid_hash);
	if (!entry || !ask_source(lookup, entry)) {
		if (!lookup->has_asked_kernel)
			ask_kernel(lookup);
		ask_everyone(lookup);
	}
	plan_next_try(lookup);
	lookup_schedule(lookup);
	return lookup;
}

void address_lookup_wait(struct address_lookup *lookup, struct waiter *waiter, uint32_t user)
{
	struct endpoint *endpoint = lookup->endpoint;

	TAILQ_INSERT_TAIL(&lookup->waiters, waiter, link);
	/* Nobody should wait at the back of another user's queue. */
	if (user != lookup->user && user != user_in_background(user)) {
		lookup->user = user;
		if (pacer_is_waiting(&lookup->multicast))
			pacer_submit(&endpoint->groups.pacer, &lookup->multicast, user);
	}
	/* With the Q_Key withheld and no IPoIB, there is nobody to ask. */
	if (endpoint->groups.qp_error == -EPERM && !lookup->has_asked_kernel &&
	    lookup->expected != AUTHORITY_HOSTS_FILE)
		lookup_end(lookup, &(struct outcome){.status = ACM_STATUS_ENODATA,
						     .cause = ACM_CAUSE_NOT_JOINED});
	else
		release_clients(lookup);
}

static void lookup_abandon(struct table_link *link)
{
	lookup_release(BY_KEY(link), OUTCOME_CLOSED);
}

void address_lookups_close(struct endpoint *endpoint)
{
	table_clear(&endpoint->address_lookups_by_tid, NULL);
	table_clear(&endpoint->address_lookups, lookup_abandon);
}

/* Of two answers with the same authority, the first stands unless the kernel sides with the other.
 */
void address_lookup_hear_holder(struct address_lookup *lookup, struct claim claim)
{
	const struct address_entry *listed = address_cache_find(hosts_file(), &lookup->key);
	enum authority authority;

	if (listed) {
		const union ibv_gid gid = port_normal_gid(lookup->endpoint->port, listed->gid);

		if (gid_equal(&gid, &claim.gid))
			claim = (struct claim){.origin = ACM_ORIGIN_FILE, .gid = gid};
	}
	authority = authority_of(claim.origin, claim.announces);
	if (authority < holder_authority(lookup) ||
	    (authority == holder_authority(lookup) && !gid_equal(&claim.gid, &lookup->neighbour)))
		return;
	lookup->holder = claim;
	lookup_weigh(lookup);
}

void address_answered(struct endpoint *endpoint, uint64_t tid, struct claim claim)
{
	TABLE_FOREACH_MATCH(link, &endpoint->address_lookups_by_tid, tid)
		if (BY_TID(link)->tid == tid) {
			claim.serial = BY_TID(link)->serial; /* a change may have overtaken it */
			address_lookup_hear_holder(BY_TID(link), claim);
			return;
		}
}

void address_lookup_hear_rival(struct address_lookup *lookup)
{
	if (!lookup->has_heard_rival)
		ask_everyone(lookup);
	lookup->has_heard_rival = true;
}

bool address_lookup_hear_kernel(struct endpoint *endpoint, const struct acm_key *ip,
				const union ibv_gid *gid)
{
	struct address_lookup *lookup = lookup_find(endpoint, ip);
	const struct address_entry *entry = address_cache_find(&endpoint->addresses, ip);

	if (lookup)
		lookup->neighbour = *gid;
	if (!lookup || lookup->is_settled)
		return false;
	/* Any rail of the new holder may have answered, so its daemon gets its chance. */
	if (!lookup->asks_everyone && !lookup->has_asked_holder &&
	    !(entry && gid_equal(&entry->gid, gid)))
		ask_everyone(lookup);
	lookup_weigh(lookup);
	return true;
}

void address_declined_by_kernel(void *endpoint_context, const struct acm_key *ip)
{
	struct address_lookup *lookup = address_lookup_find(endpoint_context, ip);

	if (!lookup)
		return;
	lookup->release_ms = MIN(lookup->release_ms, elapsed_ms(lookup) + PEERS_ONLY_WAIT_MS);
	lookup_schedule(lookup);
}

void address_lookup_cancel(struct endpoint *endpoint, const struct acm_key *key)
{
	struct address_lookup *lookup = lookup_find(endpoint, key);

	if (lookup)
		lookup_end(lookup, OUTCOME_TRY_AGAIN);
}
