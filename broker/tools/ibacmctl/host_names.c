#include "broker/tools/ibacmctl/host_names.h"

#include <netdb.h>

#include "broker/tools/memory.h"

struct host_names host_names_read(const struct listing *listing)
{
	struct host_names names;

	names.entries = neighbours_read(&names.count);
	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (entry_is_address(&row->entry))
			ARRAY_APPEND(names.entries, names.count,
				     ((struct neighbour){row->entry.key, row->entry.path.dgid}));
	return names;
}

void json_add_host_names(json_object *object, const struct host_names *names,
			 const union ibv_gid *gid)
{
	struct acm_key ip = {0}, name = {0};
	struct sockaddr_storage address;
	struct text host;

	ARRAY_FOREACH(entry, names->entries, names->count) {
		if (memcmp(&entry->gid, gid, sizeof(*gid)) != 0)
			continue;
		if (!key_is_ip(&entry->ip))
			name = entry->ip;
		else if (ip.type != ACM_EP_INFO_ADDRESS_IP)
			ip = entry->ip;
	}
	address = sockaddr_of_key(&ip, 0);
	if (!ip.type || getnameinfo((const struct sockaddr *)&address, sizeof(address), host.text,
				    sizeof(host.text), NULL, 0, NI_NAMEREQD))
		host = key_text(&name);
	json_add(object, "ip", as_text(key_text(&ip).text));
	json_add(object, "host", as_text(host.text));
}
