/* Counts what each local user holds, so that none can take everything. A zeroed ledger is empty. */
#ifndef IBACMP_LEDGER_H
#define IBACMP_LEDGER_H

#include "common.h"

struct ledger {
	struct table accounts;
	size_t total;
};

/* Exists while its user holds something. */
struct account {
	struct table_link link;
	struct ledger *ledger;
	uint32_t user;
	size_t held;
	/* For a pacer, which serves the accounts of its ledger in turn. */
	TAILQ_ENTRY(account) turn;
	TAILQ_HEAD(, ticket) tickets;
};

/* NULL if the user already has three quarters of what the others leave of `limit`. */
struct account *ledger_charge(struct ledger *ledger, uint32_t user, size_t limit);
void account_refund(struct account *account);

/* Work that nobody waits for is queued as another user's, so it never delays work that is. */
static inline uint32_t user_in_background(uint32_t user)
{
	return user | 1U << 31;
}

/* Joins, subscriptions and the like. No process has this user id. */
#define USER_PROVIDER UINT32_MAX

#endif
