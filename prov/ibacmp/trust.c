/* How far a cached entry is trusted, and how long the daemon may repeat it without asking us. */
#include "ibacmp.h"

enum {
	/* Entries in use are checked at this age, for the changes that nobody announces. */
	CHECK_AGE_MS = 30 * 1000,
	CHECK_AGE_WITHOUT_NOTICES_MS = 5 * 1000,
	MAX_AGE_WITHOUT_NOTICES_MS = 5 * 60 * 1000,
	/* However many reasons there are to doubt a path, it is checked at most this often. */
	DOUBT_AGE_MS = 1000,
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
	const enum cover cover = notices_cover(endpoint->port, age);
	uint64_t life = settings.path_life_ms, doubt = FOREVER;

	/* A file is older than any subscription, and is taken on the administrator's word. */
	if (cover == COVER_GAP && entry->origin != ACM_ORIGIN_FILE)
		life = MIN(life, DOUBT_AGE_MS);
	if (entry->is_suspect)
		doubt = DOUBT_AGE_MS;
	else if (cover == COVER_NONE && !settings.has_route_timeout)
		doubt = MAX_AGE_WITHOUT_NOTICES_MS;
	return trust_by_age(age, life, doubt,
			    cover == COVER_NONE ? CHECK_AGE_WITHOUT_NOTICES_MS : CHECK_AGE_MS,
			    lease_ms);
}

/* The age at which the LID that a peer gave comes into doubt. */
static uint64_t lid_doubt_age(const struct port *port, const struct address_entry *entry)
{
	/* The kernel renews a neighbour's entry without vouching for its LID. */
	const bool age_is_of_lid = entry->origin != ACM_ORIGIN_NEIGHBOUR;
	const bool predates_notices =
		port->is_subscribing || (int32_t)(entry->news - port->subscribed_news) < 0;

	if (notices_since(port, &entry->gid, entry->news))
		return 0;
	if (predates_notices)
		return age_is_of_lid ? DOUBT_AGE_MS : 0;
	if (!settings.has_route_timeout && notices_cover(port, 0) == COVER_NONE)
		return age_is_of_lid ? MAX_AGE_WITHOUT_NOTICES_MS : 0;
	return age_is_of_lid || !settings.has_route_timeout ? settings.path_life_ms : 0;
}

bool address_lid_is_current(const struct endpoint *endpoint, const struct address_entry *entry)
{
	const uint64_t doubt = lid_doubt_age(endpoint->port, entry);

	return entry->group && stamp_age_ms(entry->checked) < doubt;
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
	/* If its holder would not tell us that an IP address has moved, the kernel has to. */
	if (entry->origin == ACM_ORIGIN_NEIGHBOUR ||
	    (entry->type != ACM_EP_INFO_NAME && !entry->announces && !entry->is_beyond_kernel))
		life = MIN(life, NEIGHBOUR_LIFE_MS);
	if (entry->group)
		doubt = lid_doubt_age(endpoint->port, entry);
	return trust_by_age(age, life, doubt, CHECK_AGE_MS, lease_ms);
}
