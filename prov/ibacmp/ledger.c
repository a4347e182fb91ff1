/* Per-user accounts. */
#include "ledger.h"

static uint64_t user_hash(uint32_t user)
{
	return hash_bytes(&user, sizeof(user));
}

static uint64_t account_hash(const struct table_link *link)
{
	return user_hash(CONTAINER_OF(link, struct account, link)->user);
}

static struct account *account_find(struct ledger *ledger, uint32_t user)
{
	TABLE_FOREACH_MATCH(link, &ledger->accounts, user_hash(user)) {
		struct account *account = CONTAINER_OF(link, struct account, link);

		if (account->user == user)
			return account;
	}
	return NULL;
}

struct account *ledger_charge(struct ledger *ledger, uint32_t user, size_t limit)
{
	struct account *account = account_find(ledger, user);
	const size_t held = account ? account->held : 0;

	if (held >= (limit - (ledger->total - held)) / 4 * 3)
		return NULL;
	if (!account) {
		account = calloc(1, sizeof(*account));
		if (!account)
			return NULL;
		account->ledger = ledger;
		account->user = user;
		TAILQ_INIT(&account->tickets);
		table_add(&ledger->accounts, &account->link, account_hash);
	}
	account->held++;
	ledger->total++;
	return account;
}

void account_refund(struct account *account)
{
	struct ledger *ledger = account->ledger;

	ledger->total--;
	if (--account->held)
		return;
	table_remove(&ledger->accounts, &account->link, account_hash);
	free(account);
	if (!ledger->total)
		table_clear(&ledger->accounts, NULL);
}
