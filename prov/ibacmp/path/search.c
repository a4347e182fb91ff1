/*
 * A search looks at the SA's word first, since the SA's answer renews the port's word too.
 *
 *   LOOKING         is the path cached, and does the SA's word on it stand?
 *   CONFIRMING      it does; the port's word is good, or a probe is awaited
 *   AWAITING_TABLE  it missed during a burst
 *   AWAITING_SA     a query is out: for a miss, a check, or a port that is silent or mute
 *   WITHOUT_SA      the SA could not answer, so a cached path needs only the port's word
 *   SHOWING_TABLE   for an administrator, before the query
 *   SHOWING_PROBE   for an administrator, after the query
 *
 * No state keeps a pointer into the cache, which may change whenever the search waits.
 */
#include "search.h"

#include <util/rate_limit.h>

enum {
	/* Checks: one a second on a host, and 1,000 a second on the subnet. */
	CHECK_INTERVAL_MS = 1000,
	CHECK_INTERVAL_MS_PER_PORT = 1,
	CHECK_BURST = 4,
	/* An SA that is away may be back, so now and then a query is sent and briefly waited for.
	 */
	TRIAL_INTERVAL_MS = 500,
	TRIAL_WAIT_MS = 100,
	ADMINISTRATOR_TRIAL_WAIT_MS = 1000,
};

static const struct outcome sa_is_silent = {.status = ACM_STATUS_ETIMEDOUT,
					    .cause = ACM_CAUSE_SA_SILENT};
static const struct outcome no_such_path = {.status = ACM_STATUS_ENODATA,
					    .cause = ACM_CAUSE_NO_PATH,
					    .mad_status = UMAD_SA_STATUS_NO_RECORDS << 8};

static struct rate_limit checks; /* of all this host's ports */

static struct path_question search_key(const struct path_search *search)
{
	return path_cache_key(&search->paths->cache, &search->question);
}

static struct path_entry *search_entry(const struct path_search *search)
{
	const struct path_question key = search_key(search);

	return path_cache_find(&search->paths->cache, &key);
}

static struct path_query *search_query(const struct path_search *search)
{
	const struct path_question key = search_key(search);

	return search->asker->wants_fresh ? NULL : path_query_find(&search->paths->queries, &key);
}

static bool sa_is_away(const struct path_search *search)
{
	return acm_sa_is_away(search->paths->cache.endpoint->port->acm);
}

/* A word that was asked for during the search is good for it, however long it took to come. */
static bool port_is_confirmed(const struct path_search *search, const struct path_entry *entry)
{
	return turn_ms() < path_entry_port_end_ms(&search->paths->cache, entry) ||
	       entry->far->confirmed_ms >= search->began_ms;
}

static enum path_state serve(struct path_search *search, struct path_entry *entry)
{
	struct paths *paths = search->paths;

	path_table_note_use(&paths->table, entry);
	entry->is_used = true;
	search->path = path_entry_record(entry);
	search->outcome =
		(struct outcome){.origin = entry->word.origin,
				 .good_until_ms = path_entry_good_until_ms(&paths->cache, entry)};
	return PATH_DONE;
}

/* Returns whether the probe is still out. One that was answered too long ago is sent again. */
static bool probe(struct path_search *search, const struct path_entry *entry)
{
	if (!search->has_probed || search->for_probe.outcome == ACM_PROBE_ANSWERED) {
		const struct ibv_path_record path = path_entry_record(entry);

		search->has_probed = true;
		far_port_probe(&search->paths->prober, entry->far, &path, &search->for_probe,
			       search->asker->task);
	}
	return waiter_is_waiting(&search->for_probe.waiter);
}

static enum path_state after_sa(struct path_search *search, struct outcome outcome)
{
	waiter_leave(&search->for_query.waiter);
	search->outcome = outcome;
	if (search->asker->wants_fresh)
		return PATH_SHOWING_PROBE;
	return outcome.status && outcome.cause != ACM_CAUSE_NO_PATH ? PATH_WITHOUT_SA : PATH_DONE;
}

static bool trial_is_allowed(struct paths *paths)
{
	if (paths->queries.table.count && turn_ms() < paths->next_trial_ms)
		return false;
	paths->next_trial_ms = turn_ms() + TRIAL_INTERVAL_MS;
	return true;
}

static enum path_state ask_sa(struct path_search *search)
{
	struct paths *paths = search->paths;
	const struct asker *asker = search->asker;
	const bool is_away = sa_is_away(search);
	struct path_query *query = is_away ? NULL : search_query(search);

	if (is_away && !asker->wants_fresh && !trial_is_allowed(paths))
		return after_sa(search, sa_is_silent);
	search->may_ask_again = query && !search->has_asked_again;
	if (!query)
		query = path_query_start(&paths->queries, &search->question, asker->user);
	if (!query)
		return after_sa(search, OUTCOME_LIMIT);
	path_query_wait(query, &search->for_query, asker->task);
	search->steps.asked_sa = true;
	search->patience_end_ms = turn_ms();
	if (is_away)
		search->patience_end_ms +=
			asker->wants_fresh ? ADMINISTRATOR_TRIAL_WAIT_MS : TRIAL_WAIT_MS;
	else if (asker->wants_fresh || !search_entry(search))
		search->patience_end_ms += settings.timeout_ms;
	return PATH_AWAITING_SA;
}

/* The SA is needed, and a table would do as well as a query. */
static enum path_state miss(struct path_search *search)
{
	struct path_table *table = &search->paths->table;

	if (search->has_waited_for_table || sa_is_away(search) || search_query(search) ||
	    !path_table_replaces_query(table, &search->question))
		return ask_sa(search);
	search->has_waited_for_table = true;
	search->steps.asked_sa = true;
	waiter_join(&search->for_table, &table->waiters, search->asker->task);
	return PATH_AWAITING_TABLE;
}

static bool check_is_due(const struct path_search *search, const struct path_entry *entry)
{
	const uint32_t subnet_ms =
		path_cache_subnet_size(&search->paths->cache) * CHECK_INTERVAL_MS_PER_PORT;
	const struct rate budget = {1, MAX(subnet_ms, CHECK_INTERVAL_MS), CHECK_BURST};

	return turn_ms() >= entry->word.asked_ms + CHECK_AFTER_MS &&
	       (search_query(search) || rate_limit_allows(&checks, budget, (uint64_t)turn_ms()));
}

static enum path_state look(struct path_search *search)
{
	struct paths *paths = search->paths;
	const struct path_question key = search_key(search);
	const struct path_entry *entry = path_cache_find(&paths->cache, &key);

	search->was_uncached |= !entry;
	if (search->asker->wants_fresh)
		return ask_sa(search);
	if (!entry && path_is_absent(&paths->queries, &key))
		return after_sa(search, no_such_path);
	if (!entry || turn_ms() >= path_entry_recheck_ms(&paths->cache, entry))
		return miss(search);
	if (!check_is_due(search, entry))
		return PATH_CONFIRMING;
	if (!search->asker->no_delay)
		return ask_sa(search);
	if (!sa_is_away(search) && !search_query(search))
		path_query_start(&paths->queries, &search->question, search->asker->user);
	return PATH_CONFIRMING;
}

/* A mute or silent port is probed all the same, in case it has found its voice. */
static enum path_state confirm(struct path_search *search)
{
	const struct prober *prober = &search->paths->prober;
	struct path_entry *entry = search_entry(search);
	bool is_probing;

	if (!entry || turn_ms() >= path_entry_recheck_ms(&search->paths->cache, entry))
		return PATH_LOOKING;
	if (port_is_confirmed(search, entry))
		return serve(search, entry);
	is_probing = probe(search, entry);
	if (far_port_is_mute(prober, entry->far))
		return miss(search);
	return is_probing && far_port_may_answer(prober, entry->far) ? PATH_CONFIRMING
								     : ask_sa(search);
}

static enum path_state await_table(struct path_search *search)
{
	if (waiter_is_waiting(&search->for_table) && !sa_is_away(search))
		return PATH_AWAITING_TABLE;
	waiter_leave(&search->for_table);
	return PATH_LOOKING;
}

static enum path_state take_query(struct path_search *search)
{
	const struct query_waiter *query = &search->for_query;

	if (!query->has_outcome)
		return PATH_LOOKING;
	if (query->outcome.cause == ACM_CAUSE_SA_SILENT && search->may_ask_again) {
		search->has_asked_again = true;
		return PATH_LOOKING;
	}
	search->path = query->path;
	return after_sa(search, query->outcome);
}

static enum path_state await_sa(struct path_search *search)
{
	if (!waiter_is_waiting(&search->for_query.waiter))
		return take_query(search);
	/* It asked only because the port was slow. */
	if (search->for_probe.outcome == ACM_PROBE_ANSWERED) {
		struct path_entry *entry = search_entry(search);

		if (entry && turn_ms() < path_entry_good_until_ms(&search->paths->cache, entry))
			return serve(search, entry);
	}
	if (!sa_is_away(search))
		return PATH_AWAITING_SA;
	if (turn_ms() >= search->patience_end_ms)
		return after_sa(search, sa_is_silent);
	task_wake_at(search->asker->task, search->patience_end_ms);
	return PATH_AWAITING_SA;
}

/* The outcome is the SA's failure, unless the cache does better. */
static enum path_state go_without_sa(struct path_search *search)
{
	struct path_entry *entry = search_entry(search);

	if (!entry)
		return PATH_DONE;
	if (port_is_confirmed(search, entry) ||
	    (sa_is_away(search) && far_port_is_mute(&search->paths->prober, entry->far)))
		return serve(search, entry);
	return probe(search, entry) ? PATH_WITHOUT_SA : PATH_DONE;
}

static enum path_state show_table(struct path_search *search)
{
	struct path_table *table = &search->paths->table;

	if (!search->has_waited_for_table)
		path_table_fetch(table, &search->question);
	search->has_waited_for_table = true;
	if (table->state != TABLE_NONE && !sa_is_away(search)) {
		waiter_join(&search->for_table, &table->waiters, search->asker->task);
		return PATH_SHOWING_TABLE;
	}
	waiter_leave(&search->for_table);
	search->steps.table_paths = table->rows;
	return PATH_LOOKING;
}

static enum path_state show_probe(struct path_search *search)
{
	const struct path_entry *entry = search_entry(search);

	if (entry && !search->has_probed)
		probe(search, entry);
	return waiter_is_waiting(&search->for_probe.waiter) ? PATH_SHOWING_PROBE : PATH_DONE;
}

static enum path_state search_step(struct path_search *search)
{
	switch (search->state) {
	case PATH_LOOKING:
		return look(search);
	case PATH_CONFIRMING:
		return confirm(search);
	case PATH_AWAITING_TABLE:
		return await_table(search);
	case PATH_AWAITING_SA:
		return await_sa(search);
	case PATH_WITHOUT_SA:
		return go_without_sa(search);
	case PATH_SHOWING_TABLE:
		return show_table(search);
	case PATH_SHOWING_PROBE:
		return show_probe(search);
	case PATH_DONE:
		break;
	}
	return PATH_DONE;
}

void path_search_run(struct path_search *search)
{
	const struct probe_waiter *probed = &search->for_probe;
	enum path_state before;

	do {
		before = search->state;
		search->state = search_step(search);
	} while (search->state != before);
	search->steps.probe = (uint8_t)probed->outcome;
	search->steps.probe_us = probed->round_trip_us;
}

void path_search_start(struct path_search *search, struct paths *paths, const struct asker *asker,
		       const struct path_question *question)
{
	*search = (struct path_search){
		.paths = paths,
		.asker = asker,
		.question = *question,
		.state = asker->wants_table ? PATH_SHOWING_TABLE : PATH_LOOKING,
		.began_ms = turn_ms(),
		.for_query.question = &search->question,
	};
	if (!settings_route_by(question->record.service_id))
		search->question.record.service_id = 0;
	path_table_note_look_up(&paths->table);
	sa_capabilities_hurry(paths->queries.capabilities);
}

void path_search_stop(struct path_search *search)
{
	waiter_leave(&search->for_table);
	waiter_leave(&search->for_query.waiter);
	waiter_leave(&search->for_probe.waiter);
}

void paths_reset_budget(void)
{
	checks = (struct rate_limit){0};
}

void paths_note_sa_away(struct paths *paths)
{
	path_queries_wake_waiters(&paths->queries);
	waiters_wake(&paths->table.waiters);
}

size_t paths_forget(struct paths *paths, unsigned int origins)
{
	path_queries_forget(&paths->queries);
	path_cache_end_sa_words(&paths->cache);
	return path_cache_remove_origins(&paths->cache, origins);
}

void paths_init(struct paths *paths, struct peer_qp *qp, struct sa_capabilities *capabilities)
{
	prober_init(&paths->prober, qp);
	paths->cache = (struct path_cache){
		.endpoint = qp->endpoint, .capabilities = capabilities, .prober = &paths->prober};
	paths->queries =
		(struct path_queries){.cache = &paths->cache, .capabilities = capabilities};
	path_table_init(&paths->table, &paths->cache);
}

void paths_destroy(struct paths *paths)
{
	path_table_destroy(&paths->table);
	path_queries_destroy(&paths->queries);
	path_cache_destroy(&paths->cache);
	prober_destroy(&paths->prober);
}
