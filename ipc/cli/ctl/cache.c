/* `ibacmctl cache` and `ibacmctl flush`. */
#include <inttypes.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/grid.h"
#include "ipc/cli/ctl/listing.h"

/* NULL for the whole cache. Names ignore case, so a host of that name is still found as "ALL". */
static const char *word_of(const struct invocation *invocation)
{
	const char *word = invocation->argument;

	return word && !strcmp(word, "all") ? NULL : word;
}

/* Gets the endpoints, and with a word for a destination, the entries that concern it. */
static void listing_open(struct listing *listing, struct destination *destination, const char *word)
{
	if (word)
		*destination = destination_parse(word);
	daemon_report(ADMIN_ENDPOINTS, &listing->report);
	if (word)
		listing_find(listing, destination);
}

static void grid_add_origin(struct grid *grid, const struct listing_row *row)
{
	char age[DURATION_SIZE];

	grid_add(grid, "%s", origin_name(row->entry.origin));
	grid_add(grid, "%s", duration_format(row->entry.age_ms, age));
	grid_add(grid, "%s/%u/0x%04x", row->endpoint->device, row->endpoint->port,
		 row->endpoint->pkey);
}

/* What sets this path apart from others to the same port. */
static void grid_add_question(struct grid *grid, const struct ibv_path_record *question)
{
	const unsigned qos_class = be16toh(question->qosclass_sl) >> 4;
	char service[KEY_TEXT_SIZE] = "", qos[KEY_TEXT_SIZE] = "", tclass[KEY_TEXT_SIZE] = "";
	char all[3 * KEY_TEXT_SIZE];

	if (question->service_id)
		snprintf(service, sizeof(service), ",service=0x%" PRIx64,
			 (uint64_t)be64toh(question->service_id));
	if (qos_class)
		snprintf(qos, sizeof(qos), ",qos=%u", qos_class);
	if (question->tclass)
		snprintf(tclass, sizeof(tclass), ",tclass=%u", question->tclass);
	snprintf(all, sizeof(all), "%s%s%s", service, qos, tclass);
	grid_add(grid, "%s", all[0] ? all + 1 : all);
}

static void print_rows(const struct listing *listing)
{
	struct grid addresses, paths;
	size_t path_count = 0;

	grid_open(&addresses, "ADDRESS GID SOURCE >AGE ENDPOINT");
	grid_open(&paths, "DESTINATION >LID >SL >MTU >GB/S SOURCE >AGE ENDPOINT FOR");
	ARRAY_FOREACH(row, listing->rows, listing->row_count) {
		const struct ibv_path_record *path = &row->entry.path;
		char text[KEY_TEXT_SIZE];

		if (!entry_is_path(&row->entry)) {
			grid_add(&addresses, "%s", key_format(&row->entry.key, text));
			grid_add(&addresses, "%s", gid_format(&path->dgid, text));
			grid_add_origin(&addresses, row);
			continue;
		}
		path_count++;
		grid_add(&paths, "%s", key_format(&row->entry.key, text));
		grid_add_number(&paths, path_field_number(path, PATH_DLID), true);
		grid_add_number(&paths, path_field_number(path, PATH_SL), true);
		grid_add_number(&paths, path_mtu_bytes(path), path_mtu_bytes(path));
		grid_add(&paths, "%g", path_rate_mbps(path) / 1000.0);
		grid_add_origin(&paths, row);
		grid_add_question(&paths, &row->entry.question);
	}
	grid_close(&addresses, stdout);
	if (path_count && path_count < listing->row_count)
		putchar('\n');
	grid_close(&paths, stdout);
}

/* Entry by entry, since a tree of a large cache would take hundreds of megabytes. */
static void print_rows_as_json(const struct listing *listing, json_object *result)
{
	json_object *error = json_object_object_get(result, "error");

	printf("{\n  \"entries\": [");
	ARRAY_FOREACH(row, listing->rows, listing->row_count) {
		json_object *object = json_new();

		json_add_row(object, row);
		printf("%s\n    %s", row == listing->rows ? "" : ",", json_text(object));
		json_object_put(object);
	}
	printf("\n  ]");
	if (error)
		printf(",\n  \"error\": %s", json_text(error));
	printf("\n}\n");
}

enum outcome command_cache(const struct invocation *invocation)
{
	const char *word = word_of(invocation);
	AUTO_LISTING struct listing listing = {0};
	struct destination destination;
	json_object *result;
	enum outcome outcome;

	listing_open(&listing, &destination, word);
	if (!word)
		listing_read(&listing);
	if (!output_is_json)
		print_rows(&listing);
	result = json_new();
	outcome = listing_outcome(&listing, result, OUTCOME_OK);
	if (!outcome && !listing.row_count && word)
		outcome =
			output_error(result, OUTCOME_NOT_FOUND, "nothing is cached for '%s'", word);
	else if (!outcome && !listing.row_count)
		output_line("The cache is empty.");
	if (output_is_json)
		print_rows_as_json(&listing, result);
	json_object_put(result);
	return outcome;
}

/* What `cache DEST` shows, and by its own keys too, for what is remembered as not existing. */
static uint64_t flush_destination(struct listing *listing, const struct admin_endpoint *endpoint,
				  const struct destination *destination)
{
	uint64_t flushed = 0;

	for (size_t i = 0; i < destination->key_count; i++)
		flushed += listing_flush(listing, endpoint, &destination->keys[i]);
	ARRAY_FOREACH(neighbour, listing->report.neighbours, listing->report.neighbour_count)
		if (neighbour->endpoint == endpoint->id) {
			const struct acm_key gid = key_make(ACM_EP_INFO_GID, &neighbour->gid);

			flushed += listing_flush(listing, endpoint, &gid);
		}
	for (size_t i = 0; i < listing->row_count; i++)
		if (listing->rows[i].endpoint == endpoint)
			flushed += listing_flush(listing, endpoint, &listing->rows[i].entry.key);
	return flushed;
}

enum outcome command_flush(const struct invocation *invocation)
{
	const char *word = word_of(invocation);
	AUTO_LISTING struct listing listing = {0};
	struct destination destination;
	json_object *result;
	uint64_t flushed = 0;

	listing_open(&listing, &destination, word);
	ARRAY_FOREACH(endpoint, listing.report.endpoints, listing.report.endpoint_count)
		if (endpoint->about.id)
			flushed +=
				word ? flush_destination(&listing, &endpoint->about, &destination)
				     : listing_flush(&listing, &endpoint->about, NULL);
	output_line("Flushed %" PRIu64 " %s.", flushed, flushed == 1 ? "entry" : "entries");
	result = json_new();
	json_add_number(result, "flushed", flushed);
	return output_finish(result, listing_outcome(&listing, result, OUTCOME_OK));
}
