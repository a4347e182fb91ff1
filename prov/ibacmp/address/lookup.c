/*
 * The holder's daemon is believed before the kernel, since any rail of a host may answer ARP.
 *
 *   CONFIRMING    the address is known, and its own source is asked: one daemon, or the kernel
 *   ASKING_PEERS  it is new, or its source is silent or has changed its mind: one multicast
 *   ASKING_ALL    no daemon has answered: more multicasts, ever further apart, and the kernel
 *   LISTENING     the kernel has answered, and a late daemon would still replace that answer
 *
 * Each wait is a few times the recent round trips, so that load does not breed multicasts.
 */
#include "lookup.h"

#define BY_KEY(item) CONTAINER_OF(item, struct lookup, key_link)
#define BY_TID(item) CONTAINER_OF(item, struct lookup, tid_link)

enum {
	LEAST_PATIENCE_MS = 100,
	BACK_OFF_FACTOR = 3,
	LISTEN_MS = 1000,
	ARP_MS = 3000, /* as long as the kernel tries */
	/* The search for an address that was known lasts this many times the patience. */
	SHORT_SEARCH = 10,
	/* The host may have started a daemon since. */
	ASK_PEERS_AGAIN_MS = 30000,
	MAX_SUBNET_TIMEOUT_MS = 1024, /* what the daemon's own deadline allows for */
};

enum lookup_state {
	LOOKUP_CONFIRMING,
	LOOKUP_ASKING_PEERS,
	LOOKUP_ASKING_ALL,
	LOOKUP_LISTENING,
};

struct lookup {
	struct table_link key_link, tid_link;
	struct task task;
	enum lookup_state state;
	struct address_lookups *lookups;
	struct pacer_slot multicast; /* its request has the address and the transaction id */
	struct waiters waiters;
	struct holder known; /* what is being confirmed */
	uint32_t user;
	int64_t began_ms, end_ms;
	int64_t asked_ms; /* when a question last left, or was queued */
	int64_t patience_ms;
	bool has_asked_kernel;
};

static const struct acm_key *lookup_key(const struct lookup *lookup)
{
	return &lookup->multicast.request.destination;
}

static uint64_t key_hash(const struct table_link *link)
{
	return address_hash(lookup_key(BY_KEY(link)));
}

/* Transaction ids are random, and ours. */
static uint64_t tid_hash(const struct table_link *link)
{
	return BY_TID(link)->multicast.request.tid;
}

static struct lookup *lookup_find(struct address_lookups *lookups, const struct acm_key *key)
{
	TABLE_FOREACH_MATCH(link, &lookups->by_key, address_hash(key))
		if (key_equal(lookup_key(BY_KEY(link)), key))
			return BY_KEY(link);
	return NULL;
}

/* Under route_prot acm the entry is also the route. */
int64_t address_good_until_ms(const struct address_entry *entry)
{
	return entry->confirmed_ms +
	       MIN(entry->holder.group ? settings.path_life_ms : settings.address_life_ms,
		   CONFIRMED_FOR_MS);
}

struct outcome address_failure(const struct address_lookups *lookups)
{
	const bool is_joined = lookups->groups->state == ACM_MEMBERSHIP_ACTIVE;
	const bool is_hopeless = lookups->groups->qp->state == ACM_QKEY_WITHHELD;

	return (struct outcome){.status = is_hopeless ? ACM_STATUS_ENODATA : ACM_STATUS_ETIMEDOUT,
				.cause = is_joined ? ACM_CAUSE_NO_HOLDER : ACM_CAUSE_NOT_JOINED};
}

static void lookup_free(struct lookup *lookup)
{
	struct address_lookups *lookups = lookup->lookups;

	pacer_cancel(&lookups->pacer, &lookup->multicast);
	task_stop(&lookup->task);
	table_remove(&lookups->by_key, &lookup->key_link, key_hash);
	table_remove(&lookups->by_tid, &lookup->tid_link, tid_hash);
	free(lookup);
}

static void lookup_release(struct lookup *lookup, struct outcome outcome, struct holder holder)
{
	struct waiter *each;

	LIST_FOREACH(each, &lookup->waiters, link) {
		struct lookup_waiter *waiter = CONTAINER_OF(each, struct lookup_waiter, waiter);

		waiter->outcome = outcome;
		waiter->holder = holder;
	}
	waiters_release(&lookup->waiters);
	task_wake(lookup->lookups->endpoint->reporter);
}

static void report_move(const struct lookup *lookup, const union ibv_gid *from,
			const union ibv_gid *to)
{
	const struct acm_endpoint *endpoint = lookup->lookups->endpoint->acm;
	char address[KEY_TEXT_SIZE], old[INET6_ADDRSTRLEN], new[INET6_ADDRSTRLEN];
	char text[sizeof(address) + sizeof(old) + sizeof(new) + 32];

	snprintf(text, sizeof(text), "%s moved from %s to %s",
		 key_format(lookup_key(lookup), address),
		 inet_ntop(AF_INET6, from, old, sizeof(old)),
		 inet_ntop(AF_INET6, to, new, sizeof(new)));
	acm_report_event(endpoint, ACM_EVENT_ADDRESS_MOVED, text);
	acm_revoke_leases(endpoint, from);
}

static void lookup_settle(struct lookup *lookup, const struct holder *holder)
{
	struct address_lookups *lookups = lookup->lookups;
	const struct acm_key *key = lookup_key(lookup);
	struct address_entry *entry = address_cache_find(&lookups->wanted, key);

	if (entry && !gid_equal(&entry->holder.port.gid, &holder->port.gid))
		report_move(lookup, &entry->holder.port.gid, &holder->port.gid);
	address_cache_remove(&lookups->overheard, key);
	entry = address_cache_store(&lookups->wanted, key, holder, MAX_WANTED_ADDRESSES);
	entry->confirmed_ms = lookup->began_ms;
	entry->is_used = true;
	if (lookup->state != LOOKUP_CONFIRMING)
		entry->learnt_ms = turn_ms();
	lookup_release(lookup,
		       (struct outcome){.origin = holder->origin,
					.good_until_ms = address_good_until_ms(entry)},
		       *holder);
}

static void lookup_give_up(struct lookup *lookup)
{
	struct address_lookups *lookups = lookup->lookups;

	address_cache_remove(&lookups->wanted, lookup_key(lookup));
	address_cache_remove(&lookups->overheard, lookup_key(lookup));
	if (lookup->multicast.sends || lookup->has_asked_kernel)
		absences_add(&lookups->absences, address_hash(lookup_key(lookup)));
	lookup_release(lookup, address_failure(lookups), (struct holder){0});
	lookup_free(lookup);
}

static bool ask_kernel(struct lookup *lookup)
{
	lookup->has_asked_kernel =
		key_is_ip(lookup_key(lookup)) &&
		!acm_find_neighbour(lookup->lookups->endpoint->acm, lookup_key(lookup), false);
	return lookup->has_asked_kernel;
}

static bool ask_source(struct lookup *lookup)
{
	struct peer_message request = lookup->multicast.request;

	if (lookup->known.origin == ACM_ORIGIN_NEIGHBOUR)
		return ask_kernel(lookup);
	return groups_ask(lookup->lookups->groups, &lookup->known.port, &request);
}

/* First requests go before repeats, which are mostly for addresses that nobody has. */
static void ask_peers(struct lookup *lookup)
{
	lookup->asked_ms = turn_ms();
	pacer_submit(&lookup->lookups->pacer, &lookup->multicast,
		     lookup->multicast.sends ? user_in_background(lookup->user) : lookup->user);
}

static void enter_asking_peers(struct lookup *lookup)
{
	struct waiter *each;

	lookup->state = LOOKUP_ASKING_PEERS;
	endpoint_count(lookup->lookups->endpoint, ACM_CNTR_ADDR_QUERY);
	ask_peers(lookup);
	LIST_FOREACH(each, &lookup->waiters, link)
		CONTAINER_OF(each, struct lookup_waiter, waiter)->has_asked_all = true;
	waiters_wake(&lookup->waiters);
	task_wake(&lookup->task);
}

static void lookup_end_by(struct lookup *lookup, int64_t end_ms)
{
	lookup->end_ms = MIN(lookup->end_ms, end_ms);
}

static int64_t try_interval_ms(const struct endpoint *endpoint)
{
	/* The subnet timeout is 4.096 us times a power of two. */
	const unsigned int exponent = endpoint->port->attributes.subnet_timeout & 31;

	return MAX(settings.timeout_ms, 1) +
	       MIN(INT64_C(1) << exponent >> 8, MAX_SUBNET_TIMEOUT_MS);
}

static void ask_all(struct lookup *lookup)
{
	lookup->state = LOOKUP_ASKING_ALL;
	lookup->patience_ms = MIN(lookup->patience_ms * BACK_OFF_FACTOR,
				  try_interval_ms(lookup->lookups->endpoint));
	ask_peers(lookup);
	if (ask_kernel(lookup))
		lookup_end_by(lookup, turn_ms() + ARP_MS);
	else if (lookup->lookups->groups->qp->state == ACM_QKEY_WITHHELD)
		lookup_end_by(lookup, turn_ms());
}

/* A multicast that waits only for its turn has not gone unanswered. */
static int64_t next_try_ms(const struct lookup *lookup)
{
	const struct groups *groups = lookup->lookups->groups;
	const struct pacer_slot *multicast = &lookup->multicast;

	if (lookup->state == LOOKUP_ASKING_PEERS && groups->state == ACM_MEMBERSHIP_FAILED)
		return lookup->asked_ms;
	if (lookup->state == LOOKUP_LISTENING ||
	    (pacer_is_waiting(multicast) && groups->state == ACM_MEMBERSHIP_ACTIVE))
		return FOREVER;
	return MAX(lookup->asked_ms, multicast->sent_ms) + lookup->patience_ms;
}

static void lookup_run(struct task *task)
{
	struct lookup *lookup = CONTAINER_OF(task, struct lookup, task);
	const bool is_over = turn_ms() >= lookup->end_ms;
	const bool is_due = turn_ms() >= next_try_ms(lookup);

	switch (lookup->state) {
	case LOOKUP_CONFIRMING:
		if (is_due || is_over)
			enter_asking_peers(lookup);
		break;
	case LOOKUP_ASKING_PEERS:
	case LOOKUP_ASKING_ALL:
		if (is_over) {
			lookup_give_up(lookup);
			return;
		}
		if (is_due)
			ask_all(lookup);
		break;
	case LOOKUP_LISTENING:
		if (is_over) {
			lookup_free(lookup);
			return;
		}
		break;
	}
	task_wake_at(task, MIN(next_try_ms(lookup), lookup->end_ms));
}

/* The entry whose source is worth asking alone, if there is one. */
static const struct address_entry *entry_to_confirm(struct address_lookups *lookups,
						    const struct acm_key *key)
{
	const struct address_entry *wanted = address_cache_find(&lookups->wanted, key);
	const struct address_entry *overheard = address_cache_find(&lookups->overheard, key);

	if (!wanted || turn_ms() >= wanted->confirmed_ms + settings.address_life_ms)
		return overheard;
	if (wanted->holder.origin == ACM_ORIGIN_PEER)
		return wanted;
	return overheard || turn_ms() >= wanted->learnt_ms + ASK_PEERS_AGAIN_MS ? overheard
										: wanted;
}

static struct lookup *lookup_start(struct address_lookups *lookups, const struct acm_key *key,
				   const struct acm_key *source, const struct asker *asker)
{
	const struct address_entry *entry =
		asker->wants_fresh ? NULL : entry_to_confirm(lookups, key);
	struct lookup *lookup = must(malloc(sizeof(*lookup)));

	*lookup = (struct lookup){
		.task.run = lookup_run,
		.lookups = lookups,
		.multicast = {.request = {.tid = random_bits(),
					  .source = *source,
					  .destination = *key},
			      .task = &lookup->task},
		.user = asker->user,
		.began_ms = turn_ms(),
		.end_ms = turn_ms() + (settings.retries + 1) * try_interval_ms(lookups->endpoint),
		.asked_ms = turn_ms(),
		.patience_ms = round_trip_patience_ms(&lookups->round_trip, LEAST_PATIENCE_MS),
	};
	if (entry)
		lookup->known = entry->holder;
	table_add(&lookups->by_key, &lookup->key_link, key_hash);
	table_add(&lookups->by_tid, &lookup->tid_link, tid_hash);
	if (address_cache_find(&lookups->wanted, key))
		lookup_end_by(lookup, turn_ms() + SHORT_SEARCH * lookup->patience_ms);
	if (!entry || !ask_source(lookup))
		enter_asking_peers(lookup);
	task_wake(&lookup->task);
	return lookup;
}

bool address_lookup_wait(struct address_lookups *lookups, const struct acm_key *key,
			 const struct acm_key *source, const struct asker *asker,
			 struct lookup_waiter *waiter)
{
	struct lookup *lookup = lookup_find(lookups, key);

	if (lookup && lookup->state == LOOKUP_LISTENING) {
		lookup_free(lookup);
		lookup = NULL;
	}
	if (!lookup && lookups->by_key.count >= MAX_LOOKUPS)
		return false;
	if (!lookup)
		lookup = lookup_start(lookups, key, source, asker);
	/* Nobody should wait at the back of another user's queue. */
	if (asker->user != lookup->user && !asker->no_delay) {
		lookup->user = asker->user;
		if (pacer_is_waiting(&lookup->multicast))
			pacer_submit(&lookups->pacer, &lookup->multicast, asker->user);
	}
	waiter->asked_ms = lookup->began_ms;
	waiter->has_asked_all = lookup->state != LOOKUP_CONFIRMING;
	waiter_join(&waiter->waiter, &lookup->waiters, asker->task);
	return true;
}

/* An answer does not say which try it is to. After several, it is taken to be late. */
static void note_round_trip(struct lookup *lookup)
{
	const int64_t asked_ms =
		lookup->multicast.sends == 1 ? lookup->multicast.sent_ms : lookup->began_ms;

	round_trip_note(&lookup->lookups->round_trip, 1000 * (turn_ms() - asked_ms));
}

void address_lookups_hear_answer(struct address_lookups *lookups, uint64_t tid,
				 const struct holder *holder)
{
	TABLE_FOREACH_MATCH(link, &lookups->by_tid, tid)
		if (tid_hash(link) == tid) {
			note_round_trip(BY_TID(link));
			lookup_settle(BY_TID(link), holder);
			lookup_free(BY_TID(link));
			return;
		}
}

void address_lookups_overhear(struct address_lookups *lookups, const struct acm_key *key,
			      const struct holder *holder)
{
	struct address_entry *wanted = address_cache_find(&lookups->wanted, key);
	struct lookup *lookup = lookup_find(lookups, key);

	absences_remove(&lookups->absences, address_hash(key));
	if (wanted && wanted->holder.origin == ACM_ORIGIN_PEER) {
		/* A restarted daemon has another queue pair. Any other port has to answer us. */
		if (gid_equal(&wanted->holder.port.gid, &holder->port.gid))
			wanted->holder.port.qpn = holder->port.qpn;
	} else if (lookup && lookup->state != LOOKUP_CONFIRMING) {
		lookup_settle(lookup, holder);
		lookup_free(lookup);
	} else {
		address_cache_store(&lookups->overheard, key, holder, MAX_OVERHEARD_ADDRESSES);
		task_wake(lookups->endpoint->reporter);
	}
}

void address_lookups_hear_kernel(struct address_lookups *lookups, const struct acm_key *ip,
				 const union ibv_gid *gid)
{
	struct lookup *lookup = lookup_find(lookups, ip);
	struct holder holder = {.origin = ACM_ORIGIN_NEIGHBOUR};

	if (gid) {
		holder.port.gid = port_normal_gid(lookups->endpoint->port, *gid);
		absences_remove(&lookups->absences, address_hash(ip));
	}
	if (!lookup || !lookup->has_asked_kernel)
		return;
	if (lookup->state == LOOKUP_CONFIRMING &&
	    gid_equal(&lookup->known.port.gid, &holder.port.gid)) {
		lookup_settle(lookup, &holder);
		lookup_free(lookup);
	} else if (lookup->state == LOOKUP_CONFIRMING) {
		enter_asking_peers(lookup);
	} else if (lookup->state == LOOKUP_ASKING_ALL && gid) {
		lookup_settle(lookup, &holder);
		lookup->state = LOOKUP_LISTENING;
		lookup->end_ms = turn_ms() + LISTEN_MS;
		task_wake(&lookup->task);
	} else if (lookup->state == LOOKUP_ASKING_ALL) {
		lookup_end_by(lookup, turn_ms() + lookup->patience_ms);
		task_wake(&lookup->task);
	}
}

void address_lookups_init(struct address_lookups *lookups, struct groups *groups)
{
	*lookups = (struct address_lookups){.endpoint = groups->qp->endpoint, .groups = groups};
	pacer_init(&lookups->pacer, groups);
}

void address_lookups_destroy(struct address_lookups *lookups)
{
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each leaves the table as it is freed
	TABLE_FOREACH_SAFE(link, &lookups->by_key)
		lookup_free(BY_KEY(link));
	table_clear(&lookups->by_key, NULL);
	table_clear(&lookups->by_tid, NULL);
	pacer_destroy(&lookups->pacer);
	address_cache_clear(&lookups->wanted);
	address_cache_clear(&lookups->overheard);
	absences_clear(&lookups->absences);
}
