/* Shows and empties an endpoint's caches for the administrator. */
#ifndef IBACMP_LISTING_H
#define IBACMP_LISTING_H

#include "common.h"

size_t listing_read(void *endpoint_context, uint64_t *cursor, struct acm_cache_entry *entries,
		    size_t room);
size_t listing_find(void *endpoint_context, const struct acm_key *destination, uint64_t *cursor,
		    struct acm_cache_entry *entries, size_t room);
/* The preload files stay. */
size_t listing_flush(void *endpoint_context, const struct acm_key *destination);

#endif
