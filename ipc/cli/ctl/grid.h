/* Aligned tables for people. Every cell is escaped, so its length is its width. */
#ifndef IPC_CLI_CTL_GRID_H
#define IPC_CLI_CTL_GRID_H

#include <stdio.h>

#include <util/base.h>

enum {
	GRID_MAX_COLUMNS = 16
};

struct grid {
	size_t column_count;
	size_t widths[GRID_MAX_COLUMNS];
	bool align_right[GRID_MAX_COLUMNS];
	char **cells;
	size_t cell_count;
};

/* `headings` has one word for each column. A '>' before a word aligns its column to the right. */
void grid_open(struct grid *grid, const char *headings);
/* Adds the next cell, row by row. An empty one shows as "-", so that awk counts it. */
PRINTF_LIKE(2) void grid_add(struct grid *grid, const char *format, ...);
/* Likewise, and empty unless `is_known`. */
void grid_add_number(struct grid *grid, uint64_t number, bool is_known);
/* Prints the table, unless it has no rows, and frees it. */
void grid_close(struct grid *grid, FILE *out);

#endif
