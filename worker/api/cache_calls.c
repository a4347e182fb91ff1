#include "worker/api/cache_calls.h"

#include <util/key.h>

#include "worker/base/objects.h"

enum {
	/* A page may leave empty, so that a search through a large cache holds nobody up. */
	MAX_PAGES_SEARCHED = 256
};

/* A GID is written like an IPv6 address. */
static bool entry_matches(const struct acm_cache_entry *entry, const struct acm_key *destination)
{
	switch (destination->type) {
	case ACM_EP_INFO_LID:
		return entry->has_path &&
		       !memcmp(&entry->path.dlid, destination->bytes, sizeof(entry->path.dlid));
	case ACM_EP_INFO_GID:
	case ACM_EP_INFO_ADDRESS_IP6:
		if (!memcmp(&entry->path.dgid, destination->bytes, sizeof(entry->path.dgid)))
			return true;
		break;
	default:
		break;
	}
	return key_equal(&entry->key, destination);
}

static void page_list(struct ipc_cache_page *page, void *context)
{
	const size_t room = ARRAY_SIZE(page->entries);
	const size_t count = worker.ext.cache_list(context, &page->cursor, page->entries, room);

	page->count = (uint32_t)MIN(count, room);
}

static void page_filter(struct ipc_cache_page *page, const struct acm_key *destination)
{
	const uint32_t listed = page->count;

	page->count = 0;
	for (uint32_t i = 0; i < listed; i++)
		if (entry_matches(&page->entries[i], destination))
			page->entries[page->count++] = page->entries[i];
}

static void page_find(struct ipc_cache_page *page, void *context, const struct acm_key *destination)
{
	const size_t room = ARRAY_SIZE(page->entries);
	int searched = 0;

	if (worker.ext.cache_find) {
		const size_t count = worker.ext.cache_find(context, destination, &page->cursor,
							   page->entries, room);

		page->count = (uint32_t)MIN(count, room);
		return;
	}
	do {
		page_list(page, context);
		page_filter(page, destination);
	} while (!page->count && page->cursor && ++searched < MAX_PAGES_SEARCHED);
}

static void page_add_port_ages(struct ipc_cache_page *page, void *context)
{
	for (uint32_t i = 0; i < page->count; i++)
		page->port_ages_ms[i] =
			worker.ext.port_age_ms && page->entries[i].has_path
				? worker.ext.port_age_ms(context, &page->entries[i].path)
				: ACM_AGE_NONE;
}

void cache_call_list(const struct ipc_cache_request *request, struct ipc_cache_page *page)
{
	const struct object *endpoint = object_find(OBJECT_ENDPOINT, request->endpoint);

	page->tag = request->tag;
	if (!endpoint || !worker.ext.cache_list)
		return;
	page->cursor = request->cursor;
	if (request->destination.type)
		page_find(page, endpoint->context, &request->destination);
	else
		page_list(page, endpoint->context);
	page_add_port_ages(page, endpoint->context);
}

void cache_call_flush(const struct ipc_cache_request *request, struct ipc_cache_page *page)
{
	const struct acm_key *destination =
		request->destination.type ? &request->destination : NULL;

	page->tag = request->tag;
	OBJECTS_FOREACH(endpoint, endpoint, OBJECT_ENDPOINT)
		if (worker.ext.cache_flush &&
		    (!request->endpoint || request->endpoint == endpoint->object.id))
			page->flushed +=
				worker.ext.cache_flush(endpoint->object.context, destination);
}
