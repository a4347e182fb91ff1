#include <criterion/criterion.h>

#include <util/rate_limit.h>

static unsigned allowed_of(struct rate_limit *limit, unsigned tries, struct rate rate, uint64_t now)
{
	unsigned allowed = 0;

	while (tries--)
		allowed += rate_limit_allows(limit, rate, now);
	return allowed;
}

Test(rate_limit, a_burst_passes_and_the_rest_comes_at_the_rate)
{
	const struct rate rate = {1, 10000, 8};
	struct rate_limit limit = {0};

	cr_assert_eq(allowed_of(&limit, 100, rate, 1000), 8);
	cr_assert_eq(rate_limit_wait_ms(&limit, rate, 4000), 7000);
	cr_assert_eq(allowed_of(&limit, 100, rate, 10999), 0);
	cr_assert_eq(allowed_of(&limit, 100, rate, 51000), 5);
	cr_assert_eq(allowed_of(&limit, 100, rate, UINT64_MAX), 8);
}

Test(rate_limit, a_higher_rate_keeps_the_rest_of_the_burst)
{
	struct rate_limit limit = {0};

	cr_assert_eq(allowed_of(&limit, 100, (struct rate){10, 1000, 200}, 1), 100);
	cr_assert_eq(allowed_of(&limit, 1000, (struct rate){1000, 1000, 200}, 1), 100);
}
