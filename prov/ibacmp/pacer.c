/*
 * At most `depth` requests are outstanding. One stops counting when it is answered or after
 * SLOT_MS, not at its timeout, so a name that nobody has does not hold up the next.
 */
#include "pacer.h"

enum {
	SLOT_MS = 50
};

static void slot_make_idle(struct pacer *pacer, struct pacer_slot *slot)
{
	if (pacer_is_waiting(slot)) {
		account_refund(ticket_remove(&slot->ticket));
	} else if (slot->is_sent) {
		TAILQ_REMOVE(&pacer->sent, slot, link);
		pacer->sent_count--;
	}
	slot->is_sent = false;
}

static void pacer_run(void *context)
{
	struct pacer *pacer = context;
	const uint64_t now = acm_now_ms();
	struct pacer_slot *slot;

	while ((slot = TAILQ_FIRST(&pacer->sent)) && now >= slot->sent_ms + SLOT_MS)
		slot_make_idle(pacer, slot);
	while (pacer->is_open && ledger_has_tickets(&pacer->waiting)) {
		if (pacer->sent_count >= pacer->depth) {
			slot = TAILQ_FIRST(&pacer->sent);
			acm_timer_start(pacer->timer, time_left(slot->sent_ms + SLOT_MS, now));
			return;
		}
		slot = CONTAINER_OF(ledger_next_ticket(&pacer->waiting), struct pacer_slot, ticket);
		slot_make_idle(pacer, slot);
		slot->is_sent = true;
		slot->sent_ms = now;
		TAILQ_INSERT_TAIL(&pacer->sent, slot, link);
		pacer->sent_count++;
		slot->send(slot);
	}
}

int pacer_init(struct pacer *pacer, size_t depth)
{
	*pacer = (struct pacer){.depth = depth};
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

void pacer_submit(struct pacer *pacer, struct pacer_slot *slot, uint32_t user)
{
	struct account *account;

	if (pacer_is_waiting(slot) && slot->ticket.account->user == user)
		return;
	slot_make_idle(pacer, slot);
	account = ledger_charge(&pacer->waiting, user, SIZE_MAX);
	if (!account)
		return; /* as if the packet had been lost */
	ticket_queue(&slot->ticket, account);
	pacer_run(pacer);
}

void pacer_cancel(struct pacer *pacer, struct pacer_slot *slot)
{
	const bool makes_room = slot->is_sent;

	slot_make_idle(pacer, slot);
	if (makes_room && ledger_has_tickets(&pacer->waiting))
		acm_timer_start(pacer->timer, 0);
}
