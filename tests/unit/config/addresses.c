/* The address file and the hosts file. */
#include <util/key.h>

#include "broker/config/address_file.h"
#include "ipc/options/preload.h"
#include "support.h"

static char listing[4096];

static FILE *listing_open(void)
{
	listing[0] = '\0';
	return fmemopen(listing, sizeof(listing), "w");
}

/* What was accepted, written out as a clean file. */
static const char *addresses_in(FILE *file, bool allow_ips)
{
	struct address_file addresses;
	FILE *out = listing_open();
	char text[KEY_TEXT_SIZE];

	cr_assert_eq(address_file_read(&addresses, file, "f", allow_ips, &diagnostics), 0);
	ARRAY_FOREACH(line, addresses.lines, addresses.count) {
		fprintf(out, "%s %s %d ", key_format(&line->key, text), line->device, line->port);
		fprintf(out, line->pkey ? "%04x\n" : "default\n", line->pkey);
	}
	address_file_free(&addresses);
	fclose(out);
	return listing;
}

static void list_host(void *out, const struct acm_key *address, const union ibv_gid *gid)
{
	const struct acm_key gid_key = key_make(ACM_EP_INFO_GID, gid);
	char text[2][KEY_TEXT_SIZE];

	fprintf(out, "%s %s\n", key_format(address, text[0]), key_format(&gid_key, text[1]));
}

static const char *hosts_in(FILE *file)
{
	FILE *out = listing_open();

	cr_assert_eq(hosts_file_read(file, "f", list_host, out, &diagnostics), 0);
	fclose(out);
	return listing;
}

Test(addresses, any_dirty_rendering_gives_the_same_lines)
{
	const char *clean = "node1 mlx5_0 1 default\nnode1-b.example mlx5_1 2 8001\n"
			    "192.0.2.1 hfi1_0 255 7fff\n2001:db8::a mlx5_0 1 ffff\n";

	for (unsigned seed = 0; seed < 300; seed++) {
		cr_assert(
			!strcasecmp(addresses_in(dirty_file_with(clean, true, seed), true), clean),
			"seed %u: %s", seed, listing);
		expect_silence();
	}
}

Test(addresses, a_bad_line_is_named_and_the_next_still_counts)
{
	static const char *const cases[][2] = {
		{"a mlx5_0 1", "f:1: this line has 3 of the 4 fields"},
		{"a,mlx5_0,1,default", "1 of the 4 fields"},
		{"a, mlx5_0 1 default", "is not a name"},
		{"a mlx5_0 257 default", "the port cannot be \"257\"; give 1 to 255"},
		{"a mlx5_0 0 default", "the port cannot be"},
		{"a mlx5_0 1 zzz", "the pkey cannot be \"zzz\""},
		{"a mlx5_0 1 65535", "in hexadecimal"},
		{"a mlx5_0 1 0x8000", "the pkey cannot be"},
		{"192.0.2.256 mlx5_0 1 default", "is not an IP address"},
		{"192.0.2.1/24 mlx5_0 1 default", "is not an IP address"},
		{"fe80::1%ib0 mlx5_0 1 default", "is not an IP address"},
		{"192.0.2.1 mlx5_0 1 default", "support_ips_in_addr_cfg 1"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[128];

		snprintf(text, sizeof(text), "%s\nz d 1 0x8001\n", cases[i][0]);
		cr_expect_str_eq(addresses_in(file_with(text), false), "z d 1 8001\n");
		expect_said(cases[i][1]);
	}
}

Test(addresses, a_name_that_was_meant_otherwise_is_doubted)
{
	static const char *const cases[][2] = {
		{"node[3-5]", "ranges and patterns are not expanded"},
		{"node{3..5}", "counts as one name"},
		{"2001:db8:0:0:0:0:1", "is not a valid IP address"},
		{"2001:db8:0:0:0:0:0:g", "is not a valid IP address"},
		{"fe80:1", "is not a valid IP address"},
		{"192.0.2.l", "is not a valid IP address"},
		{"192.0.2.1:7000", "is not a valid IP address"},
		{"$(hostname)", "variables and commands are not expanded"},
		{"`hostname`", "variables and commands are not expanded"},
		{"$host-ib", "variables and commands are not expanded"},
		{"%h", "variables and commands are not expanded"},
		{"node3:", "ends in punctuation"},
		{"node1\xe2\x80\x93ib", "punctuation"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[128];

		snprintf(text, sizeof(text), "%s d 1 default\n", cases[i][0]);
		cr_expect_str_eq(addresses_in(file_with(text), true), text);
		expect_said(cases[i][1]);
		cr_expect(diagnostics.doubts == 1 && !diagnostics.errors);
	}
	addresses_in(file_with("ib0:1 d 1 1\n1.r2.example.org d 1 1\nl\xc3\xa0 d 1 1\n"), true);
	cr_expect(strstr(listing, "l\xc3\xa0 d"));
	expect_silence();
}

Test(addresses, names_may_fill_the_field_on_the_wire)
{
	cr_expect_eq(strcspn(addresses_in(file_with(with_run("%s d 1 1", 'n', 63)), false), " "),
		     63);
	expect_silence();
	cr_expect_str_empty(addresses_in(file_with(with_run("%s d 1 1", 'n', 64)), false));
	expect_said("must have 1 to 63 bytes");
	cr_expect_str_empty(addresses_in(file_with(with_run("n %s 1 1", 'd', 64)), false));
	expect_said("the device");
}

Test(addresses, a_repeat_matters_only_if_it_differs)
{
	cr_expect_str_eq(addresses_in(file_with("a d 1 ffff\nA D 1 7fff\nb d 1 ffff"), false),
			 "a d 1 ffff\nb d 1 ffff\n");
	expect_silence();
	cr_expect_str_eq(addresses_in(file_with("a d 1 ffff\nA d 2 ffff\nb d 1 ffff"), false),
			 "a d 1 ffff\nb d 1 ffff\n");
	expect_said("f:2: A already belongs to an endpoint of d port 1");
}

Test(addresses, the_file_has_a_limit)
{
	struct address_file addresses;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (int i = 0; i <= ADDRESS_FILE_MAX_LINES; i++)
		fprintf(out, "Name%d d 1 default\n", i);
	fclose(out);
	cr_assert_eq(address_file_read(&addresses, file_with(text), "f", false, &diagnostics), 0);
	cr_expect_eq(addresses.count, ADDRESS_FILE_MAX_LINES);
	cr_expect_str_eq(addresses.lines[addresses.count - 1].text, "Name16383");
	expect_said("f:16385: there may be only 16384 addresses");
	address_file_free(&addresses);
	free(text);
}

Test(hosts, any_dirty_rendering_gives_the_same_hosts)
{
	const char *clean = "node1 fe80::2:c903:a:1\n192.0.2.1 fe80::2:c903:a:1\n"
			    "2001:db8::a fec0::2:c903:a:2\n";

	for (unsigned seed = 0; seed < 300; seed++) {
		cr_assert_str_eq(hosts_in(dirty_file_with(clean, true, seed)), clean, "seed %u",
				 seed);
		expect_silence();
	}
}

Test(hosts, a_bad_line_is_named_and_the_next_still_counts)
{
	static const char *const cases[][2] = {
		{"a", "f:1: this line needs a name or IP address and then a GID"},
		{"a 0x0002c90300012345", "is not a port's GID"},
		{"a 00:02:c9:03:00:01:23:45", "is a GUID"},
		{"a fe80::", "is not a port's GID"},
		{"a ff12::1", "is not a port's GID"},
		{"192.0.2.1 node1", "is not a port's GID"},
		{"192.0.02.1 fe80::1", "is not an IP address"},
		{"Z fe80::1", "f:2: z had another GID on line 1; the later line wins"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[128];

		snprintf(text, sizeof(text), "%s\nz fe80::2\n", cases[i][0]);
		cr_expect_str_eq(hosts_in(file_with(text)), "z fe80::2\n");
		expect_said(cases[i][1]);
	}
}
