#include "hosts_file.h"

#include "../settings.h"

static struct address_cache hosts;
static bool has_been_read;

static void host_add(void *cache, const struct acm_key *address, const union ibv_gid *gid)
{
	const struct holder holder = {.port.gid = *gid, .origin = ACM_ORIGIN_FILE};

	address_cache_store(cache, address, &holder, MAX_WANTED_ADDRESSES);
}

void hosts_file_reload(void)
{
	struct address_cache fresh = {0};

	has_been_read = true;
	if (!settings.preload_hosts)
		return;
	if (acm_read_hosts(host_add, &fresh) && hosts.table.count) {
		address_cache_clear(&fresh);
		return;
	}
	address_cache_clear(&hosts);
	hosts = fresh;
	acm_revoke_leases(NULL, NULL);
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
