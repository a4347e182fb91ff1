#include "broker/clients/quota.h"

struct account system_account = {.user = 1};

static struct table accounts;
static size_t used[RESOURCE_COUNT];
static size_t limits[RESOURCE_COUNT] = {
	[RESOURCE_LOOKUP] = QUOTA_MAX_LOOKUPS, [RESOURCE_STORED] = QUOTA_MAX_STORED};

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
	return used[resource];
}

static uint64_t account_hash(const struct table_link *link)
{
	return hash_bytes(&((const struct account *)link)->owner, sizeof(uint64_t));
}

static void forget_if_idle(struct account *account)
{
	if (!account->held[RESOURCE_CONNECTION] && !account->held[RESOURCE_LOOKUP]) {
		table_remove(&accounts, &account->link, account_hash);
		free(account);
	}
}

static struct account *account_find_or_add(uint64_t owner)
{
	struct account *account;

	TABLE_FOREACH_MATCH(link, &accounts, hash_bytes(&owner, sizeof(owner)))
		if (((struct account *)link)->owner == owner)
			return (struct account *)link;
	account = calloc(1, sizeof(*account));
	if (account) {
		account->owner = owner;
		/* The same from one connection to the next, and never the daemon's 0 or 1. */
		account->user = (uint32_t)(hash_bytes(&owner, sizeof(owner)) >> 34) | 2;
		table_add(&accounts, &account->link, account_hash);
	}
	return account;
}

struct account *quota_connect(uint64_t owner)
{
	struct account *account = account_find_or_add(owner);

	if (account && !quota_charge(account, RESOURCE_CONNECTION)) {
		forget_if_idle(account);
		return NULL;
	}
	return account;
}

bool quota_charge(struct account *account, enum resource resource)
{
	size_t *held = &account->held[resource];

	if (account == &system_account) {
		if (*held >= QUOTA_KERNEL_LOOKUPS)
			return false;
	} else {
		if (*held >= (limits[resource] - (used[resource] - *held)) * 3 / 4)
			return false;
		used[resource]++;
	}
	++*held;
	return true;
}

void quota_refund(struct account *account, enum resource resource)
{
	account->held[resource]--;
	if (account != &system_account) {
		used[resource]--;
		forget_if_idle(account);
	}
}
