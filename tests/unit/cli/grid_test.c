/* Tables and durations. */
#include "ipc/cli/ctl/grid.h"
#include "ipc/cli/ctl/output.h"
#include "support.h"

static const char *printed(struct grid *grid)
{
	capture_begin();
	grid_close(grid, stdout);
	return capture_end();
}

Test(grid, aligns_by_the_escaped_width_without_trailing_spaces)
{
	struct grid grid;

	grid_open(&grid, "NAME >N NOTE");
	grid_add(&grid, "a\tb");
	grid_add_number(&grid, 1234, true);
	grid_add(&grid, "x");
	grid_add(&grid, "%s", "");
	grid_add_number(&grid, 0, false);
	grid_add(&grid, "%s", "100%s long");
	cr_assert_str_eq(printed(&grid), "NAME       N  NOTE\n"
					 "a\\x09b  1234  x\n"
					 "-          -  100%s long\n");
}

Test(grid, prints_nothing_without_rows)
{
	struct grid grid;

	grid_open(&grid, "A B");
	cr_assert_str_empty(printed(&grid));
}

Test(duration, shows_the_two_largest_units)
{
	char text[DURATION_SIZE];

	cr_assert_str_eq(duration_format(999, text), "999ms");
	cr_assert_str_eq(duration_format(59999, text), "59s");
	cr_assert_str_eq(duration_format(65000, text), "1m05s");
	cr_assert_str_eq(duration_format(3600000, text), "1h00m");
	cr_assert_str_eq(duration_format(90000000, text), "1d01h");
	cr_assert_str_eq(duration_format(UINT64_MAX, text), "213503982334d14h");
}
