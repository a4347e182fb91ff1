/*
 * At most `depth` requests are outstanding. One stops counting when it is answered or after
 * SLOT_MS, not at its timeout, so a name that nobody has does not hold up the next.
 */
#include "pacer.h"

enum {
	SLOT_MS = 50
};

static void ticket_make_idle(struct pacer *pacer, struct ticket *ticket)
{
	struct account *account = ticket->account;

	if (account) {
		TAILQ_REMOVE(&account->tickets, ticket, link);
		if (TAILQ_EMPTY(&account->tickets))
			TAILQ_REMOVE(&pacer->turns, account, turn);
		account_refund(account);
	} else if (ticket->is_sent) {
		TAILQ_REMOVE(&pacer->sent, ticket, link);
		pacer->sent_count--;
	}
	ticket->account = NULL;
	ticket->is_sent = false;
}

static void pacer_run(void *context)
{
	struct pacer *pacer = context;
	const uint64_t now = acm_now_ms();
	struct ticket *ticket;

	while ((ticket = TAILQ_FIRST(&pacer->sent)) && now >= ticket->sent_ms + SLOT_MS)
		ticket_make_idle(pacer, ticket);
	while (pacer->is_open && !TAILQ_EMPTY(&pacer->turns)) {
		struct account *account = TAILQ_FIRST(&pacer->turns);

		if (pacer->sent_count >= pacer->depth) {
			ticket = TAILQ_FIRST(&pacer->sent);
			acm_timer_start(pacer->timer, time_left(ticket->sent_ms + SLOT_MS, now));
			return;
		}
		TAILQ_REMOVE(&pacer->turns, account, turn);
		TAILQ_INSERT_TAIL(&pacer->turns, account, turn);
		ticket = TAILQ_FIRST(&account->tickets);
		ticket_make_idle(pacer, ticket);
		ticket->is_sent = true;
		ticket->sent_ms = now;
		TAILQ_INSERT_TAIL(&pacer->sent, ticket, link);
		pacer->sent_count++;
		pacer->send(ticket);
	}
}

int pacer_init(struct pacer *pacer, size_t depth, void (*send)(struct ticket *ticket))
{
	*pacer = (struct pacer){.depth = depth, .send = send};
	TAILQ_INIT(&pacer->turns);
	TAILQ_INIT(&pacer->sent);
	pacer->timer = acm_timer_new(pacer_run, pacer);
	return pacer->timer ? 0 : -ENOMEM;
}

void pacer_destroy(struct pacer *pacer)
{
	if (pacer->timer)
		acm_timer_free(pacer->timer);
}

void pacer_set_open(struct pacer *pacer, bool is_open)
{
	pacer->is_open = is_open;
	pacer_run(pacer);
}

void pacer_submit(struct pacer *pacer, struct ticket *ticket, uint32_t user)
{
	struct account *account;

	if (ticket->account && ticket->account->user == user)
		return;
	ticket_make_idle(pacer, ticket);
	account = ledger_charge(&pacer->ledger, user, SIZE_MAX);
	if (!account)
		return; /* as if the packet had been lost */
	if (TAILQ_EMPTY(&account->tickets))
		TAILQ_INSERT_TAIL(&pacer->turns, account, turn);
	TAILQ_INSERT_TAIL(&account->tickets, ticket, link);
	ticket->account = account;
	pacer_run(pacer);
}

void pacer_cancel(struct pacer *pacer, struct ticket *ticket)
{
	const bool frees_slot = ticket->is_sent;

	ticket_make_idle(pacer, ticket);
	if (frees_slot && !TAILQ_EMPTY(&pacer->turns))
		acm_timer_start(pacer->timer, 0);
}
