/* An endpoint's caches, as `ibacmctl cache` and `ibacmctl flush` see them. */
#ifndef IBACMP_LISTING_H
#define IBACMP_LISTING_H

#include "address/search.h"
#include "path/search.h"

/* A `destination` of NULL stands for all. The rest is as in struct acm_provider_ext. */
size_t listing_read(struct addresses *addresses, struct paths *paths,
		    const struct acm_key *destination, uint64_t *cursor,
		    struct acm_cache_entry *entries, size_t room);
uint32_t listing_port_age_ms(struct paths *paths, const struct ibv_path_record *path);
size_t listing_flush(struct addresses *addresses, struct paths *paths,
		     const struct acm_key *destination);

#endif
