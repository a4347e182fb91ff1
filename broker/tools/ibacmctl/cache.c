/* `ibacmctl cache` and `ibacmctl flush`. */
#include <inttypes.h>

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/host_names.h"
#include "broker/tools/ibacmctl/table.h"

/* The last two of each are for --names. */
static const struct column address_columns[] = {
	{"ADDRESS", "/destination"}, {"GID", "/gid"}, {"SOURCE", "/source"}, {">AGE", "/age_ms"},
	{"ENDPOINT", "/endpoint"},   {"IP", "/ip"},   {"HOST", "/host"},
};
static const struct column path_columns[] = {
	{"DESTINATION", "/destination"},
	{">LID", "/path/dlid"},
	{">SL", "/path/sl"},
	{">MTU", "/path/mtu_bytes"},
	{">Gb/s", "/path/rate_mbps"},
	{"SOURCE", "/source"},
	{">SA_AGE", "/age_ms"},
	{">PORT_AGE", "/port_age"},
	{"ENDPOINT", "/endpoint"},
	{"FOR", "/for"},
	{"IP", "/ip"},
	{"HOST", "/host"},
};

/* NULL for the whole cache. Names ignore case, so a host of that name is still found as "ALL". */
static const char *word_of(const struct invocation *invocation)
{
	const char *word = invocation->arguments[0];

	return word && !strcmp(word, "all") ? NULL : word;
}

/* Gets the endpoints, and with a word for a destination, the entries that concern it. */
static void listing_open(struct listing *listing, struct destination *destination, const char *word)
{
	if (word)
		*destination = destination_parse(word);
	listing->report = daemon_report(ADMIN_STATUS);
	if (word)
		listing_find(listing, destination);
}

/* The cells that sum up several members. FOR sets a path apart from others to the same port. */
static void add_summaries(json_object *object, const struct listing_row *row)
{
	const struct ibv_path_record *question = &row->entry.question;
	const unsigned qos_class = be16toh(question->qosclass_sl) >> QOS_CLASS_SHIFT;
	const struct admin_endpoint *endpoint = row->endpoint;
	struct text asked = {""};

	if (question->service_id)
		text_append(&asked, ",", "service=0x%" PRIx64,
			    (uint64_t)be64toh(question->service_id));
	if (qos_class)
		text_append(&asked, ",", "qos=%u", qos_class);
	if (question->tclass)
		text_append(&asked, ",", "tclass=%u", question->tclass);
	json_add(object, "for", as_text(asked.text));
	json_add(object, "endpoint",
		 as_text(text_of("%s/%u/0x%04x", endpoint->device, endpoint->port, endpoint->pkey)
				 .text));
	if (row->port_age_ms != ACM_AGE_NONE)
		json_add(object, "port_age",
			 as_text(row->port_age_ms == ACM_AGE_MUTE
					 ? "mute"
					 : duration_text(row->port_age_ms).text));
}

/* Row by row, since a tree of a large cache would take hundreds of megabytes. */
static void print_rows(const struct listing *listing, bool with_names)
{
	const struct host_names names =
		with_names ? host_names_read(listing) : (struct host_names){0};
	struct table_view addresses = TABLE_VIEW(address_columns), paths = TABLE_VIEW(path_columns);

	addresses.column_count -= with_names ? 0 : 2;
	paths.column_count -= with_names ? 0 : 2;
	ARRAY_FOREACH(row, listing->rows, listing->row_count) {
		json_object *object = json_new();

		json_add_row(object, row);
		if (with_names)
			json_add_host_names(object, &names, &row->entry.path.dgid);
		if (output_is_json)
			printf("%s\n    %s", row == listing->rows ? "" : ",", json_text(object));
		else
			add_summaries(object, row);
		table_add_row(entry_is_path(&row->entry) ? &paths : &addresses, object);
		json_object_put(object);
	}
	table_print(addresses, NULL);
	if (addresses.layout && paths.layout)
		putchar('\n');
	table_print(paths, NULL);
	free(names.entries);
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
	if (output_is_json)
		printf("{\n  \"entries\": [");
	print_rows(&listing, invocation->names);
	result = json_new();
	outcome = listing_outcome(&listing, result, OUTCOME_OK);
	if (!outcome && !listing.row_count && word)
		outcome =
			output_error(result, OUTCOME_NOT_FOUND, "nothing is cached for '%s'", word);
	else if (!outcome && !listing.row_count)
		output_line("The cache is empty.");
	if (output_is_json)
		printf("\n  ]%s%s\n}\n", outcome ? ",\n  \"error\": " : "",
		       outcome ? json_text(json_object_object_get(result, "error")) : "");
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
	if (listing->neighbour_gid.type)
		flushed += listing_flush(listing, endpoint, &listing->neighbour_gid);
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
	json_add(result, "flushed", as_number(flushed));
	return output_finish(result, listing_outcome(&listing, result, OUTCOME_OK));
}
