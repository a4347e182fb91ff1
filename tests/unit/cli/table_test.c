/* Tables and durations. */
#include "broker/tools/ibacmctl/table.h"
#include "support.h"

static const struct column columns[] = {
	{"NAME", "/name"}, {">AGE", "/in/age_ms"}, {">Gb/s", "/rate_mbps"}, {"NOTE", "/note"}};

static const char *printed(const char *json)
{
	json_object *rows = json_tokener_parse(json);

	capture_begin();
	table_print(TABLE_VIEW(columns), rows);
	json_object_put(rows);
	return capture_end();
}

Test(table, aligns_by_the_escaped_width_without_trailing_spaces)
{
	cr_assert_str_eq(printed("[{'name': 'a\\\\x09b', 'in': {'age_ms': 65000}, 'rate_mbps': "
				 "2500, 'note': ['x', 'y']},"
				 " {'name': null, 'note': '100%s long'}]"),
			 "NAME      AGE  Gb/s  NOTE\n"
			 "a\\x09b  1m05s   2.5  x,y\n"
			 "-           -     -  100%s long\n");
}

Test(table, prints_nothing_without_rows)
{
	cr_assert_str_empty(printed("[]"));
}

Test(duration, shows_the_two_largest_units)
{
	cr_assert_str_eq(duration_text(999).text, "999ms");
	cr_assert_str_eq(duration_text(59999).text, "59s");
	cr_assert_str_eq(duration_text(65000).text, "1m05s");
	cr_assert_str_eq(duration_text(3600000).text, "1h00m");
	cr_assert_str_eq(duration_text(90000000).text, "1d01h");
	cr_assert_str_eq(duration_text(UINT64_MAX).text, "213503982334d14h");
}
