/* Shows and empties an endpoint's caches for the administrator. */
#include "ibacmp.h"

/* Fills in a row, or returns false for an entry that would not be served. */
typedef bool describe_fn(struct endpoint *endpoint, struct table_link *link,
			 struct acm_cache_entry *row);

/* A listing takes several calls, and entries that come or go between them may be missed. */
union cursor {
	uint64_t value;
	struct {
		uint32_t bucket;
		uint16_t depth;
		uint16_t table;
	};
};

static uint32_t age_of(stamp_t stamp)
{
	return (uint32_t)MIN(stamp_age_ms(stamp), UINT32_MAX);
}

static bool row_set_path(struct endpoint *endpoint, const struct path_entry *entry,
			 struct acm_cache_entry *row)
{
	uint64_t lease_ms;

	if (!entry || path_trust(endpoint, entry, &lease_ms) == TRUST_NONE)
		return false;
	row->has_path = 1;
	row->path = path_entry_record(&endpoint->paths, entry);
	return true;
}

static bool own_describe(struct endpoint *endpoint, struct table_link *link,
			 struct acm_cache_entry *row)
{
	const struct own_address *own = CONTAINER_OF(link, struct own_address, link);

	row->key = own->key;
	row->origin = ACM_ORIGIN_LOCAL;
	row->path.dgid = endpoint->port->gid;
	return own->uses > 0;
}

static bool address_describe(struct endpoint *endpoint, struct table_link *link,
			     struct acm_cache_entry *row)
{
	const struct address_entry *entry = CONTAINER_OF(link, struct address_entry, link);
	struct ibv_path_record question = endpoint->paths.plain;
	uint64_t lease_ms;

	row->key = address_entry_key(entry);
	row->origin = entry->origin;
	row->age_ms = age_of(entry->checked);
	row->path.dgid = question.dgid = entry->gid;
	if (!row_set_path(endpoint, path_cache_find(&endpoint->paths, &question), row) &&
	    address_lid_is_current(endpoint, entry)) {
		row->has_path = 1;
		row->path = group_path(endpoint, entry);
		row->question = question;
	}
	/* A neighbour is shown beyond its second, as the place where the kernel will look first. */
	return entry->origin == ACM_ORIGIN_NEIGHBOUR ||
	       address_trust(endpoint, entry, &lease_ms) != TRUST_NONE;
}

static bool path_describe(struct endpoint *endpoint, struct table_link *link,
			  struct acm_cache_entry *row)
{
	const struct path_entry *entry = CONTAINER_OF(link, struct path_entry, gid_link);

	row->key = key_make(ACM_EP_INFO_GID, &entry->dgid);
	row->origin = entry->origin;
	row->age_ms = age_of(entry->checked);
	row->question = path_entry_question(&endpoint->paths, entry);
	return row_set_path(endpoint, entry, row);
}

static struct table_link *cursor_item(struct table *table, union cursor cursor)
{
	struct table_link *link = *table_bucket(table, cursor.bucket);

	for (size_t depth = 0; link && depth < cursor.depth; depth++)
		link = link->next;
	return link;
}

size_t listing_read(void *endpoint_context, uint64_t *cursor, struct acm_cache_entry *entries,
		    size_t room)
{
	static describe_fn *const describe[] = {own_describe, address_describe, path_describe};
	struct endpoint *endpoint = endpoint_context;
	struct table *const tables[] = {&endpoint->own_by_key, &endpoint->addresses.table,
					&endpoint->paths.by_gid};
	union cursor at = {*cursor};
	size_t count = 0;

	while (at.table < ARRAY_SIZE(tables) && count < room) {
		struct table_link *link = cursor_item(tables[at.table], at);

		if (link) {
			memset(&entries[count], 0, sizeof(*entries));
			count += describe[at.table](endpoint, link, &entries[count]);
			at.depth++;
		} else if (at.bucket < tables[at.table]->mask) {
			at.bucket++;
			at.depth = 0;
		} else {
			at.table++;
			at.bucket = at.depth = 0;
		}
	}
	*cursor = at.table < ARRAY_SIZE(tables) ? at.value : 0;
	return count;
}

size_t listing_flush(void *endpoint_context, const struct acm_key *destination)
{
	struct endpoint *endpoint = endpoint_context;
	struct address_entry *entry;
	union ibv_gid gid;
	__be16 lid;

	absences_forget_all(&endpoint->absences);
	if (!destination)
		return address_cache_clear(&endpoint->addresses) +
		       path_cache_clear(&endpoint->paths);
	if (destination->type == ACM_EP_INFO_LID) {
		memcpy(&lid, destination->bytes, sizeof(lid));
		return path_cache_remove_lid(&endpoint->paths, lid);
	}
	entry = address_cache_find(&endpoint->addresses, destination);
	if (entry) {
		gid = entry->gid;
		address_cache_remove(&endpoint->addresses, entry);
		return 1 + path_cache_remove_gid(&endpoint->paths, gid);
	}
	/* A GID is written like an IPv6 address. */
	if (destination->type != ACM_EP_INFO_GID && destination->type != ACM_EP_INFO_ADDRESS_IP6)
		return 0;
	memcpy(&gid, destination->bytes, sizeof(gid));
	return path_cache_remove_gid(&endpoint->paths, gid);
}
