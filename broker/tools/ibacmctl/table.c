#include "broker/tools/ibacmctl/table.h"

#include <fnmatch.h>
#include <libsmartcols.h>

#include "broker/tools/memory.h"

static struct libscols_table *layout_new(const struct table_view *table)
{
	struct libscols_table *layout = or_exit(scols_new_table());

	/* Cells are escaped already, and must not be cut to fit a terminal. */
	scols_table_enable_noencoding(layout, true);
	scols_table_set_termforce(layout, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(layout, "  ");
	ARRAY_FOREACH(column, table->columns, table->column_count) {
		const bool is_right = column->heading[0] == '>';

		or_exit(scols_table_new_column(layout, column->heading + is_right, 0,
					       is_right ? SCOLS_FL_RIGHT : 0));
	}
	return layout;
}

static struct text cell_text(json_object *row, const char *member)
{
	struct text list = {""};
	json_object *value;

	if (json_pointer_get(row, member, &value) || !value)
		return list;
	if (!fnmatch("*_ms", member, 0))
		return duration_text(strtoull(json_object_get_string(value), NULL, 10));
	if (!fnmatch("*_mbps", member, 0))
		return text_of("%g", json_object_get_double(value) / 1000);
	if (!json_object_is_type(value, json_type_array))
		return text_of("%s", json_object_get_string(value));
	for (size_t i = 0; i < json_object_array_length(value); i++)
		text_append(&list, ",", "%s",
			    json_object_get_string(json_object_array_get_idx(value, i)));
	return list;
}

void table_add_row(struct table_view *table, json_object *row)
{
	struct libscols_line *line;

	if (output_is_json)
		return;
	if (!table->layout)
		table->layout = layout_new(table);
	line = or_exit(scols_table_new_line(table->layout, NULL));
	for (size_t i = 0; i < table->column_count; i++) {
		const struct text cell = cell_text(row, table->columns[i].member);

		if (scols_line_set_data(line, i, *cell.text ? cell.text : "-"))
			or_exit(NULL);
	}
}

void table_print(struct table_view table, json_object *rows)
{
	for (size_t i = 0; rows && i < json_object_array_length(rows); i++)
		table_add_row(&table, json_object_array_get_idx(rows, i));
	if (table.layout)
		scols_print_table(table.layout);
	scols_unref_table(table.layout);
}
