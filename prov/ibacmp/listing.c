#include "listing.h"

#include "address/hosts_file.h"

/* A listing takes several calls, and entries that come or go between them may be missed. */
union cursor {
	uint64_t value;
	struct {
		uint32_t bucket;
		uint16_t depth;
		uint16_t table;
	};
};

/* What an administrator means by a destination. Both are zero for everything. */
struct filter {
	struct acm_key address;
	union ibv_gid gid;
};

static uint32_t age_ms(int64_t since_ms)
{
	return (uint32_t)MIN(turn_ms() - since_ms, ACM_AGE_MUTE - 1);
}

/* These two fill in a row, or return false for an entry that would not be used. */
static bool address_describe(struct addresses *addresses, struct paths *paths,
			     const struct table_link *link, struct acm_cache_entry *row)
{
	const struct address_entry *entry = CONTAINER_OF(link, struct address_entry, link);
	const struct endpoint *endpoint = paths->cache.endpoint;
	const struct holder *holder = &entry->holder;
	struct path_question key = {.record = endpoint_plain_question(endpoint)};
	const struct path_entry *path;

	row->key = address_entry_key(entry);
	row->origin = holder->origin;
	row->path.dgid = key.record.dgid = port_normal_gid(endpoint->port, holder->port.gid);
	if (holder->origin == ACM_ORIGIN_LOCAL)
		return true;
	row->age_ms =
		age_ms(entry->confirmed_ms == LONG_AGO ? entry->learnt_ms : entry->confirmed_ms);
	path = path_cache_find(&paths->cache, &key);
	row->has_path = path || holder->group;
	if (path) {
		row->path = path_entry_record(path);
	} else if (holder->group) {
		row->path = group_path(&addresses->groups.list[holder->group - 1], &holder->port);
		row->question = key.record;
	}
	return addresses_find(addresses, &row->key) == entry &&
	       (holder->origin == ACM_ORIGIN_FILE || row->age_ms < settings.address_life_ms);
}

static bool path_describe(const struct table_link *link, struct acm_cache_entry *row)
{
	const struct path_entry *entry = CONTAINER_OF(link, struct path_entry, gid_link);

	row->key = key_make(ACM_EP_INFO_GID, &entry->far->gid);
	row->origin = (uint8_t)entry->word.origin;
	row->age_ms = age_ms(entry->word.asked_ms);
	row->question = path_entry_key(entry).record;
	row->has_path = 1;
	row->path = path_entry_record(entry);
	return !path_entry_is_expired(entry);
}

uint32_t listing_port_age_ms(struct paths *paths, const struct ibv_path_record *path)
{
	const struct far_port *far = far_port_find(&paths->prober, &path->dgid, path->dlid);

	if (far && far_port_is_mute(&paths->prober, far))
		return ACM_AGE_MUTE;
	return far && far->confirmed_ms != LONG_AGO ? age_ms(far->confirmed_ms) : ACM_AGE_NONE;
}

/* False if nothing is known of it. */
static bool filter_make(struct filter *filter, struct addresses *addresses, struct paths *paths,
			const struct acm_key *destination)
{
	const struct address_entry *address = addresses_find(addresses, destination);
	const struct path_entry *path;
	__be16 lid;

	if (address) {
		*filter = (struct filter){*destination, address->holder.port.gid};
	} else if (destination->type == ACM_EP_INFO_LID) {
		memcpy(&lid, destination->bytes, sizeof(lid));
		path = path_cache_any_to_lid(&paths->cache, lid);
		if (path)
			filter->gid = path->far->gid;
	} else if (destination->type == ACM_EP_INFO_GID ||
		   destination->type == ACM_EP_INFO_ADDRESS_IP6) {
		/* A GID is written like an IPv6 address. */
		memcpy(&filter->gid, destination->bytes, sizeof(filter->gid));
	}
	filter->gid = port_normal_gid(paths->cache.endpoint->port, filter->gid);
	return gid_is_set(&filter->gid);
}

static bool filter_passes(const struct filter *filter, const struct acm_cache_entry *row)
{
	if (filter->address.type && row->key.type != ACM_EP_INFO_GID)
		return key_equal(&filter->address, &row->key);
	return !gid_is_set(&filter->gid) || gid_equal(&filter->gid, &row->path.dgid);
}

static struct table_link *cursor_item(struct table *table, union cursor cursor)
{
	struct table_link *link = *table_bucket(table, cursor.bucket);

	for (size_t depth = 0; link && depth < cursor.depth; depth++)
		link = link->next;
	return link;
}

static size_t listing_walk(struct addresses *addresses, struct paths *paths,
			   const struct filter *filter, union cursor *at,
			   struct acm_cache_entry *entries, size_t room)
{
	struct table none = {0};
	/* The hosts file is of no use to an endpoint that has no address. */
	struct table *const tables[] = {&addresses->own.table,
					addresses->own.table.count ? &hosts_file()->table : &none,
					&addresses->lookups.wanted.table,
					&addresses->lookups.overheard.table, &paths->cache.by_gid};
	size_t count = 0;

	while (at->table < ARRAY_SIZE(tables) && count < room) {
		struct table *table = tables[at->table];
		const bool has_paths = table == &paths->cache.by_gid;
		const bool has_one_bucket =
			has_paths ? gid_is_set(&filter->gid) : filter->address.type != 0;
		struct acm_cache_entry *row = memset(&entries[count], 0, sizeof(*entries));
		struct table_link *link;

		if (has_one_bucket)
			at->bucket = (uint32_t)(has_paths ? gid_hash(&filter->gid)
							  : address_hash(&filter->address));
		link = cursor_item(table, *at);
		if (link) {
			const bool is_listed =
				has_paths ? path_describe(link, row)
					  : address_describe(addresses, paths, link, row);

			count += is_listed && filter_passes(filter, row);
			at->depth++;
		} else if (!has_one_bucket && at->bucket < table->mask) {
			at->bucket++;
			at->depth = 0;
		} else {
			*at = (union cursor){.table = at->table + 1};
		}
	}
	if (at->table >= ARRAY_SIZE(tables))
		at->value = 0;
	return count;
}

size_t listing_read(struct addresses *addresses, struct paths *paths,
		    const struct acm_key *destination, uint64_t *cursor,
		    struct acm_cache_entry *entries, size_t room)
{
	struct filter filter = {0};
	union cursor at = {*cursor};
	size_t count = 0;

	if (!destination || filter_make(&filter, addresses, paths, destination))
		count = listing_walk(addresses, paths, &filter, &at, entries, room);
	else
		at.value = 0;
	*cursor = at.value;
	return count;
}

size_t listing_flush(struct addresses *addresses, struct paths *paths,
		     const struct acm_key *destination)
{
	struct filter filter = {0};
	size_t count = 0;

	if (!destination) {
		sa_capabilities_read(paths->queries.capabilities, 0);
		return addresses_forget(addresses, NULL) +
		       paths_forget(paths, ~(1U << ACM_ORIGIN_FILE));
	}
	absences_clear(&paths->queries.absences);
	if (filter_make(&filter, addresses, paths, destination))
		count = path_cache_remove_gid(&paths->cache, filter.gid);
	return count + addresses_forget(addresses, destination);
}
