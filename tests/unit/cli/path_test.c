/* Which differences from the SA's record matter. */
#include "support.h"

static char text[PATH_DIFFERENCES_SIZE];

/* One letter for each enum path_source: 'x' if it differs. */
static const char *verdicts(const struct ibv_path_record *path)
{
	static char letters[PATH_FROM_LOOPBACK + 2];
	const struct ibv_path_record from_sa = path_to(9);

	for (int source = PATH_FROM_LOOPBACK; source >= PATH_FROM_SA; source--)
		letters[source] = path_differs(path, &from_sa, source, text) ? 'x' : '.';
	return letters;
}

#define assert_change(field, value, expected)                                                   \
	do {                                                                                    \
		struct ibv_path_record path = path_to(9);                                       \
		path.field = (value);                                                           \
		cr_assert_str_eq(verdicts(&path), expected, "%s: %s", #field, verdicts(&path)); \
	} while (0)

Test(path, the_ends_always_matter)
{
	assert_change(dgid.raw[8], 1, "xxxxx");
	assert_change(sgid.raw[8], 1, "xxxxx");
	assert_change(slid, htobe16(3), "xxxxx");
	assert_change(pkey, htobe16(0x8001), "xxxxx");
	assert_change(dlid, htobe16(300), "xxxxx");
	cr_assert_str_eq(text, "dlid is 300, the SA says 9");
}

Test(path, selectors_membership_and_the_echoed_service_never_matter)
{
	assert_change(mtu, IBV_MTU_2048, ".....");
	assert_change(pkey, htobe16(0x7fff), ".....");
	assert_change(service_id, 5, ".....");
	assert_change(reversible_numpath, 0x81, ".....");
}

Test(path, a_path_built_from_a_group_may_be_slower_but_not_faster)
{
	assert_change(mtu, IBV_MTU_1024, "xx...");
	assert_change(mtu, IBV_MTU_4096, "xxxx.");
	/* The codes are not in order of speed. */
	assert_change(rate, IBV_RATE_14_GBPS, "xx...");
	assert_change(rate, IBV_RATE_56_GBPS, "xxxx.");
	assert_change(rate, 63, "xxxx.");
	assert_change(qosclass_sl, htobe16(3), "xxx..");
	assert_change(packetlifetime, 0, "x....");
}

Test(path, every_difference_fits_in_the_text)
{
	struct ibv_path_record ones, other;

	memset(&ones, 0xff, sizeof(ones));
	memset(&other, 0x7e, sizeof(other));
	cr_assert(path_differs(&ones, &other, PATH_FROM_SA, text));
	assert_contains(text, "; packet lifetime is 63, the SA says 62");
}
