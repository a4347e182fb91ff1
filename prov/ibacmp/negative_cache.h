/*
 * Destinations that were just found not to exist. It is a fixed array in which a newcomer
 * overwrites, so no number of bad destinations can cost memory or a good entry. Keys are seeded
 * 64-bit hashes. A zeroed cache is empty.
 */
#ifndef IBACMP_NEGATIVE_CACHE_H
#define IBACMP_NEGATIVE_CACHE_H

#include "settings.h"

enum {
	NEGATIVE_SLOTS = 4096
};

struct negative_entry {
	uint64_t key;
	stamp_t noted;
	uint32_t generation;
};

struct negative_cache {
	uint32_t generation; /* moves on when everything is forgotten */
	struct negative_entry slots[NEGATIVE_SLOTS];
};

/* `generation` is from when the search began: what has happened since outweighs its result. */
static inline void negative_add(struct negative_cache *cache, uint64_t key, uint32_t generation)
{
	if (generation == cache->generation)
		cache->slots[key % NEGATIVE_SLOTS] =
			(struct negative_entry){key, stamp_now(), generation};
}

static inline bool negative_has(const struct negative_cache *cache, uint64_t key)
{
	const struct negative_entry *slot = &cache->slots[key % NEGATIVE_SLOTS];

	return slot->key == key && slot->generation == cache->generation &&
	       stamp_age_ms(slot->noted) < settings.failure_life_ms;
}

static inline void negative_remove(struct negative_cache *cache, uint64_t key)
{
	if (negative_has(cache, key))
		cache->slots[key % NEGATIVE_SLOTS].key = ~key;
}

static inline void negative_clear(struct negative_cache *cache)
{
	cache->generation++;
}

#endif
