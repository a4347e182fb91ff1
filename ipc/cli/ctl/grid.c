#include "ipc/cli/ctl/grid.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>

#include <util/escape.h>

#include "ipc/cli/ctl/output.h"
#include "ipc/cli/memory.h"

enum {
	COLUMN_GAP = 2
};

void grid_open(struct grid *grid, const char *headings)
{
	*grid = (struct grid){.column_count = 1};
	for (const char *at = headings; *at; at++)
		grid->column_count += *at == ' ';
	assert(grid->column_count <= GRID_MAX_COLUMNS);
	for (size_t column = 0; column < grid->column_count; column++) {
		size_t length;

		grid->align_right[column] = *headings == '>';
		headings += grid->align_right[column];
		length = strcspn(headings, " ");
		grid_add(grid, "%.*s", (int)length, headings);
		headings += length + 1;
	}
}

void grid_add(struct grid *grid, const char *format, ...)
{
	size_t *width = &grid->widths[grid->cell_count % grid->column_count];
	char text[ESCAPED_SIZE], escaped[ESCAPED_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	escape_text(escaped, sizeof(escaped), *text ? text : "-");
	*width = MAX(*width, strlen(escaped));
	ARRAY_APPEND(grid->cells, grid->cell_count, or_exit(strdup(escaped)));
}

void grid_add_number(struct grid *grid, uint64_t number, bool is_known)
{
	if (is_known)
		grid_add(grid, "%" PRIu64, number);
	else
		grid_add(grid, "-");
}

static void print_cell(const struct grid *grid, size_t index, FILE *out)
{
	const size_t column = index % grid->column_count;
	const bool is_last = column + 1 == grid->column_count;
	const int width = (int)grid->widths[column];

	fprintf(out, "%*s", column ? COLUMN_GAP : 0, "");
	if (grid->align_right[column])
		fprintf(out, "%*s", width, grid->cells[index]);
	else
		fprintf(out, "%-*s", is_last ? 0 : width, grid->cells[index]);
	if (is_last)
		fputc('\n', out);
}

void grid_close(struct grid *grid, FILE *out)
{
	for (size_t i = 0; i < grid->cell_count; i++) {
		if (grid->cell_count > grid->column_count)
			print_cell(grid, i, out);
		free(grid->cells[i]);
	}
	free(grid->cells);
}
