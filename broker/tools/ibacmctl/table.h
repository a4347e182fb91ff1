/* Aligned tables for people, whose rows are JSON objects. With --json they print nothing. */
#ifndef BROKER_TOOLS_IBACMCTL_TABLE_H
#define BROKER_TOOLS_IBACMCTL_TABLE_H

#include "broker/tools/ibacmctl/output.h"

struct column {
	const char *heading; /* after a '>' if it is aligned to the right */
	const char *member;  /* a JSON pointer into the row */
};

struct table_view {
	const struct column *columns;
	size_t column_count;
	struct libscols_table *layout; /* NULL until there is a row */
};
#define TABLE_VIEW(columns) ((struct table_view){columns, ARRAY_SIZE(columns), NULL})

/* Null shows as "-", so that awk counts it; a member *_ms as a duration, and *_mbps in Gb/s. */
void table_add_row(struct table_view *table, json_object *row);
/* Adds `rows`, which may be NULL. Prints the table, unless it is empty, and frees it. */
void table_print(struct table_view table, json_object *rows);

#endif
