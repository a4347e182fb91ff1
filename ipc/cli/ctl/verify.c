/* `ibacmctl verify`: asks the SA for every cached path again, and drops those that differ. */
#include <time.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/listing.h"
#include "ipc/loop.h"

enum {
	/* Each costs a whole timeout, so an endpoint whose SA is away is soon given up. */
	MAX_SILENCES_RUNNING = 2,
	PROGRESS_INTERVAL_US = 100000
};

struct verification {
	struct listing *listing;
	json_object *differences;
	size_t total, matched, differing;
	uint64_t interval_us, next_question_us, next_progress_us;
	bool shows_progress;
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
	char text[KEY_TEXT_SIZE];

	verification->differing++;
	json_add_row(object, row);
	json_add_path(object, "sa_path", from_sa);
	json_add_text(object, "difference", difference);
	progress_clear(verification);
	output_line("%s on %s/%u/0x%04x: %s", key_format(&row->entry.key, text),
		    row->endpoint->device, row->endpoint->port, row->endpoint->pkey, difference);
	fflush(stdout);
	listing_flush(verification->listing, row->endpoint, &row->entry.key);
}

/* Returns the status with which the question ended. */
static uint8_t verify_row(struct verification *verification, const struct listing_row *row)
{
	const struct admin_command command = {
		.verb = ADMIN_ASK_SA,
		.endpoint = row->endpoint->id,
		.path = question_of(row),
	};
	AUTO_REPORT struct report report = {0};
	const struct admin_answer *answer = &report.answer;
	char difference[PATH_DIFFERENCES_SIZE];

	wait_for_turn(verification);
	if (daemon_ask(&command, &report))
		return ACM_STATUS_ENOTCONN;
	if (answer->status == ACM_STATUS_ENODATA)
		difference_add(verification, row, NULL, "the SA knows no such path");
	else if (answer->status)
		return answer->status;
	else if (path_differs(&row->entry.path, &answer->path, source_of(&row->entry), difference))
		difference_add(verification, row, &answer->path, difference);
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
		uint8_t status;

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
					result_name(status) ? result_name(status) : "unknown");
	}
	progress_clear(verification);
}

enum outcome command_verify(const struct invocation *invocation)
{
	AUTO_LISTING struct listing listing = {0};
	struct verification verification = {
		.listing = &listing,
		.interval_us = 1000000 / invocation->rate,
		.shows_progress = isatty(STDERR_FILENO),
	};
	json_object *result;
	size_t unchecked;

	daemon_report(ADMIN_ENDPOINTS, &listing.report);
	listing_read(&listing);
	ARRAY_FOREACH(row, listing.rows, listing.row_count)
		verification.total += entry_is_path(&row->entry);
	result = json_new();
	verification.differences = json_add_array(result, "differences");
	verify_rows(&verification);

	unchecked = verification.total - verification.matched - verification.differing;
	json_add_number(result, "paths", verification.total);
	json_add_number(result, "matched", verification.matched);
	json_add_number(result, "differing", verification.differing);
	json_add_number(result, "unchecked", unchecked);
	output_line("Cached paths: %zu. Same as the SA's: %zu. Different, and dropped: %zu. "
		    "Unchecked: %zu.",
		    verification.total, verification.matched, verification.differing, unchecked);
	return output_finish(result, listing_outcome(&listing, result,
						     verification.differing ? OUTCOME_PROBLEM_FOUND
									    : OUTCOME_OK));
}
