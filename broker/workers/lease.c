/*
 * Most of a question is zero, so a lease keeps only its other words. Each lease is in two tables:
 * one to answer from, and one to revoke by.
 */
#include "broker/workers/lease.h"

#include "broker/base/broker.h"

enum {
	QUESTION_WORDS = sizeof(struct question) / sizeof(uint64_t),
	SWEEP_INTERVAL_MS = 1000,
	COARSE_CLOCK_LAG_MS = 200,
};

struct lease_key {
	uint32_t present; /* a bit for each word that is not zero */
	size_t count;
	uint64_t words[QUESTION_WORDS + 1];
};

/* What a search reads is together at the end, since cache misses are most of a hit's cost. */
struct lease {
	struct ibv_path_record path;
	struct table_link by_destination, by_question;
	struct binding *endpoint;
	uint64_t end_ms;
	uint32_t present : 31;
	uint32_t any_service : 1;
	uint64_t words[];
};

_Static_assert(sizeof(struct question) % sizeof(uint64_t) == 0 && QUESTION_WORDS < 31,
	       "a question and its source must fit a lease's mask");

static struct table by_question, by_destination;

static void key_make(struct lease_key *key, uint64_t address, const struct question *question,
		     __be64 service_id)
{
	const size_t service_word = offsetof(struct question, path.service_id) / sizeof(uint64_t);
	uint64_t words[QUESTION_WORDS + 1];
	uint32_t present = 0;
	size_t count = 0;

	memcpy(words, question, sizeof(*question));
	words[service_word] = service_id;
	/* Ids are never reused, so a closed address takes its leases out of reach. */
	words[QUESTION_WORDS] = address;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (words[i]) {
			present |= 1U << i;
			key->words[count++] = words[i];
		}
	key->present = present;
	key->count = count;
}

static uint64_t words_hash(const struct binding *endpoint, const void *words, size_t count)
{
	return hash_bytes(words, count * sizeof(uint64_t)) + endpoint->id;
}

static uint64_t question_hash(const struct table_link *link)
{
	const struct lease *lease = CONTAINER_OF(link, struct lease, by_question);

	return words_hash(lease->endpoint, lease->words,
			  (size_t)__builtin_popcount(lease->present));
}

static uint64_t gid_hash(const struct binding *endpoint, const union ibv_gid *gid)
{
	return words_hash(endpoint, gid, sizeof(*gid) / sizeof(uint64_t));
}

static uint64_t destination_hash(const struct table_link *link)
{
	const struct lease *lease = CONTAINER_OF(link, struct lease, by_destination);

	return gid_hash(lease->endpoint, &lease->path.dgid);
}

static void lease_end(struct lease *lease)
{
	table_remove(&by_question, &lease->by_question, question_hash);
	table_remove(&by_destination, &lease->by_destination, destination_hash);
	lease->endpoint->lease_count--;
	free(lease);
}

/* For two or three words, a call to memcmp() costs more than the comparison. */
static bool has_key(const struct lease *lease, const struct lease_key *key)
{
	uint64_t difference = 0;

	if (lease->present != key->present)
		return false;
	for (size_t i = 0; i < key->count; i++)
		difference |= lease->words[i] ^ key->words[i];
	return !difference;
}

static struct lease *find_key(const struct binding *endpoint, const struct lease_key *key)
{
	TABLE_FOREACH_MATCH(link, &by_question, words_hash(endpoint, key->words, key->count)) {
		struct lease *lease = CONTAINER_OF(link, struct lease, by_question);

		__builtin_prefetch(&lease->path);
		if (lease->endpoint == endpoint && has_key(lease, key))
			return lease;
	}
	return NULL;
}

/*
 * Not by the turn's time: on a busy host a request can arrive long after its turn began. The cheap
 * clock runs late, so it is believed only while the end is well off.
 */
static bool is_live(const struct lease *lease)
{
	return lease->end_ms > now_ms_roughly() + COARSE_CLOCK_LAG_MS || lease->end_ms > now_ms();
}

static const struct lease *find_live(const struct binding *endpoint, uint64_t address,
				     const struct question *question, __be64 service_id)
{
	struct lease_key key;
	const struct lease *lease;

	key_make(&key, address, question, service_id);
	lease = find_key(endpoint, &key);
	return lease && is_live(lease) ? lease : NULL;
}

const struct ibv_path_record *lease_find(const struct binding *endpoint, uint64_t address,
					 const struct question *question)
{
	const struct lease *lease = find_live(endpoint, address, question, 0);

	if (question->path.service_id && !(lease && lease->any_service))
		lease = find_live(endpoint, address, question, question->path.service_id);
	return lease ? &lease->path : NULL;
}

static bool leads_to(const struct lease *lease, const struct binding *endpoint,
		     const union ibv_gid *dgid)
{
	return lease->endpoint == endpoint &&
	       (!dgid || !memcmp(&lease->path.dgid, dgid, sizeof(*dgid)));
}

/* Ends the matching leases of one bucket, except for the first `spared`. */
static void end_in_bucket(uint64_t bucket, const struct binding *endpoint,
			  const union ibv_gid *dgid, size_t spared)
{
	for (struct table_link *link = *table_bucket(&by_destination, bucket), *next; link;
	     link = next) {
		struct lease *lease = CONTAINER_OF(link, struct lease, by_destination);

		next = link->next;
		if (!leads_to(lease, endpoint, dgid))
			continue;
		if (spared)
			spared--;
		else
			lease_end(lease);
	}
}

void leases_revoke(struct binding *endpoint, const union ibv_gid *dgid)
{
	if (dgid)
		end_in_bucket(gid_hash(endpoint, dgid), endpoint, dgid, 0);
	for (size_t bucket = 0; !dgid && endpoint->lease_count; bucket++)
		end_in_bucket(bucket, endpoint, NULL, 0);
}

size_t lease_count(void)
{
	return by_question.count;
}

static void sweep(struct timer *timer)
{
	const uint64_t now = now_ms();
	uint64_t first_end = UINT64_MAX;

	for (size_t bucket = 0; bucket <= by_question.mask; bucket++)
		for (struct table_link *link = *table_bucket(&by_question, bucket); link;) {
			struct lease *lease = CONTAINER_OF(link, struct lease, by_question);

			link = link->next;
			if (lease->end_ms <= now)
				lease_end(lease);
			else
				first_end = MIN(first_end, lease->end_ms);
		}
	if (by_question.count)
		timer_start(&loop, timer, MAX(first_end - now, SWEEP_INTERVAL_MS));
}

static void sweep_soon(uint64_t now)
{
	static struct timer timer = {.expired = sweep};

	if (!timer_is_running(&timer) || timer.due_ms > now + SWEEP_INTERVAL_MS)
		timer_start(&loop, &timer, SWEEP_INTERVAL_MS);
}

/* Any lease will do, as the provider still has the answer. */
static void evict_one(void)
{
	static size_t hand;

	while (!*table_bucket(&by_question, ++hand))
		;
	lease_end(CONTAINER_OF(*table_bucket(&by_question, hand), struct lease, by_question));
}

void lease_grant(struct binding *endpoint, uint64_t address, const struct question *question,
		 const struct ipc_answer *answer)
{
	const union ibv_gid *dgid = &answer->path.dgid;
	const uint64_t now = now_ms();
	struct lease_key key;
	struct lease *lease;

	if (answer->lease_end_ms <= now)
		return;
	sweep_soon(now);
	key_make(&key, address, question, answer->any_service ? 0 : question->path.service_id);
	lease = find_key(endpoint, &key);
	if (lease)
		lease_end(lease);
	end_in_bucket(gid_hash(endpoint, dgid), endpoint, dgid, MAX_LEASES_PER_DESTINATION - 1);
	if (by_question.count == MAX_LEASES)
		evict_one();
	lease = malloc(sizeof(*lease) + key.count * sizeof(uint64_t));
	if (!lease)
		return;
	*lease = (struct lease){.endpoint = endpoint,
				.end_ms = answer->lease_end_ms,
				.present = key.present & INT32_MAX,
				.any_service = answer->any_service != 0,
				.path = answer->path};
	memcpy(lease->words, key.words, key.count * sizeof(uint64_t));
	endpoint->lease_count++;
	table_add(&by_question, &lease->by_question, question_hash);
	table_add(&by_destination, &lease->by_destination, destination_hash);
}
