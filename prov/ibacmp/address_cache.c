#include "address_cache.h"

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

/* What was only overheard has never been leased, so a flood of it sends the daemon nothing. */
static void entry_revoke(struct address_cache *cache, const struct address_entry *entry)
{
	if (entry->is_wanted)
		acm_revoke_leases(cache->endpoint, &entry->gid);
}

void address_cache_remove(struct address_cache *cache, struct address_entry *entry)
{
	entry_revoke(cache, entry);
	table_remove(&cache->table, &entry->link, entry_hash);
	cache->wanted_count -= entry->is_wanted;
	free(entry);
}

static bool entry_is_victim(struct table_link *link, bool is_wanted)
{
	struct address_entry *entry = ENTRY(link);
	const bool was_used = entry->is_used;

	if (entry->is_wanted != is_wanted)
		return false;
	entry->is_used = false;
	return !was_used;
}

static void cache_make_room(struct address_cache *cache, bool is_wanted)
{
	struct table_link *victim;

	if (is_wanted ? cache->wanted_count < ADDRESSES_MAX_WANTED
		      : cache->table.count - cache->wanted_count < ADDRESSES_MAX_OVERHEARD)
		return;
	victim = table_pick(&cache->table, &cache->hand, entry_is_victim, is_wanted);
	if (victim)
		address_cache_remove(cache, ENTRY(victim));
}

static void entry_want(struct address_cache *cache, struct address_entry *entry)
{
	if (entry->is_wanted)
		return;
	cache_make_room(cache, true);
	entry->is_wanted = true;
	cache->wanted_count++;
}

void address_cache_use(struct address_cache *cache, struct address_entry *entry)
{
	entry_want(cache, entry);
	entry->is_used = true;
}

static struct address_entry *entry_new(struct address_cache *cache, const struct acm_key *key,
				       const struct claim *claim, bool is_wanted)
{
	const size_t length = key_length(key->type, key->bytes);
	const size_t size =
		offsetof(struct address_entry, bytes) + length + (key->type == ACM_EP_INFO_NAME);
	struct address_entry *entry = calloc(1, MAX(size, sizeof(*entry)));

	if (!entry)
		return NULL;
	if (!is_wanted)
		cache_make_room(cache, false);
	entry->gid = claim->gid;
	entry->type = key->type & 7U;
	memcpy(entry->bytes, key->bytes, length);
	table_add(&cache->table, &entry->link, entry_hash);
	return entry;
}

static bool entry_agrees(const struct address_entry *entry, const struct claim *claim)
{
	return entry->origin == claim->origin && entry->announces == claim->announces &&
	       entry->is_contested == claim->is_contested && entry->lid == claim->lid &&
	       entry->group == claim->group;
}

struct address_entry *address_cache_store(struct address_cache *cache, const struct acm_key *key,
					  const struct claim *claim, bool is_wanted)
{
	struct address_entry *entry = address_cache_find(cache, key);

	if (entry && !gid_equal(&entry->gid, &claim->gid)) {
		is_wanted |= entry->is_wanted;
		address_cache_remove(cache, entry);
		entry = NULL;
	}
	if (!entry && !(entry = entry_new(cache, key, claim, is_wanted)))
		return NULL;
	if (!entry_agrees(entry, claim))
		entry_revoke(cache, entry);
	entry->origin = claim->origin & 7;
	entry->qpn = claim->qpn;
	entry->lid = claim->lid;
	entry->group = claim->group & 3U;
	entry->announces = claim->announces;
	entry->is_contested = claim->is_contested;
	entry->serial = claim->serial;
	entry->checked = stamp_now();
	entry->doubt = DOUBT_NONE;
	if (is_wanted)
		entry_want(cache, entry);
	return entry;
}

void address_cache_doubt(struct address_cache *cache, struct address_entry *entry, enum doubt doubt)
{
	if (entry->doubt == DOUBT_NONE)
		entry_revoke(cache, entry);
	if (doubt > entry->doubt)
		entry->doubt = doubt & 3U;
}

static void entry_release(struct table_link *link)
{
	free(ENTRY(link));
}

size_t address_cache_clear(struct address_cache *cache)
{
	const size_t count = cache->table.count;

	table_clear(&cache->table, entry_release);
	cache->wanted_count = 0;
	if (count)
		acm_revoke_leases(cache->endpoint, NULL);
	return count;
}
