/* ib_acme -P: the daemon's counters. */
#include <errno.h>
#include <inttypes.h>

#include "broker/tools/ib_acme/acme.h"

static const char *counter_label(size_t counter)
{
	static const char *const labels[ACM_MAX_COUNTER] = {
		[ACM_CNTR_ERROR] = "Error Count",
		[ACM_CNTR_RESOLVE] = "Resolve Count",
		[ACM_CNTR_NODATA] = "No Data",
		[ACM_CNTR_ADDR_QUERY] = "Addr Query Count",
		[ACM_CNTR_ADDR_CACHE] = "Addr Cache Count",
		[ACM_CNTR_ROUTE_QUERY] = "Route Query Count",
		[ACM_CNTR_ROUTE_CACHE] = "Route Cache Count",
	};

	return counter < ARRAY_SIZE(labels) ? labels[counter] : "Unknown";
}

static int ask_by_index(struct service *service, long index)
{
	struct acm_msg request = {.hdr = {.opcode = ACM_OP_PERF_QUERY, .data[1] = (uint8_t)index}};

	return index > UINT8_MAX ? -EADDRNOTAVAIL : service_ask(service, &request, 0);
}

static int ask_by_source(struct service *service, enum address_format format, const char *word)
{
	struct acm_msg request = {.hdr.opcode = ACM_OP_PERF_QUERY};
	struct acm_ep_addr_data *entry = message_entries(&request);
	struct address source;
	int error;

	address_settle(&source, format, word);
	if (source.format != FORMAT_IP && source.format != FORMAT_NAME) {
		printf("Unsupported src_type %d\n", source.format);
		return -ENOENT;
	}
	entry->flags = ACM_EP_FLAG_SOURCE;
	error = address_to_entry(entry, source.format, source.text, "source");
	if (error)
		return error;
	error = service_ask(service, &request, 1);
	if (error)
		printf("ib_acm_query_perf failed: %s\n", strerror(-error));
	return error;
}

static void reply_print(const struct service *service, bool as_column)
{
	static bool has_heading;
	const struct reply *reply = &service->reply;
	const size_t count = MIN(reply->message.hdr.data[0],
				 (reply->length - ACM_MSG_HDR_LENGTH) / sizeof(uint64_t));

	if (!as_column && !has_heading) {
		fputs("svc", stdout);
		for (size_t i = 0; i < count; i++)
			printf(",%s", counter_label(i));
		putchar('\n');
		has_heading = true;
	}
	fputs(service->name, stdout);
	for (size_t i = 0; i < count; i++) {
		uint64_t value;

		memcpy(&value, reply->bytes + ACM_MSG_HDR_LENGTH + i * sizeof(value),
		       sizeof(value));
		value = be64toh(value);
		if (as_column)
			printf("\n%s : %" PRIu64, counter_label(i), value);
		else
			printf(",%" PRIu64, value);
	}
	putchar('\n');
}

static bool outcome_print(const struct service *service, int error, bool as_column)
{
	if (error)
		printf("%s: Failed to query perf data: %s\n", service->name, strerror(-error));
	else
		reply_print(service, as_column);
	return !error;
}

bool counters_show(struct service *service, const struct job *job)
{
	bool all_shown = true;

	if (job->counters == COUNTERS_ALL)
		for (long index = 1; !index_is_past_limit(index) && !ask_by_index(service, index);
		     index++)
			reply_print(service, false);
	else if (job->counters == COUNTERS_OF_SOURCE)
		ARRAY_FOREACH(source, job->sources.items, job->sources.count)
			all_shown &= outcome_print(
				service, ask_by_source(service, job->format, *source), false);
	else
		all_shown = outcome_print(service, ask_by_index(service, job->counters_index),
					  job->counters == COUNTERS_COLUMN);
	return all_shown;
}
