#include "broker/tools/ibacmctl/listing.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/network.h"
#include "broker/tools/memory.h"

enum {
	/* For one endpoint. A worker chooses the cursor, and could lead us in a circle. */
	MAX_PAGES = 1 << 17,
	MAX_UNICAST_LID = 0xbfff
};

struct destination destination_parse(const char *text)
{
	struct destination destination = {.keys = {key_parse(text)}, .key_count = 1};
	char *end;
	const unsigned long lid = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!text[0] || strlen(text) > ACM_MAX_ADDRESS)
		output_exit(
			OUTCOME_USAGE,
			"a destination is a name of 1 to %d bytes, an IP address, a GID or a LID",
			ACM_MAX_ADDRESS);
	if (destination.keys[0].type == ACM_EP_INFO_ADDRESS_IP6)
		destination.keys[destination.key_count++] =
			key_make(ACM_EP_INFO_GID, destination.keys[0].bytes);
	else if (isdigit((unsigned char)text[0]) && !*end && lid && lid <= MAX_UNICAST_LID)
		destination.keys[destination.key_count++] =
			key_make(ACM_EP_INFO_LID, &(__be16){htobe16((uint16_t)lid)});
	return destination;
}

void listing_add_gap(struct listing *listing, const char *format, ...)
{
	struct text gap;

	TEXT_FORMAT(gap, format);
	if (!strstr(listing->gaps.text, gap.text))
		text_append(&listing->gaps, "; ", "%s", gap.text);
}

/* An endpoint that has closed meanwhile took its cache along, which leaves no gap. */
static int listing_ask(struct listing *listing, const struct admin_endpoint *endpoint,
		       struct admin_command *command, struct report *report)
{
	int error;

	command->endpoint = endpoint->id;
	error = daemon_ask(command, report);
	if (error == -ENOTSUP)
		listing_add_gap(listing,
				"%s keeps its cache to itself; `ibacmctl restart %s` empties it",
				endpoint->provider, endpoint->provider);
	else if (error && error != -ENOENT)
		listing_add_gap(listing, "%s: %s", endpoint->provider, report_failure(report));
	return error;
}

static void read_endpoint(struct listing *listing, const struct admin_endpoint *endpoint,
			  struct acm_key key)
{
	struct admin_command command = {.verb = ADMIN_CACHE, .destination = key};
	AUTO_REPORT struct report report = {0};

	for (unsigned pages = 0; pages < MAX_PAGES; pages++) {
		if (listing_ask(listing, endpoint, &command, &report))
			return;
		for (size_t i = 0; i < report.page.count; i++) {
			const struct listing_row row = {endpoint, report.page.entries[i],
							report.page.port_ages_ms[i]};

			ARRAY_APPEND(listing->rows, listing->row_count, row);
		}
		command.number = report.page.cursor;
		if (!command.number)
			return;
	}
	listing_add_gap(listing, "the list of %s does not end", endpoint->provider);
}

static int row_compare(const void *left, const void *right)
{
	const struct listing_row *rows[] = {left, right};
	const struct acm_cache_entry *a = &rows[0]->entry, *b = &rows[1]->entry;

	if (rows[0]->endpoint != rows[1]->endpoint)
		return rows[0]->endpoint < rows[1]->endpoint ? -1 : 1;
	if (a->key.type != b->key.type)
		return a->key.type - b->key.type;
	if (a->key.type == ACM_EP_INFO_NAME)
		return strverscmp(key_text(&a->key).text, key_text(&b->key).text);
	if (!key_is_ip(&a->key) && a->path.dlid != b->path.dlid)
		return be16toh(a->path.dlid) - be16toh(b->path.dlid);
	return memcmp(a->key.bytes, b->key.bytes, sizeof(a->key.bytes));
}

static void listing_sort(struct listing *listing)
{
	if (listing->rows)
		qsort(listing->rows, listing->row_count, sizeof(*listing->rows), row_compare);
}

void listing_read(struct listing *listing)
{
	ARRAY_FOREACH(endpoint, listing->report.endpoints, listing->report.endpoint_count)
		if (endpoint->about.id)
			read_endpoint(listing, &endpoint->about, (struct acm_key){0});
	listing_sort(listing);
}

bool entry_is_address(const struct acm_cache_entry *entry)
{
	return entry->key.type == ACM_EP_INFO_NAME || key_is_ip(&entry->key);
}

bool entry_is_path(const struct acm_cache_entry *entry)
{
	return entry->has_path &&
	       (!entry_is_address(entry) || !is_zero(&entry->question, sizeof(entry->question)));
}

static bool key_selects(const struct acm_key *key, const struct acm_cache_entry *entry)
{
	if (key->type == ACM_EP_INFO_GID)
		return !memcmp(key->bytes, &entry->path.dgid, sizeof(entry->path.dgid));
	if (key->type == ACM_EP_INFO_LID)
		return entry_is_path(entry) &&
		       !memcmp(key->bytes, &entry->path.dlid, sizeof(entry->path.dlid));
	return key_equal(key, &entry->key);
}

/* The paths to an address's port, and the addresses of a path's port. */
static bool entries_belong_together(const struct acm_cache_entry *a,
				    const struct acm_cache_entry *b)
{
	return entry_is_address(a) != entry_is_address(b) &&
	       !memcmp(&a->path.dgid, &b->path.dgid, sizeof(a->path.dgid));
}

static void listing_add_once(struct listing *listing, const struct listing_row *row)
{
	ARRAY_FOREACH(known, listing->rows, listing->row_count)
		if (known->endpoint == row->endpoint &&
		    key_equal(&known->entry.key, &row->entry.key) &&
		    !memcmp(&known->entry.question, &row->entry.question,
			    sizeof(row->entry.question)))
			return;
	ARRAY_APPEND(listing->rows, listing->row_count, *row);
}

/* Reads a key's entries and then its port's, and sifts them, since a provider may send more. */
static void find_key(struct listing *listing, const struct admin_endpoint *endpoint,
		     struct acm_key key, bool only_paths)
{
	const size_t first = listing->row_count;
	AUTO_FREE struct listing_row *sent = NULL;
	AUTO_FREE struct acm_cache_entry *selected = NULL;
	size_t sent_count = 0, selected_count = 0;

	read_endpoint(listing, endpoint, key);
	for (size_t i = first; i < listing->row_count; i++)
		if (key_selects(&key, &listing->rows[i].entry))
			ARRAY_APPEND(selected, selected_count, listing->rows[i].entry);
	/* Searching by GID may scan every address, so it is left for a provider that needs it. */
	if (selected_count && key.type != ACM_EP_INFO_GID && selected->has_path &&
	    selected_count == listing->row_count - first)
		read_endpoint(listing, endpoint, key_make(ACM_EP_INFO_GID, &selected->path.dgid));
	for (size_t i = first; i < listing->row_count; i++)
		ARRAY_APPEND(sent, sent_count, listing->rows[i]);
	listing->row_count = first;
	ARRAY_FOREACH(row, sent, sent_count) {
		bool keep = key_selects(&key, &row->entry);

		for (size_t i = 0; !keep && i < selected_count; i++)
			keep = entries_belong_together(&row->entry, &selected[i]);
		if (keep && !(only_paths && entry_is_address(&row->entry)))
			listing_add_once(listing, row);
	}
}

void listing_find(struct listing *listing, const struct destination *destination)
{
	size_t count = 0;
	AUTO_FREE struct neighbour *neighbours =
		key_is_ip(&destination->keys[0]) ? neighbours_read(&count) : NULL;

	ARRAY_FOREACH(neighbour, neighbours, count)
		if (key_equal(&neighbour->ip, &destination->keys[0]))
			listing->neighbour_gid = key_make(ACM_EP_INFO_GID, &neighbour->gid);
	ARRAY_FOREACH(endpoint, listing->report.endpoints, listing->report.endpoint_count) {
		if (!endpoint->about.id)
			continue;
		ARRAY_FOREACH(key, destination->keys, destination->key_count)
			find_key(listing, &endpoint->about, *key, false);
		if (listing->neighbour_gid.type)
			find_key(listing, &endpoint->about, listing->neighbour_gid, true);
	}
	listing_sort(listing);
}

uint64_t listing_flush(struct listing *listing, const struct admin_endpoint *endpoint,
		       const struct acm_key *key)
{
	struct admin_command command = {.verb = ADMIN_FLUSH};
	AUTO_REPORT struct report report = {0};

	if (key)
		command.destination = *key;
	return listing_ask(listing, endpoint, &command, &report) ? 0 : report.done.count;
}

enum outcome listing_outcome(const struct listing *listing, json_object *result,
			     enum outcome outcome)
{
	if (!*listing->gaps.text)
		return outcome;
	return output_error(result, OUTCOME_FAILED, "incomplete: %s", listing->gaps.text);
}

void listing_free(struct listing *listing)
{
	report_free(&listing->report);
	free(listing->rows);
}

void json_add_row(json_object *object, const struct listing_row *row)
{
	const struct acm_cache_entry *entry = &row->entry;
	const uint64_t service_id = entry->has_path ? be64toh(entry->question.service_id) : 0;

	json_add_endpoint_name(object, row->endpoint);
	json_add(object, "destination", as_text(key_text(&entry->key).text));
	json_add(object, "type", as_text(address_type_name(entry->key.type)));
	json_add(object, "gid", as_text(gid_text(&entry->path.dgid).text));
	json_add(object, "source", as_text(origin_name(entry->origin)));
	json_add(object, "age_ms", as_number(entry->age_ms));
	json_add(
		object, "port_age_ms",
		as_number_if(entry->has_path && row->port_age_ms < ACM_AGE_MUTE, row->port_age_ms));
	json_add(object, "port_is_mute",
		 as_bool(entry->has_path && row->port_age_ms == ACM_AGE_MUTE));
	json_add(object, "path", as_path(entry->has_path ? &entry->path : NULL));
	/* As text, since many JSON readers round numbers above 2^53. */
	json_add(object, "service_id",
		 as_text(service_id ? text_of("0x%016" PRIx64, service_id).text : ""));
}
