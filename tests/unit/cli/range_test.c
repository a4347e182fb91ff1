/* The ranges of ib_acme's -s, -d and -S. */
#include <errno.h>

#include "broker/tools/ib_acme/range.h"
#include "support.h"

static const char *expanded(const char *text)
{
	static char joined[4096];
	struct names names;
	size_t used = 0;

	cr_assert_eq(range_expand(&names, text), 0, "%s", text);
	for (size_t i = 0; i < names.count; i++)
		used += snprintf(joined + used, sizeof(joined) - used, i ? " %s" : "%s",
				 names.items[i]);
	names_free(&names);
	return joined;
}

static int refusal(const char *text)
{
	struct names names;
	const int error = range_expand(&names, text);

	cr_assert(!error || (!names.count && !names.items));
	names_free(&names);
	return error;
}

Test(range, expands)
{
	cr_assert_str_eq(expanded("node[01-03,7]"), "node01 node02 node03 node7");
	cr_assert_str_eq(expanded("[10,12-13]"), "10 12 13");
	cr_assert_str_eq(expanded("n[8-11]"), "n8 n9 n10 n11");
	cr_assert_str_eq(expanded("n[099-100]"), "n099 n100");
	cr_assert_str_eq(expanded("node[2-3]-ib"), "node2-ib node3-ib");
	cr_assert_str_eq(expanded("r[1-2]n[0,5]"), "r1n0 r1n5 r2n0 r2n5");
	cr_assert_str_eq(expanded("a,b[1-2],c"), "a b1 b2 c");
}

Test(range, leaves_plain_text_alone)
{
	cr_assert_str_eq(expanded("10,49000,12"), "10,49000,12");
	cr_assert_str_eq(expanded("fe80::1"), "fe80::1");
	cr_assert_str_eq(expanded(""), "");
}

Test(range, refuses_bad_syntax)
{
	static const char *const bad[] = {
		"n[3-1]",   "n[1-",   "n[",	"n[]",	 "n]",	  "n[1,]", "n[,1]",   "n[-1]",
		"n[1-2-3]", "n[a-c]", "n[[1]]", "n[ 1]", "n[1],", ",n[1]", "n[1],,m", "n[1],m["};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		cr_assert_eq(refusal(bad[i]), -EINVAL, "%s", bad[i]);
}

Test(range, has_limits)
{
	char text[300];

	cr_assert_eq(refusal("n[1-100000]"), 0);
	cr_assert_eq(refusal("n[0-100000]"), -E2BIG);
	cr_assert_eq(refusal("n[1-60000],m[1-60000]"), -E2BIG);
	cr_assert_eq(refusal("n[0-999999999999999999]"), -E2BIG);
	cr_assert_eq(refusal("n[1-18446744073709551617]"), -E2BIG);
	cr_assert_eq(refusal("[1-65536][1-65536][1-65536][1-65536]"), -E2BIG);
	snprintf(text, sizeof(text), "%0254d[9]", 0);
	cr_assert_eq(refusal(text), 0);
	snprintf(text, sizeof(text), "%0254d[9-10]", 0);
	cr_assert_eq(refusal(text), -ENAMETOOLONG);
}

Test(range, gives_back_the_list_that_a_range_was_made_from)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		char text[256] = "host[", expected[4096] = "";

		for (int spans = 1 + rand_r(&seed) % 4; spans; spans--) {
			const int first = rand_r(&seed) % 1200, width = rand_r(&seed) % 6;
			const int last = first + rand_r(&seed) % 20;

			sprintf(strchr(text, 0), "%0*d", width, first);
			if (last > first)
				sprintf(strchr(text, 0), "-%d", last);
			sprintf(strchr(text, 0), "%s", spans > 1 ? "," : "].ib");
			for (int number = first; number <= last; number++)
				sprintf(strchr(expected, 0), " host%0*d.ib", width, number);
		}
		cr_assert_str_eq(expanded(text), expected + 1, "%s", text);
	}
}

Test(range, takes_or_refuses_any_text)
{
	static const char alphabet[] = "[[]],-0129n";
	unsigned seed = 2, taken = 0;

	for (int round = 0; round < 50000; round++) {
		char text[12] = "[";
		struct names names;

		for (int i = 1 + rand_r(&seed) % 9; i; i--)
			text[i] = alphabet[rand_r(&seed) % (sizeof(alphabet) - 1)];
		if (range_expand(&names, text))
			continue;
		taken++;
		cr_assert(names.count >= 1 && names.count <= RANGE_MAX_NAMES);
		for (size_t i = 0; i < names.count; i++)
			if (!names.items[i][0] || strpbrk(names.items[i], "[],"))
				cr_assert_fail("%s gave '%s'", text, names.items[i]);
		names_free(&names);
	}
	cr_assert_gt(taken, 100);
}
