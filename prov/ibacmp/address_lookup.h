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
void address_end_absence(struct endpoint *endpoint, const struct acm_key *key);
/* The error for an address that nobody has. */
struct outcome address_failure(const struct endpoint *endpoint);
/* Its waiters look in the cache again. */
void address_lookup_cancel(struct endpoint *endpoint, const struct acm_key *key);
void address_lookups_close(struct endpoint *endpoint);

/* What the sources say to a look-up. Any of these may end it. */
void address_answered(struct endpoint *endpoint, uint64_t tid, struct claim claim);
void address_lookup_hear_holder(struct address_lookup *lookup, struct claim claim);
/* Another port claims a cached address, and has to say so again in answer to a question. */
void address_lookup_hear_rival(struct address_lookup *lookup);
/* False if no look-up is waiting for it. */
bool address_lookup_hear_kernel(struct endpoint *endpoint, const struct acm_key *ip,
				const union ibv_gid *gid);
void address_declined_by_kernel(void *endpoint_context, const struct acm_key *ip);

#endif
