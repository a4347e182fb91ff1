/* grant_umad and grant_shared_memory. */
#include "support.h"

static struct provider_grants grants_of(const struct options *options, const char *file)
{
	return grantees_find(&options->grantees, file);
}

static bool has_none(const struct options *options, const char *file)
{
	const struct provider_grants grants = grants_of(options, file);

	return !grants.umad && !*grants.shm_prefix && !grants.shm_size;
}

Test(grants, go_to_the_file_that_is_named_and_no_other)
{
	const struct options *options = options_from(
		file_with("grant_umad /a/libx.so\ngrant_shared_memory /a/liby.so Y_\n"));

	expect_silence();
	cr_expect(grants_of(options, "/a/libx.so").umad);
	cr_expect_str_empty(grants_of(options, "/a/libx.so").shm_prefix);
	cr_expect(!grants_of(options, "/a/liby.so").umad);
	cr_expect_str_eq(grants_of(options, "/a/liby.so").shm_prefix, "Y_");
	cr_expect_eq(grants_of(options, "/a/liby.so").shm_size, 64 << 20);
	cr_expect(has_none(options, "/b/libx.so") && has_none(options, "/a/libx.so.1"));
	cr_expect(has_none(options_from(file_with("")), "/a/libx.so"));
}

Test(grants, prefixes_and_sizes_read_as_people_write_them)
{
	static const char *const endings[] = {"Table 2097152", "/Table 2M", "Table* 2 MiB",
					      "/dev/shm/Table* 2048k"};

	ARRAY_FOREACH(ending, endings, ARRAY_SIZE(endings)) {
		char line[100];

		snprintf(line, sizeof(line), "grant_shared_memory \"/a b/x.so\" %s\n", *ending);
		cr_expect_str_eq(options_from(file_with(line))->clean_text,
				 "grant_shared_memory \"/a b/x.so\" Table 2097152\n");
		expect_silence();
	}
}

Test(grants, a_line_that_is_not_understood_grants_nothing)
{
	static const char *const lines[] = {
		"grant_umad x",
		"grant_umad libx.so",
		"grant_umad /x.so no",
		"grant_shared_memory x T",
		"grant_shared_memory /x.so",
		"grant_shared_memory /x.so *",
		"grant_shared_memory /x.so /",
		"grant_shared_memory /x.so /dev/shm/",
		"grant_shared_memory /x.so ..",
		"grant_shared_memory /x.so T/U",
		"grant_shared_memory /x.so T*U",
		"grant_shared_memory /x.so T U",
		"grant_shared_memory /x.so T 64",
		"grant_shared_memory /x.so T 2G",
		"grant_shared_memory /x.so T 8192 TB",
	};

	ARRAY_FOREACH(line, lines, ARRAY_SIZE(lines)) {
		cr_expect_eq(options_from(file_with(*line))->grantees.count, 0, "%s", *line);
		cr_expect_eq(diagnostics.errors, 1, "%s", *line);
		expect_said("full path");
	}
	options_from(file_with(with_run("grant_shared_memory /x.so %s", 'T', SHM_NAME_SIZE)));
	cr_expect_eq(diagnostics.errors, 1);
}

Test(grants, two_providers_cannot_share_names)
{
	const struct options *options = options_from(
		file_with("grant_shared_memory /a.so AB\ngrant_shared_memory /b.so ABC\n"
			  "grant_shared_memory /c.so A\ngrant_shared_memory /d.so AC\n"));

	expect_said("f:2: the prefix ABC overlaps AB, which /a.so has");
	cr_expect_eq(diagnostics.errors, 2);
	cr_expect(has_none(options, "/b.so") && has_none(options, "/c.so"));
	cr_expect_str_eq(grants_of(options, "/d.so").shm_prefix, "AC");
}

Test(grants, there_is_a_limit)
{
	char text[(GRANTEES_MAX + 1) * 32];

	for (int i = 0, used = 0; i <= GRANTEES_MAX; i++)
		used += snprintf(text + used, 32, "grant_umad /%d.so\n", i);
	cr_expect_eq(options_from(file_with(text))->grantees.count, GRANTEES_MAX);
	expect_said("f:33: only 32 providers may have grants");
}
