#include "broker/resolve/totals.h"

#include <util/key.h>

#include "broker/base/broker.h"
#include "broker/base/events.h"

struct totals totals;

const char *answer_cause(const struct answer *answer)
{
	static const char *const causes[ACM_CAUSE_COUNT] = {
		[ACM_CAUSE_NO_HOLDER] = "no host answers to that address",
		[ACM_CAUSE_NOT_JOINED] = "peers cannot be asked without the multicast group",
		[ACM_CAUSE_NO_PATH] = "the SA has no path to it",
		[ACM_CAUSE_SA_SILENT] = "the SA does not answer",
		[ACM_CAUSE_SA_ABSENT] = "the SA is not running",
		[ACM_CAUSE_SA_REFUSED] = "the SA refused the query",
		[ACM_CAUSE_SA_BAD_REPLY] = "the SA's record does not fit the query",
		[ACM_CAUSE_LIMIT] = "a limit of the provider was reached",
	};

	if (answer->refusal)
		return refusal_text(answer->refusal);
	if (answer->trace.cause && answer->trace.cause < ACM_CAUSE_COUNT)
		return causes[answer->trace.cause];
	if (answer->status == ACM_STATUS_ETIMEDOUT)
		return "the provider timed out";
	return answer->status == ACM_STATUS_ENODATA ? "the provider has no path"
						    : "the provider gave an error";
}

bool answer_may_be_providers_fault(const struct answer *answer)
{
	const uint8_t cause = answer->trace.cause;

	if (answer->refusal)
		return answer->refusal == REFUSAL_DEADLINE || answer->refusal == REFUSAL_CRASHES;
	return answer->status && (cause == ACM_CAUSE_NONE || cause == ACM_CAUSE_SA_REFUSED ||
				  cause == ACM_CAUSE_SA_BAD_REPLY);
}

static const char *destination_text(const struct query *query, char text[KEY_TEXT_SIZE])
{
	const struct ibv_path_record *path = query ? &query->question.path : NULL;
	struct acm_key key;

	if (!query)
		return "a request";
	if (query->question.form == QUESTION_BY_ADDRESS)
		key = query->question.destination;
	else if (path->dlid)
		key = key_make(ACM_EP_INFO_LID, &path->dlid);
	else
		key = key_make(ACM_EP_INFO_GID, &path->dgid);
	if (key.type != ACM_EP_INFO_LID)
		return key_format(&key, text);
	snprintf(text, KEY_TEXT_SIZE, "LID %d", key.bytes[0] << 8 | key.bytes[1]);
	return text;
}

static void log_lookup(const struct query *query, const struct user *user,
		       const struct answer *answer, uint64_t waited_us)
{
	static struct log_source lookups;
	char destination[KEY_TEXT_SIZE], outcome[IPC_TEXT_SIZE];

	if (answer->status)
		snprintf(outcome, sizeof(outcome), "%s: %s",
			 refusal_leaves_it_to_kernel(answer->refusal) ? "left to the kernel"
								      : "failed",
			 answer_cause(answer));
	else
		snprintf(outcome, sizeof(outcome), "LID %d, P_Key 0x%04x, SL %d",
			 be16toh(answer->path.dlid), be16toh(answer->path.pkey),
			 be16toh(answer->path.qosclass_sl) & 0xf);
	log_from(&lookups, LOG_DEBUG, "%s looked up %s in %.1f ms: %s", user_name(user),
		 destination_text(query, destination), (double)waited_us / 1000, outcome);
}

static void record_failure(const struct query *query, struct user *user,
			   const struct answer *answer)
{
	char destination[KEY_TEXT_SIZE];

	totals.counters[answer->status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR]++;
	if (refusal_leaves_it_to_kernel(answer->refusal)) {
		totals.left_to_kernel++;
		return;
	}
	user->failures++;
	/* A client that only peeks at the cache has not looked anything up. */
	if (!query || !query->no_delay)
		event_add(EVENT_LOOKUP_FAILED, user->owner, "%s: %s",
			  destination_text(query, destination), answer_cause(answer));
}

void totals_record(const struct query *query, struct user *user, const struct answer *answer,
		   uint64_t waited_us)
{
	static const uint64_t bounds[] = SA_LATENCY_BOUNDS_US;
	size_t bucket = 0;

	while (bucket < ARRAY_SIZE(bounds) && waited_us > bounds[bucket])
		bucket++;
	totals.waits[bucket]++;
	totals.wait_sum_us += waited_us;
	totals.results[answer->status]++;
	totals.counters[ACM_CNTR_RESOLVE]++;
	user->requests++;
	if (answer->status)
		record_failure(query, user, answer);
	if (log_level >= LOG_DEBUG - LOG_NOTICE)
		log_lookup(query, user, answer, waited_us);
}
