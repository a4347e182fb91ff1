#include "hosts_file.h"

#include "endpoint.h"

struct reader {
	struct address_cache addresses;
	size_t lost;
};

static struct address_cache hosts;
static bool has_been_read;

static void host_add(void *context, const struct acm_key *address, const union ibv_gid *gid)
{
	struct reader *reader = context;
	const struct claim claim = {.origin = ACM_ORIGIN_FILE, .gid = *gid};

	reader->lost += !address_cache_store(&reader->addresses, address, &claim, true);
}

void hosts_file_reload(void)
{
	struct reader reader = {0};
	const bool keeps_old =
		settings.preload_hosts && acm_read_hosts(host_add, &reader) && hosts.table.count;

	has_been_read = true;
	if (reader.lost)
		acm_write(0, "there is no memory for %zu addresses of addr_data_file\n",
			  reader.lost);
	if (keeps_old) {
		address_cache_clear(&reader.addresses);
		return;
	}
	address_cache_clear(&hosts);
	hosts = reader.addresses;
}

struct address_cache *hosts_file(void)
{
	if (!has_been_read)
		hosts_file_reload();
	return &hosts;
}

void hosts_file_forget(void)
{
	address_cache_clear(&hosts);
	has_been_read = false;
}

void hosts_file_apply(struct endpoint *endpoint)
{
	TABLE_FOREACH_SAFE(link, &endpoint->addresses.table) {
		struct address_entry *entry = CONTAINER_OF(link, struct address_entry, link);
		const struct acm_key key = address_entry_key(entry);

		if (entry->origin == ACM_ORIGIN_FILE || address_cache_find(&hosts, &key))
			address_cache_remove(&endpoint->addresses, entry);
	}
}

struct address_entry *address_find(struct endpoint *endpoint, const struct acm_key *key)
{
	struct address_entry *entry = address_cache_find(&endpoint->addresses, key);
	const struct address_entry *listed = entry ? NULL : address_cache_find(&hosts, key);
	struct claim claim = {.origin = ACM_ORIGIN_FILE};

	if (!listed)
		return entry;
	claim.gid = port_normal_gid(endpoint->port, listed->gid);
	return address_cache_store(&endpoint->addresses, key, &claim, true);
}
