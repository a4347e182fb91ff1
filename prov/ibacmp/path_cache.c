/* Entries are hashed by destination alone, so that a trap about a port finds every path to it. */
#include "path_cache.h"

#define BY_GID(link) CONTAINER_OF(link, struct path_entry, gid_link)
#define BY_LID(link) CONTAINER_OF(link, struct path_entry, lid_link)

static uint64_t lid_hash(__be16 lid)
{
	return hash_bytes(&lid, sizeof(lid));
}

static uint64_t entry_gid_hash(const struct table_link *link)
{
	return gid_hash(&BY_GID(link)->dgid);
}

static uint64_t entry_lid_hash(const struct table_link *link)
{
	return lid_hash(BY_LID(link)->dlid);
}

static struct ibv_path_record selector_of(const struct ibv_path_record *question)
{
	struct ibv_path_record selector = *question;

	selector.dgid = (union ibv_gid){0};
	selector.dlid = 0;
	return selector;
}

static const struct ibv_path_record *entry_selector(const struct path_cache *cache,
						    const struct path_entry *entry)
{
	return entry->is_special ? entry->selector : &cache->plain;
}

static bool entry_fits(const struct path_cache *cache, const struct path_entry *entry,
		       const struct ibv_path_record *selector)
{
	return !memcmp(entry_selector(cache, entry), selector, sizeof(*selector));
}

static bool lids_share_port(const struct path_cache *cache, __be16 a, __be16 b)
{
	return !(be16toh(a ^ b) & ~cache->lmc_mask);
}

static struct path_entry *find_by_lid(struct path_cache *cache, __be16 lid,
				      const struct ibv_path_record *selector)
{
	TABLE_FOREACH_MATCH(link, &cache->by_lid, lid_hash(lid))
		if (BY_LID(link)->dlid == lid && entry_fits(cache, BY_LID(link), selector))
			return BY_LID(link);
	return NULL;
}

/* With a `lid`, the entry for that pair; without, the one that serves the GID. */
static struct path_entry *find_by_gid(struct path_cache *cache, const union ibv_gid *gid,
				      __be16 lid, const struct ibv_path_record *selector)
{
	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid)) {
		struct path_entry *entry = BY_GID(link);

		if ((lid ? entry->dlid == lid : entry->serves_gid) &&
		    gid_equal(&entry->dgid, gid) && entry_fits(cache, entry, selector))
			return entry;
	}
	return NULL;
}

bool path_cache_is_plain(const struct path_cache *cache, const struct ibv_path_record *question)
{
	const struct ibv_path_record selector = selector_of(question);

	return !memcmp(&selector, &cache->plain, sizeof(selector));
}

struct path_entry *path_cache_find(struct path_cache *cache, const struct ibv_path_record *question)
{
	const struct ibv_path_record selector = selector_of(question);

	return question->dlid ? find_by_lid(cache, question->dlid, &selector)
			      : find_by_gid(cache, &question->dgid, 0, &selector);
}

struct ibv_path_record path_entry_record(const struct path_cache *cache,
					 const struct path_entry *entry)
{
	const struct ibv_path_record *selector = entry_selector(cache, entry);

	return (struct ibv_path_record){
		.service_id = selector->service_id,
		.dgid = entry->dgid,
		.sgid = selector->sgid,
		.dlid = entry->dlid,
		.slid = selector->slid,
		.flowlabel_hoplimit = entry->flowlabel_hoplimit,
		.tclass = entry->tclass,
		.reversible_numpath = entry->reversible_numpath,
		.pkey = entry->pkey,
		.qosclass_sl = entry->qosclass_sl,
		.mtu = entry->mtu,
		.rate = entry->rate,
		.packetlifetime = entry->packetlifetime,
		.preference = entry->preference,
	};
}

struct ibv_path_record path_entry_question(const struct path_cache *cache,
					   const struct path_entry *entry)
{
	struct ibv_path_record question = *entry_selector(cache, entry);

	if (entry->serves_gid)
		question.dgid = entry->dgid;
	else
		question.dlid = entry->dlid;
	return question;
}

static void entry_free(struct path_cache *cache, struct path_entry *entry)
{
	table_remove(&cache->by_gid, &entry->gid_link, entry_gid_hash);
	if (entry->serves_lid)
		table_remove(&cache->by_lid, &entry->lid_link, entry_lid_hash);
	cache->special_count -= entry->is_special;
	free(entry);
}

void path_cache_remove(struct path_cache *cache, struct path_entry *entry)
{
	acm_revoke_leases(cache->endpoint, &entry->dgid);
	entry_free(cache, entry);
}

/* Removes the paths to `gid`, except those to the port that has `kept_lid`. */
static size_t remove_gid_except(struct path_cache *cache, const union ibv_gid *gid, __be16 kept_lid)
{
	struct table_link *link = *table_bucket(&cache->by_gid, gid_hash(gid));
	size_t count = 0;

	while (link) {
		struct path_entry *entry = BY_GID(link);

		link = link->next;
		if (gid_equal(&entry->dgid, gid) &&
		    !(kept_lid && lids_share_port(cache, entry->dlid, kept_lid))) {
			entry_free(cache, entry);
			count++;
		}
	}
	if (count)
		acm_revoke_leases(cache->endpoint, gid);
	return count;
}

size_t path_cache_remove_gid(struct path_cache *cache, union ibv_gid gid)
{
	return remove_gid_except(cache, &gid, 0);
}

struct path_entry *path_cache_any_to_lid(struct path_cache *cache, __be16 lid)
{
	TABLE_FOREACH_MATCH(link, &cache->by_lid, lid_hash(lid))
		if (BY_LID(link)->dlid == lid)
			return BY_LID(link);
	return NULL;
}

bool path_cache_has_gid(struct path_cache *cache, const union ibv_gid *gid)
{
	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid))
		if (gid_equal(&BY_GID(link)->dgid, gid))
			return true;
	return false;
}

size_t path_cache_remove_origins(struct path_cache *cache, unsigned int origins)
{
	const size_t before = cache->by_gid.count;

	TABLE_FOREACH_SAFE(link, &cache->by_gid)
		if (origins >> BY_GID(link)->origin & 1)
			entry_free(cache, BY_GID(link));
	acm_revoke_leases(cache->endpoint, NULL);
	return before - cache->by_gid.count;
}

static void entry_release(struct table_link *link)
{
	free(BY_GID(link));
}

size_t path_cache_clear(struct path_cache *cache)
{
	const size_t count = cache->by_gid.count;

	table_clear(&cache->by_lid, NULL);
	table_clear(&cache->by_gid, entry_release);
	cache->special_count = 0;
	acm_revoke_leases(cache->endpoint, NULL);
	return count;
}

static void entry_suspect(struct path_cache *cache, struct path_entry *entry)
{
	if (!entry->is_suspect)
		acm_revoke_leases(cache->endpoint, &entry->dgid);
	entry->is_suspect = true;
}

void path_cache_suspect_older(struct path_cache *cache, stamp_t stamp, bool only_plain)
{
	TABLE_FOREACH_SAFE(link, &cache->by_gid) {
		struct path_entry *entry = BY_GID(link);

		if ((int32_t)(entry->checked - stamp) < 0 && !(only_plain && entry->is_special))
			entry_suspect(cache, entry);
	}
}

size_t path_cache_flush_gid(struct path_cache *cache, union ibv_gid gid)
{
	const size_t before = cache->by_gid.count;

	for (struct table_link *link = *table_bucket(&cache->by_gid, gid_hash(&gid)); link;) {
		struct path_entry *entry = BY_GID(link);

		link = link->next;
		if (!gid_equal(&entry->dgid, &gid))
			continue;
		if (entry->origin == ACM_ORIGIN_FILE)
			entry_suspect(cache, entry);
		else
			path_cache_remove(cache, entry);
	}
	return before - cache->by_gid.count;
}

void path_cache_suspect(struct path_cache *cache, const union ibv_gid *gid, uint16_t lid, bool all)
{
	const __be16 seen = htobe16(lid);
	bool pair_is_known = false;

	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid)) {
		struct path_entry *entry = BY_GID(link);

		if (!gid_equal(&entry->dgid, gid))
			continue;
		if (all || !lids_share_port(cache, entry->dlid, seen))
			entry_suspect(cache, entry);
		else
			pair_is_known = true;
	}
	/* Virtual functions share a LID, which proves nothing once the SA has said so. */
	if (pair_is_known)
		return;
	TABLE_FOREACH_MATCH(link, &cache->by_lid, lid_hash(seen))
		if (BY_LID(link)->dlid == seen)
			entry_suspect(cache, BY_LID(link));
}

static bool entry_is_victim(struct table_link *link, bool is_special)
{
	struct path_entry *entry = BY_GID(link);
	const bool was_used = entry->is_used;

	if (entry->is_special != is_special)
		return false;
	entry->is_used = false;
	return !was_used;
}

/* The entry that must go before another of this kind can come, if any. */
static struct path_entry *victim_find(struct path_cache *cache, const union ibv_gid *gid,
				      bool is_special)
{
	struct path_entry *oldest = NULL;
	struct table_link *picked;
	size_t siblings = 0;

	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid)) {
		struct path_entry *entry = BY_GID(link);

		if (!is_special || !entry->is_special || !gid_equal(&entry->dgid, gid))
			continue;
		siblings++;
		if (!oldest || entry->checked <= oldest->checked)
			oldest = entry;
	}
	if (siblings >= PATHS_MAX_SPECIAL_PER_GID)
		return oldest;
	if (is_special ? cache->special_count < PATHS_MAX_SPECIAL
		       : cache->by_gid.count - cache->special_count < PATHS_MAX_PLAIN)
		return NULL;
	picked = table_pick(&cache->by_gid, &cache->hand, entry_is_victim, is_special);
	return picked ? BY_GID(picked) : NULL;
}

static bool path_is_routed(const struct path_cache *cache, const struct ibv_path_record *path)
{
	return path->dgid.global.subnet_prefix != cache->plain.sgid.global.subnet_prefix;
}

static struct path_entry *entry_new(struct path_cache *cache,
				    const struct ibv_path_record *selector,
				    const struct ibv_path_record *path)
{
	const bool is_special =
		!path_cache_is_plain(cache, selector) || path_is_routed(cache, path);
	struct path_entry *victim = victim_find(cache, &path->dgid, is_special);
	struct path_entry *entry = calloc(1, sizeof(*entry) + (is_special ? sizeof(*selector) : 0));

	if (!entry)
		return NULL;
	if (victim)
		path_cache_remove(cache, victim);
	entry->dgid = path->dgid;
	entry->dlid = path->dlid;
	entry->is_special = is_special;
	if (is_special)
		entry->selector[0] = *selector;
	cache->special_count += is_special;
	table_add(&cache->by_gid, &entry->gid_link, entry_gid_hash);
	return entry;
}

static void entry_update(struct path_cache *cache, struct path_entry *entry,
			 const struct ibv_path_record *path, enum acm_origin origin)
{
	const struct ibv_path_record before = path_entry_record(cache, entry);
	struct ibv_path_record after;

	entry->flowlabel_hoplimit = path->flowlabel_hoplimit;
	entry->tclass = path->tclass;
	entry->reversible_numpath = path->reversible_numpath;
	entry->pkey = path->pkey;
	entry->qosclass_sl = path->qosclass_sl;
	entry->mtu = path->mtu;
	entry->rate = path->rate;
	entry->packetlifetime = path->packetlifetime;
	entry->preference = path->preference;
	entry->origin = (uint8_t)origin;
	entry->checked = stamp_now();
	entry->is_suspect = entry->wants_check = false;
	after = path_entry_record(cache, entry);
	if ((entry->serves_gid || entry->serves_lid) && memcmp(&before, &after, sizeof(after)))
		acm_revoke_leases(cache->endpoint, &entry->dgid);
}

struct path_entry *path_cache_store(struct path_cache *cache,
				    const struct ibv_path_record *question,
				    const struct ibv_path_record *path, enum acm_origin origin)
{
	const struct ibv_path_record selector = selector_of(question);
	struct path_entry *entry = path_cache_find(cache, question), *holder;

	if (entry && (entry->dlid != path->dlid || !gid_equal(&entry->dgid, &path->dgid)))
		path_cache_remove(cache, entry);
	/* Groups come and go with no notice that we subscribe to. */
	if (!lid_is_unicast(be16toh(path->dlid)) || !gid_equal(&path->sgid, &selector.sgid))
		return NULL;
	remove_gid_except(cache, &path->dgid, path->dlid);
	entry = find_by_gid(cache, &path->dgid, path->dlid, &selector);
	if (!entry && !(entry = entry_new(cache, &selector, path)))
		return NULL;
	entry_update(cache, entry, path, origin);

	/* With LMC, a GID is served by the path to its base LID, unless the SA chose another. */
	if ((!question->dlid || !(be16toh(path->dlid) & cache->lmc_mask)) &&
	    !find_by_gid(cache, &path->dgid, 0, &selector))
		entry->serves_gid = true;
	/* The LID of a routed path is the router's. */
	if (!question->dlid && path_is_routed(cache, path))
		return entry;
	holder = find_by_lid(cache, path->dlid, &selector);
	if (!holder) {
		entry->serves_lid = true;
		table_add(&cache->by_lid, &entry->lid_link, entry_lid_hash);
	} else if (holder != entry && origin == ACM_ORIGIN_SA) {
		/* Either two GIDs share the port, or the LID has changed hands. */
		entry_suspect(cache, holder);
	}
	return entry;
}
