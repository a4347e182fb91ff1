/*
 * A table of N paths costs the SA about N/3 packets, and a query one. Three rules keep tables to
 * where they pay:
 *
 * - It takes a burst of N/9 misses in one class. Misses are forgotten while the class has no query
 *   out, so a trickle never adds up to a burst, and a job at a slow SA does.
 * - N/100 are enough if the last table saved more queries than it cost packets.
 * - As many look-ups as it cost packets must follow a table before there is another. So in the long
 *   run, no workload costs more than twice what it would with no daemon.
 *
 * Misses wait for a table while it is AWAITED. Once it is OVERDUE they are sent singly, since an SM
 * can be set to drop such requests, but the table is still taken if it comes.
 */
#include "table.h"

#include "../settings.h"

enum {
	ROWS_PER_PACKET = 3,
	ROWS_PER_MISS = 9,
	LEAST_BURST = 20,
	ROWS_PER_MISS_AFTER_GOOD_USE = 100,
	LEAST_BURST_AFTER_GOOD_USE = 8,
	/* A burst is counted in the milliseconds that it takes to forget. Short gaps are free. */
	MISS_MS = 25,
	FREE_GAP_MS = 15,
	WAIT_MS = 500,
	PAUSE_AFTER_DROP_MS = 10 * 60 * 1000,
	PRELOAD_TRIES = 3,
};

void path_table_fetch(struct path_table *table, const struct path_question *question)
{
	struct path_cache *cache = table->cache;
	const struct path_question key = path_cache_key(cache, question);
	struct umad_sa_packet packet;

	if (table->state != TABLE_NONE)
		return;
	table->rows = 0;
	table->question = *question;
	table->question.record.dgid = (union ibv_gid){0};
	table->question.record.dlid = 0;
	sa_build_table_query(&packet, &table->question);
	if (!sa_exchange_start(&table->exchange, cache->endpoint->acm, &packet, USER_PROVIDER,
			       &table->task))
		return;
	table->state = TABLE_AWAITED;
	table->class = path_class_hold(cache, &key);
	table->word = (struct sa_word){turn_ms(), cache->epoch, ACM_ORIGIN_SA_TABLE};
	task_wake_at(&table->task, turn_ms() + WAIT_MS);
}

static void table_end(struct path_table *table)
{
	if (table->state == TABLE_NONE)
		return;
	table->state = TABLE_NONE;
	table->class->burst = 0;
	path_class_release(table->cache, table->class);
	sa_exchange_end(&table->exchange);
	waiters_release(&table->waiters);
}

static void table_store(struct path_table *table, struct sa_table *rows)
{
	struct path_question key = path_cache_key(table->cache, &table->question);
	struct ibv_path_record path;

	while (sa_table_next(rows, &table->question.record, &path)) {
		key.record.dgid = path.dgid;
		path_cache_store(table->cache, &key, &path, table->word);
		table->rows++;
	}
	table->preload_tries_left = 0;
	acm_write(1, "%s: the SA gave a table of %u paths\n", table->cache->endpoint->name,
		  table->rows);
}

static void table_fail(struct path_table *table, const struct acm_sa_mad *reply)
{
	if (reply->umad.status == ETIMEDOUT)
		table->paused_until_ms = turn_ms() + PAUSE_AFTER_DROP_MS;
	if (table->preload_tries_left)
		table->preload_tries_left--;
	acm_write(table->has_warned,
		  "%s: the SA gave no table of paths; asking for them one at a time\n",
		  table->cache->endpoint->name);
	table->has_warned = true;
}

static void table_take_reply(struct path_table *table, const struct acm_sa_mad *reply)
{
	struct path_cache *cache = table->cache;
	struct sa_table rows;
	const bool has_come = !sa_parse_table(reply, &rows);

	if (has_come)
		table_store(table, &rows);
	/* An SA that is away has not shown that it will give no table. */
	if (has_come ||
	    (reply->umad.status != ECANCELED && !acm_sa_is_away(cache->endpoint->port->acm))) {
		/* The SA has looked at every port, however few rows came of it. */
		const uint32_t packets =
			MAX(table->rows, path_cache_subnet_size(cache)) / ROWS_PER_PACKET + 1;

		table->record = (struct table_record){.packets = packets, .debt = packets};
		if (!has_come)
			table_fail(table, reply);
	}
	table_end(table);
	if (table->preload_tries_left)
		table->preload_ms = turn_ms() + back_off_ms(PRELOAD_TRIES);
}

/* While queries of its class are still out, more of them would only queue behind those. */
static void table_watch(struct path_table *table)
{
	const struct path_class *class = table->class;
	const int64_t since_ms =
		class->queries ? turn_ms() : MAX(class->idle_since_ms, table->word.asked_ms);

	if (turn_ms() < since_ms + WAIT_MS) {
		task_wake_at(&table->task, since_ms + WAIT_MS);
		return;
	}
	table->state = TABLE_OVERDUE;
	waiters_release(&table->waiters);
}

static void table_preload(struct path_table *table)
{
	const struct path_question plain = {
		.record = endpoint_plain_question(table->cache->endpoint)};

	if (turn_ms() >= table->preload_ms)
		path_table_fetch(table, &plain);
	else
		task_wake_at(&table->task, table->preload_ms);
}

static void table_run(struct task *task)
{
	struct path_table *table = CONTAINER_OF(task, struct path_table, task);
	const struct acm_sa_mad *reply = sa_exchange_reply(&table->exchange);

	if (reply)
		table_take_reply(table, reply);
	switch (table->state) {
	case TABLE_NONE:
		if (table->preload_tries_left)
			table_preload(table);
		break;
	case TABLE_AWAITED:
		table_watch(table);
		break;
	case TABLE_OVERDUE:
		break;
	}
}

static int64_t burst_needed(const struct path_table *table)
{
	const uint32_t size = path_cache_subnet_size(table->cache);

	if (table->record.packets && table->record.rows_used >= table->record.packets)
		return MAX(size / ROWS_PER_MISS_AFTER_GOOD_USE, LEAST_BURST_AFTER_GOOD_USE);
	return MAX(size / ROWS_PER_MISS, LEAST_BURST);
}

static bool table_pays(const struct path_table *table, const struct path_class *class)
{
	return settings.uses_tables && !table->record.debt && turn_ms() >= table->paused_until_ms &&
	       class->burst >= burst_needed(table) * MISS_MS;
}

bool path_table_replaces_query(struct path_table *table, const struct path_question *question)
{
	const struct path_question key = path_cache_key(table->cache, question);
	struct path_class *class = path_class_hold(table->cache, &key);
	bool is_awaited;

	if (!class->queries)
		class->burst -=
			MIN(MAX(turn_ms() - class->idle_since_ms - FREE_GAP_MS, 0), class->burst);
	if (table_pays(table, class) ||
	    (table->preload_tries_left == PRELOAD_TRIES && path_key_is_plain(table->cache, &key)))
		path_table_fetch(table, question);
	class->burst += MISS_MS;
	is_awaited = table->state == TABLE_AWAITED && table->class == class;
	path_class_release(table->cache, class);
	return is_awaited;
}

void path_table_note_look_up(struct path_table *table)
{
	if (table->record.debt)
		table->record.debt--;
}

void path_table_note_use(struct path_table *table, const struct path_entry *entry)
{
	if (entry->word.origin == ACM_ORIGIN_SA_TABLE && !entry->is_used)
		table->record.rows_used++;
}

void path_table_restart(struct path_table *table, int64_t delay_ms)
{
	table_end(table);
	table->paused_until_ms = LONG_AGO;
	if (settings.route_preload != ROUTE_PRELOAD_SA)
		return;
	table->preload_tries_left = PRELOAD_TRIES;
	table->preload_ms = turn_ms() + delay_ms;
	task_wake(&table->task);
}

void path_table_init(struct path_table *table, struct path_cache *cache)
{
	*table = (struct path_table){.cache = cache, .task.run = table_run};
}

void path_table_destroy(struct path_table *table)
{
	table_end(table);
	task_stop(&table->task);
}
