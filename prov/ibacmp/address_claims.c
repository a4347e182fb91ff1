#include "address_claims.h"

#include "address_lookup.h"
#include "endpoint.h"
#include "hosts_file.h"

static void store_overheard(struct endpoint *endpoint, const struct acm_key *key,
			    const struct claim *claim, enum doubt doubt)
{
	struct address_entry *entry = address_cache_store(&endpoint->addresses, key, claim, false);

	if (entry && doubt != DOUBT_NONE)
		address_cache_doubt(&endpoint->addresses, entry, doubt);
	status_report_soon(endpoint);
}

void address_claimed(struct endpoint *endpoint, const struct acm_key *key, struct claim claim)
{
	struct address_entry *entry = address_find(endpoint, key);
	struct address_lookup *lookup = address_lookup_find(endpoint, key);
	const bool is_rival = entry && entry->is_wanted && !gid_equal(&entry->gid, &claim.gid);
	/* rdma-core's ibacm is believed about an IP address only side by side with the kernel. */
	const bool needs_kernel = !claim.announces && key_is_ip(key);

	address_end_absence(endpoint, key);
	if (is_rival) {
		address_cache_doubt(&endpoint->addresses, entry, DOUBT_ASK_EVERYONE);
		if (lookup)
			address_lookup_hear_rival(lookup);
	} else if (lookup) {
		address_lookup_hear_holder(lookup, claim);
	} else if (!entry || !entry->is_wanted ||
		   (!needs_kernel && entry->origin != ACM_ORIGIN_FILE &&
		    entry->doubt != DOUBT_ASK_EVERYONE)) {
		store_overheard(endpoint, key, &claim,
				needs_kernel ? DOUBT_ASK_SOURCE : DOUBT_NONE);
	}
}

static void kernel_speaks_unasked(struct endpoint *endpoint, const struct acm_key *ip,
				  const struct claim *claim)
{
	struct address_entry *entry = address_find(endpoint, ip);

	if (!entry || (entry->origin == ACM_ORIGIN_NEIGHBOUR && !entry->is_wanted))
		store_overheard(endpoint, ip, claim, DOUBT_ASK_EVERYONE);
	else if (entry->origin != ACM_ORIGIN_FILE && !gid_equal(&entry->gid, &claim->gid))
		address_cache_doubt(&endpoint->addresses, entry, DOUBT_ASK_SOURCE);
	else
		entry->is_contested = false;
}

void address_seen_by_kernel(void *endpoint_context, const struct acm_key *ip,
			    const union ibv_gid *gid)
{
	struct endpoint *endpoint = endpoint_context;
	const struct claim claim = {.origin = ACM_ORIGIN_NEIGHBOUR,
				    .gid = port_normal_gid(endpoint->port, *gid)};

	if (own_address_find(endpoint, ip))
		return;
	address_end_absence(endpoint, ip);
	if (!address_lookup_hear_kernel(endpoint, ip, &claim.gid))
		kernel_speaks_unasked(endpoint, ip, &claim);
}

void address_adopted(struct endpoint *endpoint, const struct acm_key *key)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);

	address_end_absence(endpoint, key);
	if (entry)
		address_cache_remove(&endpoint->addresses, entry);
	address_lookup_cancel(endpoint, key);
}
