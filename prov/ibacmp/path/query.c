/*
 * If the SA gives a cached path other attributes, its policy or routing has changed, and so its
 * word ends for the whole endpoint. But some routing engines pick an SL at random each time. So a
 * new SL counts only once the SA has repeated it:
 *
 *   ASKING     the first answer is awaited
 *   REPEATING  that answer had a new SL, and the same question is out again
 */
#include "query.h"

#define QUERY(item) CONTAINER_OF(item, struct path_query, link)

enum {
	REPEATS = 3
};

enum query_state {
	QUERY_ASKING,
	QUERY_REPEATING,
};

struct path_query {
	struct table_link link;
	struct task task;
	enum query_state state;
	struct path_queries *queries;
	struct path_class *class;
	struct path_question question, key;
	struct sa_exchange exchange;
	struct waiters waiters;
	struct sa_word word;
	uint32_t user;
	unsigned int repeats;
	/* The first answer. */
	struct outcome outcome;
	struct ibv_path_record path;
};

static uint64_t key_hash(const struct path_question *key)
{
	return hash_bytes(key, sizeof(*key));
}

static uint64_t query_hash(const struct table_link *link)
{
	return key_hash(&QUERY(link)->key);
}

bool path_is_absent(const struct path_queries *queries, const struct path_question *key)
{
	return absences_have(&queries->absences, key_hash(key));
}

struct path_query *path_query_find(struct path_queries *queries, const struct path_question *key)
{
	TABLE_FOREACH_MATCH(link, &queries->table, key_hash(key)) {
		struct path_query *query = QUERY(link);

		if (!memcmp(&query->key, key, sizeof(*key)) && query->state == QUERY_ASKING &&
		    query->word.epoch == queries->cache->epoch &&
		    turn_ms() < query->word.asked_ms + CONFIRMED_FOR_MS)
			return query;
	}
	return NULL;
}

static bool query_send(struct path_query *query)
{
	struct endpoint *endpoint = query->queries->cache->endpoint;
	struct umad_sa_packet packet;

	sa_build_path_query(&packet, &query->question);
	if (!sa_exchange_start(&query->exchange, endpoint->acm, &packet, query->user, &query->task))
		return false;
	endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
	return true;
}

static void query_free(struct path_query *query)
{
	struct path_queries *queries = query->queries;

	waiters_release(&query->waiters);
	sa_exchange_end(&query->exchange);
	task_stop(&query->task);
	query->class->queries--;
	query->class->idle_since_ms = turn_ms();
	path_class_release(queries->cache, query->class);
	table_remove(&queries->table, &query->link, query_hash);
	free(query);
}

/* After a flush or a new SM, the answer may be out of date, or fit only the one who first asked. */
static void query_finish(struct path_query *query)
{
	const struct path_cache *cache = query->queries->cache;
	const struct path_question key = path_cache_key(cache, &query->question);
	struct waiter *each;

	LIST_FOREACH(each, &query->waiters, link) {
		struct query_waiter *waiter = CONTAINER_OF(each, struct query_waiter, waiter);
		const struct path_question wanted = path_cache_key(cache, waiter->question);

		waiter->has_outcome =
			query->word.epoch == cache->epoch && !memcmp(&key, &wanted, sizeof(key));
		waiter->outcome = query->outcome;
		waiter->path = query->path;
	}
	query_free(query);
}

static void report_stale(const struct path_cache *cache, const union ibv_gid *gid, __be16 lid,
			 const char *change)
{
	char name[INET6_ADDRSTRLEN], text[INET6_ADDRSTRLEN + 96];

	snprintf(text, sizeof(text), "the cached path to %s, LID %d, %s",
		 inet_ntop(AF_INET6, gid, name, sizeof(name)), be16toh(lid), change);
	acm_report_event(cache->endpoint->acm, ACM_EVENT_STALE_PATH, text);
}

static bool differ_beyond_sl(const struct path_entry *entry, const struct ibv_path_record *path)
{
	return entry->mtu != path->mtu || entry->rate != path->rate ||
	       entry->tclass != path->tclass;
}

static void compare_service_ids(struct path_queries *queries, const struct path_entry *entry,
				const struct ibv_path_record *path)
{
	const struct path_entry *sibling = path_cache_find_sibling(queries->cache, entry);

	if (!sibling)
		return;
	if (differ_beyond_sl(sibling, path) || sibling->qosclass_sl != path->qosclass_sl)
		queries->service_ids_differ = true;
	else if (entry->class->holders == entry->class->queries + 1) /* the id's first path */
		queries->alike_service_ids++;
}

static void query_store(struct path_query *query)
{
	struct path_cache *cache = query->queries->cache;
	const struct path_question key = path_cache_key(cache, &query->question);
	const bool is_new = !path_cache_find(cache, &key);
	const struct path_entry *entry = path_cache_store(cache, &key, &query->path, query->word);

	if (entry)
		query->outcome.good_until_ms = path_entry_good_until_ms(cache, entry);
	if (entry && is_new)
		compare_service_ids(query->queries, entry, &query->path);
}

static void query_finish_with_change(struct path_query *query)
{
	struct path_queries *queries = query->queries;

	report_stale(queries->cache, &query->path.dgid, query->path.dlid,
		     "had an old SL, MTU, rate or traffic class");
	path_cache_remove_origins(queries->cache, 1U << ACM_ORIGIN_FILE);
	path_cache_end_sa_words(queries->cache);
	/* Another SM may have taken over without telling the ports. */
	sa_capabilities_read(queries->capabilities, 0);
	query->word.epoch = queries->cache->epoch;
	query_store(query);
	query_finish(query);
}

static void take_other_port(struct path_cache *cache, const struct path_entry *entry)
{
	report_stale(cache, &entry->far->gid, entry->far->lid, "no longer led to that port");
	if (entry->word.origin != ACM_ORIGIN_FILE)
		return;
	acm_write(0,
		  "%s: the SA contradicts route_data_file, so its paths are no longer used; make a "
		  "new one\n",
		  cache->endpoint->name);
	path_cache_remove_origins(cache, 1U << ACM_ORIGIN_FILE);
}

/* `cached` is the older path for the same question, if there is one. */
static void take_path(struct path_query *query, const struct path_entry *cached)
{
	struct path_queries *queries = query->queries;
	const struct ibv_path_record *path = &query->path;
	bool has_new_sl = false;

	if (cached &&
	    (cached->far->lid != path->dlid || !gid_equal(&cached->far->gid, &path->dgid))) {
		take_other_port(queries->cache, cached);
	} else if (cached && cached->word.origin != ACM_ORIGIN_FILE &&
		   cached->word.epoch == query->word.epoch) {
		if (differ_beyond_sl(cached, path)) {
			query_finish_with_change(query);
			return;
		}
		has_new_sl = cached->qosclass_sl != path->qosclass_sl && !queries->sl_varies;
	}
	query_store(query);
	query->state = QUERY_REPEATING;
	if (!has_new_sl || !query_send(query))
		query_finish(query);
}

/* The SA may refuse one class only, so other paths to the port just lose its word. */
static void take_absence(struct path_query *query, const struct path_question *key,
			 struct path_entry *cached)
{
	struct path_queries *queries = query->queries;

	absences_add(&queries->absences, key_hash(key));
	if (cached) {
		report_stale(queries->cache, &cached->far->gid, cached->far->lid,
			     "no longer exists");
		cached->far->confirmed_ms = LONG_AGO;
		path_cache_remove(queries->cache, cached);
	}
	query_finish(query);
}

static void take_first_answer(struct path_query *query, const struct acm_sa_mad *reply)
{
	struct path_cache *cache = query->queries->cache;
	const struct path_question key = path_cache_key(cache, &query->question);
	struct path_entry *cached = path_cache_find(cache, &key);
	const bool is_outdated = query->word.epoch != cache->epoch ||
				 (cached && cached->word.asked_ms > query->word.asked_ms);

	query->outcome = sa_parse_path(reply, &query->question.record, &query->path);
	if (!is_outdated && !query->outcome.status)
		take_path(query, cached);
	else if (!is_outdated && query->outcome.cause == ACM_CAUSE_NO_PATH)
		take_absence(query, &key, cached);
	else
		query_finish(query);
}

static void take_repeated_answer(struct path_query *query, const struct acm_sa_mad *reply)
{
	struct ibv_path_record path;
	const bool counts = !sa_parse_path(reply, &query->question.record, &path).status &&
			    query->word.epoch == query->queries->cache->epoch;
	const bool agrees = counts && path.qosclass_sl == query->path.qosclass_sl;

	query->queries->sl_varies |= counts && !agrees;
	if (agrees && ++query->repeats == REPEATS)
		query_finish_with_change(query);
	else if (!agrees || !query_send(query))
		query_finish(query);
}

/* Only a reply wakes it. */
static void query_run(struct task *task)
{
	struct path_query *query = CONTAINER_OF(task, struct path_query, task);
	const struct acm_sa_mad *reply = sa_exchange_reply(&query->exchange);

	switch (query->state) {
	case QUERY_ASKING:
		take_first_answer(query, reply);
		break;
	case QUERY_REPEATING:
		take_repeated_answer(query, reply);
		break;
	}
}

struct path_query *path_query_start(struct path_queries *queries,
				    const struct path_question *question, uint32_t user)
{
	struct path_query *query;

	if (queries->table.count >= MAX_QUERIES)
		return NULL;
	query = must(malloc(sizeof(*query)));
	*query = (struct path_query){
		.task.run = query_run,
		.queries = queries,
		.question = *question,
		.key = path_cache_key(queries->cache, question),
		.word = {turn_ms(), queries->cache->epoch, ACM_ORIGIN_SA},
		.user = user,
	};
	if (!query_send(query)) {
		free(query);
		return NULL;
	}
	query->class = path_class_hold(queries->cache, &query->key);
	query->class->queries++;
	table_add(&queries->table, &query->link, query_hash);
	return query;
}

void path_query_wait(struct path_query *query, struct query_waiter *waiter, struct task *task)
{
	waiter->has_outcome = false;
	waiter_join(&waiter->waiter, &query->waiters, task);
}

void path_queries_wake_waiters(struct path_queries *queries)
{
	TABLE_FOREACH_SAFE(link, &queries->table)
		waiters_wake(&QUERY(link)->waiters);
}

void path_queries_forget(struct path_queries *queries)
{
	absences_clear(&queries->absences);
	queries->sl_varies = queries->service_ids_differ = false;
	queries->alike_service_ids = 0;
}

void path_queries_destroy(struct path_queries *queries)
{
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each leaves the table as it is freed
	TABLE_FOREACH_SAFE(link, &queries->table)
		query_free(QUERY(link));
	table_clear(&queries->table, NULL);
	absences_clear(&queries->absences);
}
