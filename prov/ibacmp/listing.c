#include "listing.h"

#include "endpoint.h"
#include "hosts_file.h"
#include "trust.h"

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
	return true;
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
	row->path.dgid = question.dgid = port_normal_gid(endpoint->port, entry->gid);
	if (!row_set_path(endpoint, path_cache_find(&endpoint->paths, &question), row) &&
	    entry->group) {
		row->has_path = 1;
		row->path = group_path(endpoint, entry);
		row->question = question;
	}
	return address_trust(endpoint, entry, &lease_ms) != TRUST_NONE;
}

static bool host_describe(struct endpoint *endpoint, struct table_link *link,
			  struct acm_cache_entry *row)
{
	return endpoint->own.table.count && address_describe(endpoint, link, row) &&
	       !address_cache_find(&endpoint->addresses, &row->key);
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

/* What an administrator means by a destination. Both are zero for everything. */
struct filter {
	struct acm_key address;
	union ibv_gid gid;
};

/* False if nothing is known of it. */
static bool filter_make(struct filter *filter, struct endpoint *endpoint,
			const struct acm_key *destination)
{
	const struct address_entry *address = address_cache_find(&endpoint->addresses, destination);
	const struct path_entry *path;
	__be16 lid;

	*filter = (struct filter){0};
	if (!address)
		address = address_cache_find(hosts_file(), destination);
	if (own_address_find(endpoint, destination)) {
		*filter = (struct filter){*destination, endpoint->port->gid};
	} else if (address) {
		*filter = (struct filter){*destination, address->gid};
	} else if (destination->type == ACM_EP_INFO_LID) {
		memcpy(&lid, destination->bytes, sizeof(lid));
		path = path_cache_any_to_lid(&endpoint->paths, lid);
		if (path)
			filter->gid = path->dgid;
	} else if (destination->type == ACM_EP_INFO_GID ||
		   destination->type == ACM_EP_INFO_ADDRESS_IP6) {
		/* A GID is written like an IPv6 address. */
		memcpy(&filter->gid, destination->bytes, sizeof(filter->gid));
	}
	filter->gid = port_normal_gid(endpoint->port, filter->gid);
	return gid_is_set(&filter->gid);
}

static bool filter_passes(const struct filter *filter, const struct acm_cache_entry *row)
{
	if (filter->address.type && row->key.type != ACM_EP_INFO_GID)
		return key_equal(&filter->address, &row->key);
	return !gid_is_set(&filter->gid) || gid_equal(&filter->gid, &row->path.dgid);
}

struct source {
	struct table *table;
	describe_fn *describe;
	bool has_one_bucket; /* that the filter can pass */
	uint64_t hash;
};

static size_t listing_walk(struct endpoint *endpoint, const struct filter *filter, uint64_t *cursor,
			   struct acm_cache_entry *entries, size_t room)
{
	const bool has_address = filter->address.type != 0;
	const uint64_t hash = address_hash(&filter->address);
	const struct source sources[] = {
		{&endpoint->own.table, own_describe, has_address, hash},
		{&endpoint->addresses.table, address_describe, has_address, hash},
		{&hosts_file()->table, host_describe, has_address || !endpoint->own.table.count,
		 hash},
		{&endpoint->paths.by_gid, path_describe, gid_is_set(&filter->gid),
		 gid_hash(&filter->gid)},
	};
	union cursor at = {*cursor};
	size_t count = 0;

	while (at.table < ARRAY_SIZE(sources) && count < room) {
		const struct source *source = &sources[at.table];
		struct table_link *link;

		if (source->has_one_bucket)
			at.bucket = (uint32_t)source->hash;
		link = cursor_item(source->table, at);
		if (link) {
			memset(&entries[count], 0, sizeof(*entries));
			count += source->describe(endpoint, link, &entries[count]) &&
				 filter_passes(filter, &entries[count]);
			at.depth++;
		} else if (!source->has_one_bucket && at.bucket < source->table->mask) {
			at.bucket++;
			at.depth = 0;
		} else {
			at.table++;
			at.bucket = at.depth = 0;
		}
	}
	*cursor = at.table < ARRAY_SIZE(sources) ? at.value : 0;
	return count;
}

size_t listing_read(void *endpoint_context, uint64_t *cursor, struct acm_cache_entry *entries,
		    size_t room)
{
	return listing_walk(endpoint_context, &(struct filter){0}, cursor, entries, room);
}

size_t listing_find(void *endpoint_context, const struct acm_key *destination, uint64_t *cursor,
		    struct acm_cache_entry *entries, size_t room)
{
	struct filter filter;

	if (filter_make(&filter, endpoint_context, destination))
		return listing_walk(endpoint_context, &filter, cursor, entries, room);
	*cursor = 0;
	return 0;
}

size_t listing_flush(void *endpoint_context, const struct acm_key *destination)
{
	struct endpoint *endpoint = endpoint_context;
	struct address_entry *entry;
	struct filter filter;
	size_t count = 0;

	negative_clear(&endpoint->port->failures);
	status_report_soon(endpoint);
	if (!destination) {
		path_table_invalidate(endpoint);
		return address_cache_clear(&endpoint->addresses) +
		       path_cache_remove_origins(&endpoint->paths, ~(1U << ACM_ORIGIN_FILE));
	}
	if (!filter_make(&filter, endpoint, destination))
		return 0;
	entry = address_cache_find(&endpoint->addresses, destination);
	if (entry) {
		address_cache_remove(&endpoint->addresses, entry);
		count++;
	}
	return count + path_cache_flush_gid(&endpoint->paths, filter.gid);
}
