#include "broker/resolve/quota.h"

static struct ledger ledgers[RESOURCE_COUNT], system_ledger;
static size_t limits[RESOURCE_COUNT] = {[RESOURCE_LOOKUP] = QUOTA_MAX_LOOKUPS,
					[RESOURCE_STORED] = QUOTA_MAX_STORED,
					[RESOURCE_LONG_READER] = QUOTA_MAX_LONG_READERS};

void quota_set_descriptors(size_t limit)
{
	limits[RESOURCE_CONNECTION] =
		MIN(limit - MIN(limit / 4, QUOTA_RESERVED_DESCRIPTORS), QUOTA_MAX_CONNECTIONS);
}

size_t quota_limit(enum resource resource)
{
	return limits[resource];
}

size_t quota_used(enum resource resource)
{
	return ledgers[resource].total;
}

size_t quota_held(const struct user *user, enum resource resource)
{
	const bool is_system = user_is_system(user) && resource == RESOURCE_LOOKUP;
	const struct account *account =
		ledger_find(is_system ? &system_ledger : &ledgers[resource], user->owner);

	return account ? account->held : 0;
}

struct account *quota_charge(const struct user *user, enum resource resource)
{
	if (!user_is_system(user))
		return ledger_charge(&ledgers[resource], user->owner, limits[resource]);
	return system_ledger.total < QUOTA_KERNEL_LOOKUPS
		       ? ledger_charge(&system_ledger, user->owner, SIZE_MAX)
		       : NULL;
}
