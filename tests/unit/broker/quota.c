#include <criterion/criterion.h>

#include "broker/clients/quota.h"

static size_t connect_until_refused(uint64_t owner)
{
	size_t count = 0;

	while (quota_connect(owner))
		count++;
	return count;
}

Test(quota, greedy_users_always_leave_room_for_the_next)
{
	quota_set_descriptors(20000);
	cr_assert_eq(quota_limit(RESOURCE_CONNECTION), 20000 - QUOTA_RESERVED_DESCRIPTORS);
	cr_assert_eq(connect_until_refused(1000), 14232);
	cr_assert_eq(connect_until_refused(1001), 3558);
	cr_assert_eq(connect_until_refused(1002), 889);
	cr_assert_eq(connect_until_refused(1000), 0);
}

Test(quota, look_ups_outlive_their_connection_and_never_touch_the_kernels)
{
	struct account *account;
	size_t held = 0;

	quota_set_descriptors(1024);
	account = quota_connect(1000);
	while (quota_charge(account, RESOURCE_LOOKUP))
		held++;
	cr_assert_eq(held, QUOTA_MAX_LOOKUPS * 3 / 4);
	quota_refund(account, RESOURCE_CONNECTION);
	cr_assert_not(quota_charge(quota_connect(1000), RESOURCE_LOOKUP));
	cr_assert(quota_charge(quota_connect(1001), RESOURCE_LOOKUP));
	for (held = 0; quota_charge(&system_account, RESOURCE_LOOKUP);)
		held++;
	cr_assert_eq(held, QUOTA_KERNEL_LOOKUPS);
}
