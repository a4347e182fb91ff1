/*
 * What peers and the kernel say about addresses, asked or not. Unasked, they never replace what
 * clients use; they only raise a doubt.
 */
#ifndef IBACMP_ADDRESS_CLAIMS_H
#define IBACMP_ADDRESS_CLAIMS_H

#include "address_cache.h"

void address_claimed(struct endpoint *endpoint, const struct acm_key *key, struct claim claim);
void address_seen_by_kernel(void *endpoint_context, const struct acm_key *ip,
			    const union ibv_gid *gid);
/* The address has become one of the endpoint's own. */
void address_adopted(struct endpoint *endpoint, const struct acm_key *key);

#endif
