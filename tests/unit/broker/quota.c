#include <criterion/criterion.h>

#include "broker/resolve/quota.h"

static size_t charge_until_refused(const struct user *user, enum resource resource)
{
	size_t count = 0;

	while (quota_charge(user, resource))
		count++;
	return count;
}

Test(quota, greedy_users_always_leave_room_for_the_next)
{
	quota_set_descriptors(20000);
	cr_assert_eq(quota_limit(RESOURCE_CONNECTION), 20000 - QUOTA_RESERVED_DESCRIPTORS);
	cr_assert_eq(charge_until_refused(user_hold(1000), RESOURCE_CONNECTION), 14232);
	cr_assert_eq(charge_until_refused(user_hold(1001), RESOURCE_CONNECTION), 3558);
	cr_assert_eq(charge_until_refused(user_hold(1002), RESOURCE_CONNECTION), 889);
	cr_assert_eq(charge_until_refused(user_hold(1000), RESOURCE_CONNECTION), 0);
}

Test(quota, look_ups_outlive_their_connection_and_never_touch_the_kernels)
{
	struct user *user = user_hold(1000);

	cr_assert_eq(charge_until_refused(user, RESOURCE_LOOKUP), QUOTA_MAX_LOOKUPS * 3 / 4);
	user_release(user);
	cr_assert_null(quota_charge(user_hold(1000), RESOURCE_LOOKUP));
	cr_assert_not_null(quota_charge(user_hold(1001), RESOURCE_LOOKUP));
	cr_assert_eq(charge_until_refused(&kernel_user, RESOURCE_LOOKUP), QUOTA_KERNEL_LOOKUPS);
}

Test(user, only_the_latest_of_those_who_have_left_are_remembered)
{
	const struct user *stays = user_hold(0), *user = user_next(NULL);
	size_t count = 0;

	for (uint64_t uid = 1; uid <= 3 * USERS_REMEMBERED; uid++)
		user_release(user_hold(uid));
	cr_assert_eq(user, &kernel_user);
	cr_assert_eq(user = user_next(user), stays);
	while ((user = user_next(user)))
		cr_assert_eq(user->owner, 2 * USERS_REMEMBERED + ++count);
	cr_assert_eq(count, USERS_REMEMBERED);
}
