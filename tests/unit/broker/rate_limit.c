#include <criterion/criterion.h>

#include "broker/rate_limit.h"

static unsigned allowed_of(struct rate_limit *limit, unsigned tries, unsigned per_second)
{
	unsigned allowed = 0;

	while (tries--)
		allowed += rate_limit_allows(limit, per_second, 200);
	return allowed;
}

Test(rate_limit, a_burst_passes_and_the_rest_comes_at_the_rate)
{
	struct rate_limit limit = {0};
	const uint64_t start = now_us();
	unsigned allowed = allowed_of(&limit, 1000, 1);

	limit.checked_us -= 5000000;
	allowed += allowed_of(&limit, 1000, 1);
	cr_assert_geq(allowed, 205);
	cr_assert_leq(allowed, 205 + (now_us() - start) / 1000000);
}

Test(rate_limit, a_higher_rate_keeps_the_rest_of_the_burst)
{
	struct rate_limit limit = {0};

	cr_assert_eq(allowed_of(&limit, 100, 10), 100);
	cr_assert_eq(allowed_of(&limit, 100, 1000), 100);
}
