/* `ibacmctl verify`: asks the SA for every cached path again, and drops those that differ. */
#include <time.h>

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/listing.h"
#include "ipc/lib/loop.h"

enum {
	/* Each costs a whole timeout, so an endpoint whose SA is away is soon given up. */
	MAX_SILENCES_RUNNING = 2,
	DEFAULT_RATE = 100,
	PROGRESS_INTERVAL_US = 100000
};

struct verification {
	struct listing *listing;
	json_object *differences;
	size_t total, matched, differing;
	uint64_t interval_us, next_question_us, next_progress_us;
	bool shows_progress;
	struct admin_command question; /* for the row in hand */
};

static void progress_clear(struct verification *verification)
{
	if (verification->shows_progress)
		fputs("\r\033[K", stderr);
	verification->next_progress_us = 0;
}

static void progress_show(struct verification *verification, size_t position)
{
	if (!verification->shows_progress || now_us() < verification->next_progress_us)
		return;
	fprintf(stderr, "\r\033[KAsking the SA: path %zu of %zu, %zu differ", position,
		verification->total, verification->differing);
	verification->next_progress_us = now_us() + PROGRESS_INTERVAL_US;
}

/* Time lost to a slow answer is not made up for, so the SA never sees a burst. */
static void wait_for_turn(struct verification *verification)
{
	const uint64_t now = now_us(), turn = MAX(now, verification->next_question_us);

	if (turn > now)
		usleep((useconds_t)(turn - now));
	verification->next_question_us = turn + verification->interval_us;
}

static enum path_source source_of(const struct acm_cache_entry *entry)
{
	/* Its origin is the address's. Only a peer gives a path along with one. */
	if (entry_is_address(entry))
		return PATH_FROM_PEER;
	switch (entry->origin) {
	case ACM_ORIGIN_LOCAL:
		return PATH_FROM_LOOPBACK;
	case ACM_ORIGIN_FILE:
		return PATH_FROM_FILE;
	case ACM_ORIGIN_PEER:
		return PATH_FROM_PEER;
	case ACM_ORIGIN_SA:
	case ACM_ORIGIN_SA_TABLE:
		return PATH_FROM_SA;
	default:
		return PATH_FROM_UNKNOWN;
	}
}

static struct ibv_path_record question_of(const struct listing_row *row)
{
	const struct acm_cache_entry *entry = &row->entry;
	struct ibv_path_record question = entry->question;

	if (!question.dlid && is_zero(&question.dgid, sizeof(question.dgid)))
		question.dgid = entry->path.dgid;
	question.pkey = htobe16(row->endpoint->pkey);
	return question;
}

static void difference_add(struct verification *verification, const struct listing_row *row,
			   const struct ibv_path_record *from_sa, const char *difference)
{
	json_object *object = json_add_object(verification->differences, NULL);

	verification->differing++;
	json_add_row(object, row);
	json_add(object, "sa_path", as_path(from_sa));
	json_add(object, "difference", as_text(difference));
	progress_clear(verification);
	output_line("%s on %s: %s", key_text(&row->entry.key).text,
		    endpoint_text(row->endpoint).text, difference);
	fflush(stdout);
	listing_flush(verification->listing, row->endpoint, &row->entry.key);
}

static int ask_sa(void *context, struct ibv_path_record *from_sa)
{
	struct verification *verification = context;
	AUTO_REPORT struct report report = {0};

	wait_for_turn(verification);
	if (daemon_ask(&verification->question, &report))
		return ACM_STATUS_ENOTCONN;
	*from_sa = report.answer.path;
	return report.answer.status;
}

/* Returns the status with which the question ended. */
static int verify_row(struct verification *verification, const struct listing_row *row)
{
	char difference[PATH_DIFFERENCES_SIZE];
	struct ibv_path_record from_sa;
	int status;

	verification->question = (struct admin_command){
		.verb = ADMIN_ASK_SA, .endpoint = row->endpoint->id, .path = question_of(row)};
	status = path_compare_with_sa(&row->entry.path, source_of(&row->entry), ask_sa,
				      verification, &from_sa, difference);
	if (status == ACM_STATUS_ENODATA)
		difference_add(verification, row, NULL, "the SA knows no such path");
	else if (status)
		return status;
	else if (*difference)
		difference_add(verification, row, &from_sa, difference);
	else
		verification->matched++;
	return ACM_STATUS_SUCCESS;
}

static void verify_rows(struct verification *verification)
{
	struct listing *listing = verification->listing;
	size_t position = 0, silences = 0;

	for (size_t i = 0; i < listing->row_count; i++) {
		const struct listing_row *row = &listing->rows[i];
		const struct admin_endpoint *endpoint = row->endpoint;
		int status;

		if (i && endpoint != row[-1].endpoint)
			silences = 0;
		position += entry_is_path(&row->entry);
		if (!entry_is_path(&row->entry) || silences == MAX_SILENCES_RUNNING)
			continue;
		progress_show(verification, position);
		status = verify_row(verification, row);
		silences = status == ACM_STATUS_ETIMEDOUT ? silences + 1 : 0;
		if (status)
			listing_add_gap(listing, "no answer from the SA on %s port %u (%s)",
					endpoint->device, endpoint->port,
					result_name((size_t)status));
	}
	progress_clear(verification);
}

enum outcome command_verify(const struct invocation *invocation)
{
	AUTO_LISTING struct listing listing = {0};
	struct verification verification = {
		.listing = &listing,
		.interval_us = 1000000 / (invocation->rate ? invocation->rate : DEFAULT_RATE),
		.shows_progress = isatty(STDERR_FILENO),
	};
	json_object *result;
	size_t unchecked;

	listing.report = daemon_report(ADMIN_STATUS);
	listing_read(&listing);
	ARRAY_FOREACH(row, listing.rows, listing.row_count)
		verification.total += entry_is_path(&row->entry);
	result = json_new();
	verification.differences = json_add_array(result, "differences");
	verify_rows(&verification);

	unchecked = verification.total - verification.matched - verification.differing;
	json_add(result, "paths", as_number(verification.total));
	json_add(result, "matched", as_number(verification.matched));
	json_add(result, "differing", as_number(verification.differing));
	json_add(result, "unchecked", as_number(unchecked));
	output_line("Cached paths: %zu. Same as the SA's: %zu. Different, and dropped: %zu. "
		    "Unchecked: %zu.",
		    verification.total, verification.matched, verification.differing, unchecked);
	return output_finish(result, listing_outcome(&listing, result,
						     verification.differing ? OUTCOME_PROBLEM_FOUND
									    : OUTCOME_OK));
}
