/* The route file. */
#include <endian.h>
#include <errno.h>

#include "ipc/options/preload.h"
#include "support.h"

#define OURS "Channel Adapter 0x00000000000000b2, base LID 2, \"b\", port 1\n"
#define OTHERS "Switch 0xa1, base LID 1,\nRouter 0xc3, base LID 26,\n"

static void list_route(void *out, const struct acm_route *route)
{
	fprintf(out, "%llx %d %d %d %d;", (unsigned long long)be64toh(route->guid), route->dlid,
		route->sl, route->mtu, route->rate);
}

static const char *routes_in(FILE *file)
{
	static char listing[1024];
	FILE *out = fmemopen(listing, sizeof(listing), "w");

	listing[0] = '\0';
	cr_assert_eq(route_file_read(file, "f", htobe64(0xb2), 2, list_route, out, &diagnostics),
		     0);
	fclose(out);
	return listing;
}

Test(routes, any_dirty_rendering_gives_our_section)
{
	const char *clean =
		"Switch 0x00000000000000a1, base LID 1, \"leaf # 1, base LID 9,\", port 0\n"
		"# LID : SL : MTU : RATE\n0x0002 : 9 : 1 : 2\n\n" OURS
		"0x0001 : 0 : 4 : 6\n0x0003 : UNREACHABLE\n0x001A : 15 : 5 : 16\n\n"
		"Channel Adapter 0x00000000000000d4, base LID 3, \"d\", port 1\n"
		"0x0001 : 7 : 1 : 2\n"
		"Router 0x00000000000000c3, base LID 26, \"r\", port 1\n";

	for (unsigned seed = 0; seed < 300; seed++) {
		cr_assert_str_eq(routes_in(dirty_file_with(clean, false, seed)),
				 "a1 1 0 4 6;c3 26 15 5 16;", "seed %u", seed);
		expect_silence();
	}
}

Test(routes, a_section_needs_both_our_guid_and_our_lid)
{
	cr_expect_eq(route_file_read(file_with(OURS), "f", htobe64(0xb2), 3, list_route, NULL,
				     &diagnostics),
		     -ENOENT);
	cr_expect_eq(route_file_read(file_with(OURS), "f", htobe64(0xb3), 2, list_route, NULL,
				     &diagnostics),
		     -ENOENT);
}

Test(routes, a_doubtful_path_is_never_given)
{
	static const char *const cases[][2] = {
		{"0xC000 : 0 : 4 : 6", "f:5: \"0xC000 : 0 : 4 : 6\" is not `LID : SL"},
		{"0x001A : 16 : 4 : 6", "an SL of 0 to 15"},
		{"0x001A : 0 : 2048 : 6", "the codes 1 to 5 for the MTU"},
		{"0x001A : 0 : 4 : 100", "2 to 63 for the rate"},
		{"0x001A : 0 : 4", "is not `LID : SL"},
		{"0x001A : 0 : 4 : 6 : 1", "is not `LID : SL"},
		{"0026 : 0 : 4 : 6", "is not `LID : SL"},
		{"0x0009 : 0 : 4 : 6", "f:5: no heading has base LID 9"},
		{"0x1A:0:4:6\n26:1:4:6", "f:6: LID 0x001A has a different row on line 5"},
		{"0x1A:0:4:6\nSwitch 0xee, base LID 26,", "f:6: LID 26 already belongs to"},
		{"Swatch 0xee, base LID 7,\n0x1A:0:4:6", "the rows under it are left out"},
		{"Switch 0xee, base LID 65536,\n0x1A:0:4:6", "is neither a row nor a heading"},
	};
	static const char damaged[] = OTHERS OURS "Swi\0\0\0\n0x1A:0:4:6\n";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[256];

		snprintf(text, sizeof(text), OTHERS OURS "0x0001 : 0  : 4   : 6   \n%s\n",
			 cases[i][0]);
		cr_expect_str_eq(routes_in(file_with(text)), "a1 1 0 4 6;", "%s", cases[i][0]);
		expect_said(cases[i][1]);
		cr_expect_eq(diagnostics.errors, 1);
	}
	cr_expect_str_empty(routes_in(file_with_bytes(damaged, sizeof(damaged) - 1)));
}

Test(routes, checking_reads_every_section)
{
	const char *text = OURS "0x1 : 0 : 4 : 6\n" OTHERS "0x1 : 1 : 4 : 6\n0x2 : 0 : 9 : 6\n";

	routes_in(file_with(text));
	expect_silence();
	cr_expect_eq(route_file_read(file_with(text), "f", 0, 0, NULL, NULL, &diagnostics), 0);
	expect_said("f:6: ");
	cr_expect_eq(diagnostics.errors, 1);
}
