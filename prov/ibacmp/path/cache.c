/*
 * Entries are hashed by destination alone, so one bucket has every path to a port. A port can have
 * several LIDs (LMC), and virtual functions share one. So of the paths in a class, one is marked to
 * serve each GID, and one each LID.
 */
#include "cache.h"

#include "../settings.h"

#define BY_GID(link) CONTAINER_OF(link, struct path_entry, gid_link)
#define BY_LID(link) CONTAINER_OF(link, struct path_entry, lid_link)
#define CLASS(item) CONTAINER_OF(item, struct path_class, link)

struct path_question path_cache_key(const struct path_cache *cache,
				    const struct path_question *question)
{
	struct path_question key = *question;

	if (cache->capabilities->may_use_qos)
		return key;
	key.components = 0;
	if (settings.service_routing == SERVICE_ROUTING_AUTO)
		key.record.service_id = 0;
	return key;
}

static struct path_question without_destination(struct path_question question)
{
	question.record.dgid = (union ibv_gid){0};
	question.record.dlid = 0;
	return question;
}

static bool class_fits(const struct path_class *class, const struct path_question *bare)
{
	return !memcmp(&class->question, bare, sizeof(*bare));
}

bool path_key_is_plain(const struct path_cache *cache, const struct path_question *key)
{
	const struct path_class plain = {.question.record =
						 endpoint_plain_question(cache->endpoint)};
	const struct path_question bare = without_destination(*key);

	return class_fits(&plain, &bare);
}

uint32_t path_cache_subnet_size(const struct path_cache *cache)
{
	const struct ibv_port_attr *port = &cache->endpoint->port->attributes;

	return (uint32_t)MAX(cache->largest_lid, MAX(port->lid, port->sm_lid)) >> port->lmc;
}

static uint64_t class_hash(const struct table_link *link)
{
	return hash_bytes(&CLASS(link)->question, sizeof(struct path_question));
}

static struct path_class *class_find(struct path_cache *cache, const struct path_question *key)
{
	const struct path_question bare = without_destination(*key);

	TABLE_FOREACH_MATCH(link, &cache->classes, hash_bytes(&bare, sizeof(bare)))
		if (class_fits(CLASS(link), &bare))
			return CLASS(link);
	return NULL;
}

struct path_class *path_class_hold(struct path_cache *cache, const struct path_question *key)
{
	struct path_class *class = class_find(cache, key);

	if (!class) {
		class = must(malloc(sizeof(*class)));
		*class = (struct path_class){.question = without_destination(*key),
					     .idle_since_ms = turn_ms()};
		table_add(&cache->classes, &class->link, class_hash);
	}
	class->holders++;
	return class;
}

void path_class_release(struct path_cache *cache, struct path_class *class)
{
	if (--class->holders)
		return;
	table_remove(&cache->classes, &class->link, class_hash);
	free(class);
}

static uint64_t lid_hash(__be16 lid)
{
	return hash_bytes(&lid, sizeof(lid));
}

static uint64_t entry_gid_hash(const struct table_link *link)
{
	return gid_hash(&BY_GID(link)->far->gid);
}

static uint64_t entry_lid_hash(const struct table_link *link)
{
	return lid_hash(BY_LID(link)->far->lid);
}

/* With no `class`, any will do. */
static struct path_entry *find_by_lid(struct path_cache *cache, const struct path_class *class,
				      __be16 lid)
{
	TABLE_FOREACH_MATCH(link, &cache->by_lid, lid_hash(lid))
		if (BY_LID(link)->far->lid == lid && (!class || BY_LID(link)->class == class))
			return BY_LID(link);
	return NULL;
}

/* With a `lid`, the entry for that pair; without, the one that serves the GID. */
static struct path_entry *find_by_gid(struct path_cache *cache, const struct path_class *class,
				      const union ibv_gid *gid, __be16 lid)
{
	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid)) {
		struct path_entry *entry = BY_GID(link);

		if (entry->class == class && (lid ? entry->far->lid == lid : entry->serves_gid) &&
		    gid_equal(&entry->far->gid, gid))
			return entry;
	}
	return NULL;
}

static struct path_entry *find_by_key(struct path_cache *cache, const struct path_question *key)
{
	const struct path_class *class = class_find(cache, key);

	if (!class)
		return NULL;
	return key->record.dlid ? find_by_lid(cache, class, key->record.dlid)
				: find_by_gid(cache, class, &key->record.dgid, 0);
}

struct path_entry *path_cache_find(struct path_cache *cache, const struct path_question *key)
{
	struct path_entry *entry = find_by_key(cache, key);

	return entry && !path_entry_is_expired(entry) ? entry : NULL;
}

struct path_entry *path_cache_any_to_lid(struct path_cache *cache, __be16 lid)
{
	return find_by_lid(cache, NULL, lid);
}

const struct path_entry *path_cache_find_sibling(struct path_cache *cache,
						 const struct path_entry *entry)
{
	struct path_question bare = entry->class->question;

	TABLE_FOREACH_MATCH(link, &cache->by_gid, entry_gid_hash(&entry->gid_link)) {
		const struct path_entry *other = BY_GID(link);

		bare.record.service_id = other->class->question.record.service_id;
		if (other != entry && other->far == entry->far && class_fits(other->class, &bare))
			return other;
	}
	return NULL;
}

struct ibv_path_record path_entry_record(const struct path_entry *entry)
{
	const struct ibv_path_record *asked = &entry->class->question.record;

	return (struct ibv_path_record){
		.service_id = asked->service_id,
		.dgid = entry->far->gid,
		.sgid = asked->sgid,
		.dlid = entry->far->lid,
		.slid = asked->slid,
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

struct path_question path_entry_key(const struct path_entry *entry)
{
	struct path_question key = entry->class->question;

	if (entry->serves_gid)
		key.record.dgid = entry->far->gid;
	else
		key.record.dlid = entry->far->lid;
	return key;
}

bool path_entry_is_expired(const struct path_entry *entry)
{
	return turn_ms() >= entry->word.asked_ms + settings.path_life_ms;
}

/* The route file is there to spare the SA, so its paths get only the checks within the budget. */
int64_t path_entry_recheck_ms(const struct path_cache *cache, const struct path_entry *entry)
{
	if (entry->word.origin == ACM_ORIGIN_FILE)
		return FOREVER;
	return entry->word.epoch == cache->epoch ? entry->word.asked_ms + settings.recheck_ms
						 : LONG_AGO;
}

/* A change to our own port closes the endpoint. */
int64_t path_entry_port_end_ms(const struct path_cache *cache, const struct path_entry *entry)
{
	const struct port *port = cache->endpoint->port;

	if (gid_equal(&entry->far->gid, &port->gid) &&
	    port_lids_match(port, entry->far->lid, htobe16(port->attributes.lid)))
		return turn_ms() + CONFIRMED_FOR_MS;
	return entry->far->confirmed_ms + CONFIRMED_FOR_MS;
}

int64_t path_entry_good_until_ms(const struct path_cache *cache, const struct path_entry *entry)
{
	const int64_t check_ms = entry->word.asked_ms + CHECK_AFTER_MS;
	const int64_t ends[] = {check_ms > turn_ms() ? check_ms : FOREVER,
				entry->word.asked_ms + settings.path_life_ms,
				path_entry_recheck_ms(cache, entry)};
	int64_t until_ms = path_entry_port_end_ms(cache, entry);

	ARRAY_FOREACH(end, ends, ARRAY_SIZE(ends))
		until_ms = MIN(until_ms, *end);
	return until_ms;
}

static void entry_free(struct path_cache *cache, struct path_entry *entry)
{
	table_remove(&cache->by_gid, &entry->gid_link, entry_gid_hash);
	if (entry->serves_lid)
		table_remove(&cache->by_lid, &entry->lid_link, entry_lid_hash);
	path_class_release(cache, entry->class);
	far_port_release(cache->prober, entry->far);
	task_wake(cache->endpoint->reporter);
	free(entry);
}

void path_cache_remove(struct path_cache *cache, struct path_entry *entry)
{
	acm_revoke_leases(cache->endpoint->acm, &entry->far->gid);
	entry_free(cache, entry);
}

/* Removes the paths to `gid`, except those to the port that has `kept_lid`. */
static size_t remove_gid_except(struct path_cache *cache, const union ibv_gid *gid, __be16 kept_lid)
{
	const size_t before = cache->by_gid.count;

	for (struct table_link *link = *table_bucket(&cache->by_gid, gid_hash(gid)); link;) {
		struct path_entry *entry = BY_GID(link);

		link = link->next;
		if (gid_equal(&entry->far->gid, gid) &&
		    !(kept_lid &&
		      port_lids_match(cache->endpoint->port, entry->far->lid, kept_lid)))
			path_cache_remove(cache, entry);
	}
	return before - cache->by_gid.count;
}

size_t path_cache_remove_gid(struct path_cache *cache, union ibv_gid gid)
{
	return remove_gid_except(cache, &gid, 0);
}

size_t path_cache_remove_origins(struct path_cache *cache, unsigned int origins)
{
	const size_t before = cache->by_gid.count;

	TABLE_FOREACH_SAFE(link, &cache->by_gid)
		if (origins >> BY_GID(link)->word.origin & 1)
			entry_free(cache, BY_GID(link));
	acm_revoke_leases(cache->endpoint->acm, NULL);
	return before - cache->by_gid.count;
}

void path_cache_destroy(struct path_cache *cache)
{
	path_cache_remove_origins(cache, ~0U);
	table_clear(&cache->by_gid, NULL);
	table_clear(&cache->by_lid, NULL);
	table_clear(&cache->classes, NULL);
}

void path_cache_end_sa_words(struct path_cache *cache)
{
	cache->epoch++;
	acm_revoke_leases(cache->endpoint->acm, NULL);
}

static bool entry_is_victim(struct table_link *link)
{
	const bool was_used = BY_GID(link)->is_used;

	BY_GID(link)->is_used = false;
	return !was_used;
}

static void cache_make_room(struct path_cache *cache, const union ibv_gid *gid)
{
	struct path_entry *oldest = NULL;
	size_t count = 0;

	TABLE_FOREACH_MATCH(link, &cache->by_gid, gid_hash(gid)) {
		struct path_entry *entry = BY_GID(link);

		if (!gid_equal(&entry->far->gid, gid))
			continue;
		count++;
		if (!oldest || entry->word.asked_ms <= oldest->word.asked_ms)
			oldest = entry;
	}
	if (count >= MAX_PATHS_PER_GID)
		path_cache_remove(cache, oldest);
	else if (cache->by_gid.count >= MAX_PATHS)
		path_cache_remove(
			cache, BY_GID(table_pick(&cache->by_gid, &cache->hand, entry_is_victim)));
}

static struct path_entry *entry_new(struct path_cache *cache, const struct path_question *key,
				    const struct ibv_path_record *path)
{
	struct path_entry *entry = must(calloc(1, sizeof(*entry)));

	entry->class = path_class_hold(cache, key);
	entry->far = far_port_hold(cache->prober, &path->dgid, path->dlid);
	cache_make_room(cache, &path->dgid);
	table_add(&cache->by_gid, &entry->gid_link, entry_gid_hash);
	task_wake(cache->endpoint->reporter);
	return entry;
}

static void entry_update(struct path_cache *cache, struct path_entry *entry,
			 const struct ibv_path_record *path, struct sa_word word)
{
	const struct ibv_path_record before = path_entry_record(entry);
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
	entry->word = word;
	entry->is_used = word.origin == ACM_ORIGIN_SA;
	if (word.origin != ACM_ORIGIN_FILE)
		entry->far->confirmed_ms = MAX(entry->far->confirmed_ms, word.asked_ms);
	after = path_entry_record(entry);
	if ((entry->serves_gid || entry->serves_lid) && memcmp(&before, &after, sizeof(after)))
		acm_revoke_leases(cache->endpoint->acm, &path->dgid);
}

static void entry_set_roles(struct path_cache *cache, struct path_entry *entry, bool is_by_lid)
{
	const struct port *port = cache->endpoint->port;
	const struct far_port *far = entry->far;

	/* A GID is served by the path to its base LID, unless the SA chose another. */
	if ((!is_by_lid || !port_path_bits(port, far->lid)) &&
	    !find_by_gid(cache, entry->class, &far->gid, 0))
		entry->serves_gid = true;
	/* The LID of a routed path is the router's. */
	if ((is_by_lid || !port_needs_router(port, &far->gid)) &&
	    !find_by_lid(cache, entry->class, far->lid)) {
		entry->serves_lid = true;
		table_add(&cache->by_lid, &entry->lid_link, entry_lid_hash);
	}
}

struct path_entry *path_cache_store(struct path_cache *cache, const struct path_question *key,
				    const struct ibv_path_record *path, struct sa_word word)
{
	struct path_entry *entry = find_by_key(cache, key);

	if (word.epoch != cache->epoch || (entry && entry->word.asked_ms > word.asked_ms))
		return NULL;
	if (entry && (entry->far->lid != path->dlid || !gid_equal(&entry->far->gid, &path->dgid)))
		path_cache_remove(cache, entry);
	/* A multicast group cannot be probed. */
	if (!lid_is_unicast(be16toh(path->dlid)) || !gid_equal(&path->sgid, &key->record.sgid))
		return NULL;
	cache->largest_lid = MAX(cache->largest_lid, be16toh(path->dlid));
	remove_gid_except(cache, &path->dgid, path->dlid);
	entry = find_by_gid(cache, class_find(cache, key), &path->dgid, path->dlid);
	if (!entry)
		entry = entry_new(cache, key, path);
	entry_update(cache, entry, path, word);
	entry_set_roles(cache, entry, key->record.dlid != 0);
	return entry;
}
