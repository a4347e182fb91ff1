/* Fetches all the paths of a class with one GetTable, when a burst of misses makes that pay. */
#ifndef IBACMP_PATH_TABLE_H
#define IBACMP_PATH_TABLE_H

#include "cache.h"

/* How the last table paid off. This outlasts a flap of the link. */
struct table_record {
	uint32_t packets; /* that it cost; 0 if there was none */
	uint32_t rows_used;
	uint32_t debt; /* look-ups still to come before there may be another */
};

enum table_state {
	TABLE_NONE,
	TABLE_AWAITED,
	TABLE_OVERDUE,
};

struct path_table {
	struct path_cache *cache;
	struct task task;
	enum table_state state;
	struct sa_exchange exchange;
	struct waiters waiters; /* are released when it leaves a state */
	struct path_question question;
	struct path_class *class;
	struct sa_word word;
	struct table_record record;
	uint32_t rows; /* in the last one */
	int64_t paused_until_ms;
	bool has_warned;
	/* Under route_preload sa. */
	unsigned int preload_tries_left;
	int64_t preload_ms;
};

void path_table_init(struct path_table *table, struct path_cache *cache);
void path_table_destroy(struct path_table *table);
/* For a new SM, or an endpoint's first use. Under route_preload sa, a table follows the delay. */
void path_table_restart(struct path_table *table, int64_t delay_ms);

/*
 * Call it for a miss, before starting a query. True if a table for the question is on its way
 * instead, now or already, and is still worth waiting for.
 */
bool path_table_replaces_query(struct path_table *table, const struct path_question *question);
/* Whatever it costs, unless one is on its way. */
void path_table_fetch(struct path_table *table, const struct path_question *question);

/* Call these for each look-up, and for each path that is served from the cache. */
void path_table_note_look_up(struct path_table *table);
void path_table_note_use(struct path_table *table, const struct path_entry *entry);

#endif
