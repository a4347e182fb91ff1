/*
 * Single queries are sent until they have cost about what a table would, so the total is never
 * much above that of the better choice. docs/performance.md has the measurements.
 */
#include "path_table.h"

#include "endpoint.h"
#include "sa_messages.h"
#include "trust.h"

enum {
	/*
	 * One query costs OpenSM as much as this many rows of a table, when it is busy and when it
	 * is idle. Each endpoint picks a point between, which spreads the tables of a large job.
	 */
	ROWS_PER_QUERY_LEAST = 8,
	ROWS_PER_QUERY_MOST = 16,
	/*
	 * A job with this few peers fetches no table, except on subnets where that many queries
	 * cost several tables. Below those there is too little to save.
	 */
	SMALL_JOB_PEERS = 20,
	CHEAP_TABLES_ABOVE = 32,
	CHEAP_TABLES_UP_TO = 128,
	/* On a larger subnet, tables for all hosts at once would overflow the SA's queue. */
	MAX_SIZE_WITHOUT_SPREAD = 2048,
	WAIT_MS = 500, /* then misses are sent singly, and the table is still taken when it comes */
	PRELOAD_TRIES = 3,
};

struct table_reader {
	struct endpoint *endpoint;
	size_t rows;
};

static uint8_t *used_table_byte(const struct endpoint *endpoint, uint8_t *bit)
{
	const unsigned int partition = endpoint->acm->pkey & (PKEY_FULL_MEMBER - 1U);

	*bit = (uint8_t)(1U << partition % 8);
	return &endpoint->port->history.used_table[partition / 8];
}

static bool has_used_table(const struct endpoint *endpoint)
{
	uint8_t bit;
	const uint8_t *byte = used_table_byte(endpoint, &bit);

	return *byte & bit;
}

static void set_used_table(const struct endpoint *endpoint, bool is_used)
{
	uint8_t bit, *byte = used_table_byte(endpoint, &bit);

	*byte = (uint8_t)(is_used ? *byte | bit : *byte & ~bit);
}

static void demand_forget(struct path_table *table)
{
	table->demand = 0;
	table->counted_ms = acm_now_ms();
}

static void stop_waiting(void *context)
{
	struct path_table *table = context;

	table->is_awaited = false;
	acm_timer_stop(table->wait_timer);
	waiters_resume(&table->waiters, WAIT_TO_THE_END, OUTCOME_TRY_AGAIN);
}

static const struct acm_endpoint *table_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct endpoint *endpoint = task->owner;
	struct path_table *table = &endpoint->table;

	notices_hurry(endpoint->port);
	sa_state_hurry(endpoint->port);
	table->serial = endpoint->port->path_changes.serial;
	table->asked = stamp_now();
	table->is_due = false;
	acm_timer_start(table->wait_timer, WAIT_MS);
	sa_build_table_query(packet, &endpoint->paths.plain);
	return endpoint->acm;
}

static void row_store(void *context, const struct ibv_path_record *path)
{
	struct table_reader *reader = context;
	struct endpoint *endpoint = reader->endpoint;
	struct ibv_path_record question = endpoint->paths.plain;
	struct path_entry *entry = NULL;

	reader->rows++;
	question.dgid = path->dgid;
	subnet_size_note_lid(endpoint->port, be16toh(path->dlid));
	if (!changed_since(&endpoint->port->path_changes, &path->dgid, endpoint->table.serial))
		entry = path_cache_store(&endpoint->paths, &question, path, ACM_ORIGIN_SA_TABLE);
	if (entry)
		entry->is_used = false;
}

/* Returns whether it looks whole. One that lacks most of what is cached has been cut short. */
static bool table_store(struct endpoint *endpoint, const struct acm_sa_mad *reply)
{
	struct path_cache *paths = &endpoint->paths;
	const size_t cached = paths->by_gid.count - paths->special_count;
	struct table_reader reader = {endpoint, 0};
	size_t length = 0;
	const void *records = acm_sa_mad_records(reply, &length);

	if (sa_parse_table(reply, records, length, &paths->plain, row_store, &reader) ||
	    reader.rows < cached / 2)
		return false;
	path_cache_suspect_older(paths, endpoint->table.asked, true);
	acm_write(1, "%s: the SA gave a table of %zu paths\n", endpoint->name, reader.rows);
	return true;
}

static bool table_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct endpoint *endpoint = task->owner;
	struct path_table *table = &endpoint->table;
	const bool is_preload = settings.route_preload == ROUTE_PRELOAD_SA;
	/* An SA that is away has not shown that it will give no table. */
	const bool sa_is_away = endpoint->port->sa.activity.is_silent ||
				sa_mad_status(reply) == UMAD_STATUS_ATTR_NOT_SUPPORTED;
	bool is_done = true;

	demand_forget(table);
	if (table_store(endpoint, reply)) {
		table->fetched_ms = acm_now_ms();
		set_used_table(endpoint, true);
	} else if (is_preload && (sa_is_away || task->failures + 1 < PRELOAD_TRIES)) {
		is_done = false;
	} else if (!sa_is_away && reply->umad.status != ECANCELED) {
		table->has_failed = true;
		set_used_table(endpoint, false);
		acm_write(0, "%s: the SA gave no table of paths; asking for them one at a time\n",
			  endpoint->name);
	}
	status_report_soon(endpoint);
	stop_waiting(table);
	return is_done;
}

static void table_fetch(struct path_table *table, uint64_t delay_ms)
{
	table->is_awaited = true;
	sa_task_start(&table->task, delay_ms);
}

static uint32_t break_even(const struct endpoint *endpoint)
{
	const uint32_t size = port_subnet_size(endpoint->port);
	const uint32_t least = size / ROWS_PER_QUERY_MOST, most = size / ROWS_PER_QUERY_LEAST;
	const uint32_t queries = least + (most - least) * endpoint->table.spread / UINT8_MAX;
	const bool is_cheap = endpoint->port->history.size_is_known && size > CHEAP_TABLES_ABOVE &&
			      size <= CHEAP_TABLES_UP_TO;

	return is_cheap ? queries : MAX(queries, (uint32_t)SMALL_JOB_PEERS);
}

static bool table_pays(struct endpoint *endpoint)
{
	struct path_table *table = &endpoint->table;

	if (table->has_failed || endpoint->port->sa.activity.is_silent)
		return false;
	if (table->fetched_ms && acm_now_ms() - table->fetched_ms >= settings.path_life_ms)
		path_table_invalidate(endpoint);
	/* Such a table is soon out of date, so queries that are far apart never add up to one. */
	if (notices_are_rationed(endpoint->port) &&
	    acm_now_ms() - table->counted_ms >= 2ULL * RATIONED_TRUST_MS)
		demand_forget(table);
	return table->is_due || (settings.uses_tables && table->demand >= break_even(endpoint));
}

bool path_table_replaces_query(struct endpoint *endpoint)
{
	struct path_table *table = &endpoint->table;

	if (!table->task.is_pending && table_pays(endpoint))
		table_fetch(table, 0);
	if (table->is_awaited)
		sa_task_hurry(&table->task);
	else
		table->demand++;
	return table->is_awaited;
}

/* Where paths last only briefly, a table that was well used is followed by the next at once. */
void path_table_note_use(struct endpoint *endpoint)
{
	endpoint->table.demand += notices_are_rationed(endpoint->port);
}

void path_table_wait(struct endpoint *endpoint, struct waiter *waiter)
{
	TAILQ_INSERT_TAIL(&endpoint->table.waiters, waiter, link);
}

void path_table_invalidate(struct endpoint *endpoint)
{
	endpoint->table.is_due = has_used_table(endpoint) && settings.path_life_ms &&
				 port_subnet_size(endpoint->port) <= MAX_SIZE_WITHOUT_SPREAD;
}

void path_table_start(struct endpoint *endpoint, uint64_t delay_ms)
{
	struct path_table *table = &endpoint->table;

	sa_task_stop(&table->task);
	acm_timer_stop(table->wait_timer);
	table->has_failed = table->is_awaited = false;
	demand_forget(table);
	path_table_invalidate(endpoint);
	if (!TAILQ_EMPTY(&table->waiters))
		table_fetch(table, 0);
	else if (settings.route_preload == ROUTE_PRELOAD_SA)
		table_fetch(table, delay_ms);
}

int path_table_init(struct endpoint *endpoint)
{
	static const struct sa_task_kind kind = {table_prepare, table_accept};
	struct path_table *table = &endpoint->table;

	TAILQ_INIT(&table->waiters);
	table->spread = (uint8_t)random_bits();
	table->wait_timer = acm_timer_new(stop_waiting, table);
	if (!table->wait_timer)
		return -ENOMEM;
	return sa_task_init(&table->task, &kind, endpoint, &endpoint->port->sa.activity);
}

void path_table_destroy(struct endpoint *endpoint)
{
	struct path_table *table = &endpoint->table;

	waiters_resume(&table->waiters, WAIT_TO_THE_END, OUTCOME_CLOSED);
	sa_task_destroy(&table->task);
	if (table->wait_timer)
		acm_timer_free(table->wait_timer);
}
