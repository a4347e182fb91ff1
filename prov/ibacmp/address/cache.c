#include "cache.h"

#define ENTRY(item) CONTAINER_OF(item, struct address_entry, link)

static uint64_t bytes_hash(uint16_t type, const uint8_t *bytes)
{
	return hash_bytes(bytes, key_length(type, bytes)) + type;
}

uint64_t address_hash(const struct acm_key *key)
{
	return bytes_hash(key->type, key->bytes);
}

static uint64_t entry_hash(const struct table_link *link)
{
	return bytes_hash(ENTRY(link)->type, ENTRY(link)->bytes);
}

struct acm_key address_entry_key(const struct address_entry *entry)
{
	return key_make(entry->type, entry->bytes);
}

struct address_entry *address_cache_find(struct address_cache *cache, const struct acm_key *key)
{
	const size_t length = key_length(key->type, key->bytes);

	TABLE_FOREACH_MATCH(link, &cache->table, address_hash(key)) {
		struct address_entry *entry = ENTRY(link);

		if (entry->type == key->type && key_length(entry->type, entry->bytes) == length &&
		    !memcmp(entry->bytes, key->bytes, length))
			return entry;
	}
	return NULL;
}

static void entry_free(struct address_cache *cache, struct address_entry *entry)
{
	table_remove(&cache->table, &entry->link, entry_hash);
	free(entry);
}

size_t address_cache_remove(struct address_cache *cache, const struct acm_key *key)
{
	struct address_entry *entry = address_cache_find(cache, key);

	if (!entry)
		return 0;
	entry_free(cache, entry);
	return 1;
}

static bool entry_is_victim(struct table_link *link)
{
	const bool was_used = ENTRY(link)->is_used;

	ENTRY(link)->is_used = false;
	return !was_used;
}

static struct address_entry *entry_new(struct address_cache *cache, const struct acm_key *key)
{
	const size_t length = key_length(key->type, key->bytes);
	struct address_entry *entry = must(calloc(1, sizeof(*entry) + length + 1));

	entry->type = (uint8_t)key->type;
	memcpy(entry->bytes, key->bytes, length);
	table_add(&cache->table, &entry->link, entry_hash);
	return entry;
}

struct address_entry *address_cache_store(struct address_cache *cache, const struct acm_key *key,
					  const struct holder *holder, size_t limit)
{
	struct address_entry *entry = address_cache_find(cache, key);
	const bool is_known = entry && gid_equal(&entry->holder.port.gid, &holder->port.gid);

	if (!entry && cache->table.count >= limit)
		entry_free(cache, ENTRY(table_pick(&cache->table, &cache->hand, entry_is_victim)));
	if (!entry)
		entry = entry_new(cache, key);
	if (!is_known) {
		entry->learnt_ms = turn_ms();
		entry->confirmed_ms = LONG_AGO;
	}
	entry->holder = *holder;
	return entry;
}

static void entry_release(struct table_link *link)
{
	free(ENTRY(link));
}

size_t address_cache_clear(struct address_cache *cache)
{
	const size_t count = cache->table.count;

	table_clear(&cache->table, entry_release);
	return count;
}
