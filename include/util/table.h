/*
 * An intrusive hash table. Callers hash and compare their own keys and enforce their own limits.
 * A zeroed table is empty.
 */
#ifndef UTIL_TABLE_H
#define UTIL_TABLE_H

#include <util/random.h>

struct table_link {
	struct table_link *next;
};

struct table {
	struct table_link **buckets;
	struct table_link *first_bucket; /* serves until an array has been allocated */
	size_t mask;
	size_t count;
};

/* Gives the hash under which an item was added. */
typedef uint64_t table_hash_fn(const struct table_link *link);

static inline uint64_t hash_fold(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
	return (value ^ value >> 29) * 0xd6e8feb86659fd93ULL;
}

/* One for all the files of a program, since they share tables. */
__attribute__((weak, visibility("hidden"))) uint64_t hash_seed;

/*
 * Seeded for each process, so that outsiders cannot prepare keys that share a bucket. A hash gives
 * the seed away, so none may leave the process: see util/random.h.
 */
static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash;

	if (!hash_seed)
		hash_seed = random_bits() | 1;
	hash = hash_seed;
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		if (size - at >= sizeof(word))
			memcpy(&word, (const uint8_t *)bytes + at, sizeof(word));
		else
			memcpy(&word, (const uint8_t *)bytes + at, size - at);
		hash = hash_fold(hash ^ word) + hash_seed;
	}
	return hash ^ hash >> 32;
}

/* Any number from 0 to `mask` names one bucket, which is how to walk a whole table. */
static inline struct table_link **table_bucket(struct table *table, uint64_t hash)
{
	return table->buckets ? &table->buckets[hash & table->mask] : &table->first_bucket;
}

/* Visits the items that might have this hash. */
// NOLINTBEGIN(bugprone-macro-parentheses): `link` is being declared
#define TABLE_FOREACH_MATCH(link, table, hash) \
	for (struct table_link *link = *table_bucket(table, hash); link; link = link->next)
// NOLINTEND(bugprone-macro-parentheses)

/* Without memory to grow, the table only gets slower. */
static inline void table_grow(struct table *table, table_hash_fn *hash_of)
{
	const size_t mask = table->mask * 2 + 1;
	struct table_link **buckets = calloc(mask + 1, sizeof(struct table_link *));

	if (!buckets)
		return;
	for (size_t i = 0; i <= table->mask; i++) {
		struct table_link **old = table_bucket(table, i);

		while (*old) {
			struct table_link *link = *old, **bucket = &buckets[hash_of(link) & mask];

			*old = link->next;
			link->next = *bucket;
			*bucket = link;
		}
	}
	free(table->buckets);
	table->buckets = buckets;
	table->mask = mask;
}

static inline void table_add(struct table *table, struct table_link *link, table_hash_fn *hash_of)
{
	struct table_link **bucket;

	if (table->count > table->mask)
		table_grow(table, hash_of);
	bucket = table_bucket(table, hash_of(link));
	link->next = *bucket;
	*bucket = link;
	table->count++;
}

/* The item must be in the table. */
static inline void table_remove(struct table *table, struct table_link *link,
				table_hash_fn *hash_of)
{
	struct table_link **at = table_bucket(table, hash_of(link));

	for (; *at != link; at = &(*at)->next)
		if (!*at)
			abort();
	*at = link->next;
	table->count--;
}

/* Empties the table, handing each item to `release` unless that is NULL. */
static inline void table_clear(struct table *table, void (*release)(struct table_link *link))
{
	for (size_t i = 0; release && i <= table->mask; i++)
		for (struct table_link **bucket = table_bucket(table, i), *link;
		     (link = *bucket);) {
			*bucket = link->next;
			release(link);
		}
	free(table->buckets);
	*table = (struct table){0};
}

#endif
