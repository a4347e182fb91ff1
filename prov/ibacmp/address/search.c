#include "search.h"

#include "hosts_file.h"

enum {
	FIXED_LEASE_MS = 10 * 60 * 1000, /* for an address that only we can change */
	/* An administrator waits this long; less if it is only to see who else claims the address.
	 */
	ADMINISTRATOR_WAIT_MS = 900,
	ADMINISTRATOR_WAIT_IF_LISTED_MS = 200,
};

static const struct address_entry *find_fixed(struct addresses *addresses,
					      const struct acm_key *key)
{
	const struct address_entry *own = address_cache_find(&addresses->own, key);

	return own ? own : address_cache_find(hosts_file(), key);
}

const struct address_entry *addresses_find(struct addresses *addresses, const struct acm_key *key)
{
	const struct address_entry *entry = find_fixed(addresses, key);

	if (!entry)
		entry = address_cache_find(&addresses->lookups.wanted, key);
	return entry ? entry : address_cache_find(&addresses->lookups.overheard, key);
}

static enum address_state take_entry(struct address_search *search,
				     const struct address_entry *entry, int64_t good_until_ms)
{
	const struct port *port = search->addresses->lookups.endpoint->port;

	search->holder = entry->holder;
	search->holder.port.gid = port_normal_gid(port, entry->holder.port.gid);
	search->outcome =
		(struct outcome){.origin = entry->holder.origin, .good_until_ms = good_until_ms};
	return ADDRESS_DONE;
}

static enum address_state fail(struct address_search *search, struct outcome outcome)
{
	search->outcome = outcome;
	return ADDRESS_DONE;
}

static enum address_state look(struct address_search *search)
{
	struct address_lookups *lookups = &search->addresses->lookups;
	const struct address_entry *fixed = find_fixed(search->addresses, search->key);
	struct address_entry *learnt = address_cache_find(&lookups->wanted, search->key);
	const bool wants_fresh = search->asker->wants_fresh;

	if (fixed && (!wants_fresh || fixed->holder.origin == ACM_ORIGIN_LOCAL))
		return take_entry(search, fixed, turn_ms() + FIXED_LEASE_MS);
	if (wants_fresh) {
		search->end_ms = turn_ms() +
				 (fixed ? ADMINISTRATOR_WAIT_IF_LISTED_MS : ADMINISTRATOR_WAIT_MS);
		task_wake_at(search->asker->task, search->end_ms);
	} else if (learnt && turn_ms() < address_good_until_ms(learnt)) {
		learnt->is_used = true;
		return take_entry(search, learnt, address_good_until_ms(learnt));
	} else if (!learnt && absences_have(&lookups->absences, address_hash(search->key))) {
		return fail(search, address_failure(lookups));
	}
	if (!address_lookup_wait(lookups, search->key, search->source, search->asker,
				 &search->for_lookup))
		return fail(search, OUTCOME_LIMIT);
	return ADDRESS_AWAITING_LOOKUP;
}

static enum address_state await_lookup(struct address_search *search)
{
	const struct lookup_waiter *lookup = &search->for_lookup;
	const bool is_waiting = waiter_is_waiting(&lookup->waiter);
	const struct address_entry *fixed = find_fixed(search->addresses, search->key);

	if (is_waiting && turn_ms() < search->end_ms)
		return ADDRESS_AWAITING_LOOKUP;
	address_search_stop(search);
	if (lookup->holder.origin == ACM_ORIGIN_PEER)
		search->claimant = lookup->holder.port.gid;
	if (fixed)
		return take_entry(search, fixed, turn_ms() + FIXED_LEASE_MS);
	if (is_waiting)
		return fail(search, address_failure(&search->addresses->lookups));
	/* The answer may be to a question from long before this request. */
	if (!lookup->outcome.status && lookup->asked_ms + CONFIRMED_FOR_MS <= search->began_ms)
		return look(search);
	search->holder = lookup->holder;
	search->outcome = lookup->outcome;
	return ADDRESS_DONE;
}

void address_search_run(struct address_search *search)
{
	switch (search->state) {
	case ADDRESS_LOOKING:
		search->state = look(search);
		break;
	case ADDRESS_AWAITING_LOOKUP:
		search->state = await_lookup(search);
		break;
	case ADDRESS_DONE:
		break;
	}
}

void address_search_start(struct address_search *search, struct addresses *addresses,
			  const struct asker *asker, const struct acm_key *key,
			  const struct acm_key *source)
{
	*search = (struct address_search){.addresses = addresses,
					  .asker = asker,
					  .key = key,
					  .source = source,
					  .began_ms = turn_ms(),
					  .end_ms = FOREVER};
}

void address_search_stop(struct address_search *search)
{
	waiter_leave(&search->for_lookup.waiter);
}

/* Earlier versions name their port in place of an address. No real name has a space. */
static bool is_worth_learning(struct addresses *addresses, const struct acm_key *source)
{
	if (source->type == ACM_EP_INFO_NAME && memchr(source->bytes, ' ', sizeof(source->bytes)))
		return false;
	return source->type && !find_fixed(addresses, source);
}

void addresses_receive(struct addresses *addresses, const struct datagram *datagram)
{
	const struct sender *sender = &datagram->sender;
	struct holder holder = {.port = *sender, .origin = ACM_ORIGIN_PEER};
	struct peer_message message;
	const struct group *group;

	if (peer_packet_parse(datagram->packet, datagram->length, &message) ||
	    !lid_is_unicast(sender->lid) || !gid_is_set(&sender->gid) || sender->gid.raw[0] == 0xff)
		return;
	group = groups_find_shared(&addresses->groups, &message);
	if (group && settings.routes_from_peers)
		holder.group = (uint8_t)(group - addresses->groups.list + 1);
	if (message.kind == PEER_RESPONSE) {
		address_lookups_hear_answer(&addresses->lookups, message.tid, &holder);
		return;
	}
	if (group && address_cache_find(&addresses->own, &message.destination))
		groups_answer(&addresses->groups, sender, message.tid, group);
	if (is_worth_learning(addresses, &message.source))
		address_lookups_overhear(&addresses->lookups, &message.source, &holder);
}

size_t addresses_forget(struct addresses *addresses, const struct acm_key *key)
{
	struct address_lookups *lookups = &addresses->lookups;
	const struct address_entry *entry = key ? addresses_find(addresses, key) : NULL;

	task_wake(lookups->endpoint->reporter);
	if (!key) {
		absences_clear(&lookups->absences);
		acm_revoke_leases(lookups->endpoint->acm, NULL);
		return address_cache_clear(&lookups->wanted) +
		       address_cache_clear(&lookups->overheard);
	}
	absences_remove(&lookups->absences, address_hash(key));
	if (entry) {
		const union ibv_gid gid =
			port_normal_gid(lookups->endpoint->port, entry->holder.port.gid);

		acm_revoke_leases(lookups->endpoint->acm, &gid);
	}
	return address_cache_remove(&lookups->wanted, key) +
	       address_cache_remove(&lookups->overheard, key);
}

void addresses_end_confirmations(struct addresses *addresses)
{
	absences_clear(&addresses->lookups.absences);
	TABLE_FOREACH_SAFE(link, &addresses->lookups.wanted.table) {
		struct address_entry *entry = CONTAINER_OF(link, struct address_entry, link);

		entry->confirmed_ms = MIN(entry->confirmed_ms, turn_ms() - CONFIRMED_FOR_MS);
	}
}

void addresses_add_own(struct addresses *addresses, const struct acm_key *key)
{
	const struct holder self = {.port.gid = addresses->lookups.endpoint->port->gid,
				    .origin = ACM_ORIGIN_LOCAL};

	addresses_forget(addresses, key);
	address_cache_store(&addresses->own, key, &self, SIZE_MAX)->own_uses++;
}

void addresses_remove_own(struct addresses *addresses, const struct acm_key *key)
{
	if (--address_cache_find(&addresses->own, key)->own_uses)
		return;
	addresses_forget(addresses, key);
	address_cache_remove(&addresses->own, key);
}

void addresses_init(struct addresses *addresses, struct peer_qp *qp)
{
	groups_init(&addresses->groups, qp);
	address_lookups_init(&addresses->lookups, &addresses->groups);
}

void addresses_destroy(struct addresses *addresses)
{
	address_lookups_destroy(&addresses->lookups);
	groups_destroy(&addresses->groups);
	address_cache_clear(&addresses->own);
}
