/* How far a cached entry is trusted, and how long the daemon may repeat it without asking us. */
#include "ibacmp.h"

enum {
	/* Entries in use are checked at this age, for the changes that nobody announces. */
	CHECK_AGE_MS = 30 * 1000,
	CHECK_AGE_WITHOUT_NOTICES_MS = 5 * 1000,
	MAX_AGE_WITHOUT_NOTICES_MS = 5 * 60 * 1000,
	/* However much peers hint, the SA is asked about a path at most this often. */
	HINT_INTERVAL_MS = 1000,
	NEIGHBOUR_LIFE_MS = 1000,
	DOUBTED_LEASE_MS = 1000,
};

/* `life` is the age at which an entry is useless, `doubt` and `check` those of the two checks. */
static enum trust trust_by_age(uint64_t age, uint64_t life, uint64_t doubt, uint64_t check,
			       uint64_t *lease_ms)
{
	if (age >= life)
		return TRUST_NONE;
	if (age >= doubt) {
		*lease_ms = MIN(life - age, DOUBTED_LEASE_MS);
		return TRUST_DOUBTED;
	}
	*lease_ms = MIN(MIN(life, doubt) - age, age < check ? check - age : check);
	return age < check ? TRUST_FRESH : TRUST_AGED;
}

enum trust path_trust(const struct endpoint *endpoint, const struct path_entry *entry,
		      uint64_t *lease_ms)
{
	const uint64_t age = stamp_age_ms(entry->checked);
	/* A file is older than any subscription, and is taken on the administrator's word. */
	const bool is_covered =
		notices_cover(endpoint->port, entry->origin == ACM_ORIGIN_FILE ? 0 : age);
	uint64_t doubt = FOREVER;

	if (entry->is_suspect)
		doubt = HINT_INTERVAL_MS;
	else if (!is_covered && !settings.has_route_timeout)
		doubt = MAX_AGE_WITHOUT_NOTICES_MS;
	return trust_by_age(age, settings.path_life_ms, doubt,
			    is_covered ? CHECK_AGE_MS : CHECK_AGE_WITHOUT_NOTICES_MS, lease_ms);
}

bool address_lid_is_current(const struct endpoint *endpoint, const struct address_entry *entry)
{
	return entry->group && !notices_since(endpoint->port, &entry->gid, entry->news) &&
	       (entry->origin == ACM_ORIGIN_NEIGHBOUR ||
		stamp_age_ms(entry->checked) <= MAX(settings.path_life_ms, STAMP_TICK_MS));
}

enum trust address_trust(const struct endpoint *endpoint, const struct address_entry *entry,
			 uint64_t *lease_ms)
{
	const uint64_t age = stamp_age_ms(entry->checked);
	uint64_t life = settings.address_life_ms, doubt = FOREVER;

	if (entry->origin == ACM_ORIGIN_FILE)
		return trust_by_age(0, FOREVER, entry->is_disputed ? 0 : FOREVER, CHECK_AGE_MS,
				    lease_ms);
	if (entry->is_disputed)
		return TRUST_NONE;
	if (entry->origin == ACM_ORIGIN_NEIGHBOUR)
		life = MIN(life, NEIGHBOUR_LIFE_MS);
	/* It was overheard from a peer that would not tell us if the IP address had moved since. */
	if (!entry->is_wanted && !entry->announces && entry->type != ACM_EP_INFO_NAME)
		doubt = NEIGHBOUR_LIFE_MS;
	if (entry->group)
		doubt = address_lid_is_current(endpoint, entry) ? MIN(doubt, settings.path_life_ms)
								: 0;
	return trust_by_age(age, life, doubt, CHECK_AGE_MS, lease_ms);
}
