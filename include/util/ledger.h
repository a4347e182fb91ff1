/*
 * Counts what each user holds of one resource, so that none can take it all, and lets users take
 * turns at what they queue for. A zeroed ledger is empty.
 */
#ifndef UTIL_LEDGER_H
#define UTIL_LEDGER_H

#include <util/table.h>

struct ledger {
	struct table accounts;
	size_t total;
	TAILQ_HEAD(, account) turns; /* those with tickets */
};

/* Exists while its user holds something. Keep the pointer in the thing that it pays for. */
struct account {
	struct table_link link;
	struct ledger *ledger;
	uint64_t user;
	size_t held;
	TAILQ_ENTRY(account) turn;
	TAILQ_HEAD(, ticket) tickets;
};

/* A place in the queue. A zeroed ticket is not in it. */
struct ticket {
	TAILQ_ENTRY(ticket) link;
	struct account *account; /* while it waits */
};

static inline uint64_t account_hash(const struct table_link *link)
{
	return hash_bytes(&((const struct account *)link)->user, sizeof(uint64_t));
}

static inline struct account *ledger_find(struct ledger *ledger, uint64_t user)
{
	TABLE_FOREACH_MATCH(link, &ledger->accounts, hash_bytes(&user, sizeof(user)))
		if (((struct account *)link)->user == user)
			return (struct account *)link;
	return NULL;
}

/*
 * Charges for one more. NULL if memory is short, or the user already has three quarters of what
 * the others leave of `limit`, so that there is always some for a newcomer.
 */
static inline struct account *ledger_charge(struct ledger *ledger, uint64_t user, size_t limit)
{
	struct account *account = ledger_find(ledger, user);
	const size_t held = account ? account->held : 0;
	const size_t left = limit - MIN(limit, ledger->total - held);

	if (held >= left / 4 * 3 + left % 4 * 3 / 4)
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
	if (!ledger->total++)
		TAILQ_INIT(&ledger->turns);
	account->held++;
	return account;
}

static inline void account_refund(struct account *account)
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

/* The caller keeps a charge on `account` until the ticket has left the queue. */
static inline void ticket_queue(struct ticket *ticket, struct account *account)
{
	if (TAILQ_EMPTY(&account->tickets))
		TAILQ_INSERT_TAIL(&account->ledger->turns, account, turn);
	TAILQ_INSERT_TAIL(&account->tickets, ticket, link);
	ticket->account = account;
}

/* Returns the account under which it was waiting, or NULL if it was not. */
static inline struct account *ticket_remove(struct ticket *ticket)
{
	struct account *account = ticket->account;

	if (!account)
		return NULL;
	TAILQ_REMOVE(&account->tickets, ticket, link);
	if (TAILQ_EMPTY(&account->tickets))
		TAILQ_REMOVE(&account->ledger->turns, account, turn);
	ticket->account = NULL;
	return account;
}

static inline bool ledger_has_tickets(const struct ledger *ledger)
{
	return !TAILQ_EMPTY(&ledger->turns);
}

/* The oldest ticket of the user whose turn it is, still queued, or NULL. That uses up the turn. */
static inline struct ticket *ledger_next_ticket(struct ledger *ledger)
{
	struct account *account = TAILQ_FIRST(&ledger->turns);

	if (!account)
		return NULL;
	TAILQ_REMOVE(&ledger->turns, account, turn);
	TAILQ_INSERT_TAIL(&ledger->turns, account, turn);
	return TAILQ_FIRST(&account->tickets);
}

#endif
