/*
 * Finds the port that has an address, once for all who want it. A known address is first asked of
 * its own source alone. A new one, or one whose source is silent, is asked of everyone.
 */
#ifndef IBACMP_ADDRESS_LOOKUP_H
#define IBACMP_ADDRESS_LOOKUP_H

#include "address_cache.h"
#include "waiter.h"

struct address_lookup;

/* One that has yet to give its answer. */
struct address_lookup *address_lookup_find(struct endpoint *endpoint, const struct acm_key *key);
/* NULL at a limit. */
struct address_lookup *address_lookup_start(struct endpoint *endpoint, const struct acm_key *key,
					    uint32_t user);
/* May resume the waiter at once. `user` takes over its turn at sending. */
void address_lookup_wait(struct address_lookup *lookup, struct waiter *waiter, uint32_t user);
/* Whether a search has lately found nobody. */
bool address_is_absent(const struct endpoint *endpoint, const struct acm_key *key);
/* The error for an address that nobody has. */
struct outcome address_failure(const struct endpoint *endpoint);
void address_lookups_close(struct endpoint *endpoint);

/* What the sources say. Unasked, they never replace what clients use; they only raise a doubt. */
void address_answered(struct endpoint *endpoint, uint64_t tid, struct claim claim);
void address_claimed(struct endpoint *endpoint, const struct acm_key *key, struct claim claim);
void address_seen_by_kernel(void *endpoint_context, const struct acm_key *ip,
			    const union ibv_gid *gid);
void address_declined_by_kernel(void *endpoint_context, const struct acm_key *ip);
/* The address has become one of the endpoint's own. */
void address_adopted(struct endpoint *endpoint, const struct acm_key *key);

#endif
