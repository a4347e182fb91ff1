/* Fetches all of an endpoint's paths with one GetTable, when that costs the SA less. */
#ifndef IBACMP_PATH_TABLE_H
#define IBACMP_PATH_TABLE_H

#include "sa_task.h"
#include "waiter.h"

struct path_table {
	struct sa_task task;
	struct waiters waiters;
	struct acm_timer *wait_timer;
	bool is_awaited;
	bool is_due;	 /* the next miss fetches it */
	bool has_failed; /* under this SM */
	uint32_t demand; /* queries since `counted_ms` that a table would have saved */
	uint64_t counted_ms;
	uint8_t spread; /* where this endpoint's break-even lies in the range */
	uint64_t fetched_ms;
	/* From when it was asked for. */
	stamp_t asked;
	uint32_t serial;
};

int path_table_init(struct endpoint *endpoint);
/* Fails those that wait. */
void path_table_destroy(struct endpoint *endpoint);
/* For a new SM, or an endpoint's first use. Under route_preload sa, the table follows the delay. */
void path_table_start(struct endpoint *endpoint, uint64_t delay_ms);
/* The cache is gone or in doubt: an endpoint that has needed a table goes straight to another. */
void path_table_invalidate(struct endpoint *endpoint);

/*
 * Call it before a single query for a plain path. True if a table is on its way instead, now or
 * already, and is still worth waiting for. Otherwise the query counts towards the next table.
 */
bool path_table_replaces_query(struct endpoint *endpoint);
/* A row of the table has been used for the first time. */
void path_table_note_use(struct endpoint *endpoint);
void path_table_wait(struct endpoint *endpoint, struct waiter *waiter);

#endif
