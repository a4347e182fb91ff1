#include "pacer.h"

#include "../settings.h"

enum {
	OUTSTANDING_MS = 50
};

static void slot_make_idle(struct pacer *pacer, struct pacer_slot *slot)
{
	if (pacer_is_waiting(slot)) {
		account_refund(ticket_remove(&slot->ticket));
	} else if (slot->is_outstanding) {
		TAILQ_REMOVE(&pacer->outstanding, slot, link);
		pacer->outstanding_count--;
	}
	slot->is_outstanding = false;
}

static void slot_send(struct pacer *pacer, struct pacer_slot *slot)
{
	struct peer_message request = slot->request;

	slot_make_idle(pacer, slot);
	slot->is_outstanding = true;
	slot->sends++;
	slot->sent_ms = turn_ms();
	TAILQ_INSERT_TAIL(&pacer->outstanding, slot, link);
	pacer->outstanding_count++;
	groups_ask(pacer->groups, NULL, &request);
	task_wake(slot->task);
}

static void pacer_run(struct task *task)
{
	struct pacer *pacer = CONTAINER_OF(task, struct pacer, task);
	struct pacer_slot *oldest;

	while ((oldest = TAILQ_FIRST(&pacer->outstanding)) &&
	       turn_ms() >= oldest->sent_ms + OUTSTANDING_MS)
		slot_make_idle(pacer, oldest);
	while (ledger_has_tickets(&pacer->waiting)) {
		if (!groups_get_ready(pacer->groups)) {
			waiter_join(&pacer->for_groups, &pacer->groups->waiters, task);
			return;
		}
		if (pacer->outstanding_count >= settings.resolve_depth) {
			task_wake_at(task,
				     TAILQ_FIRST(&pacer->outstanding)->sent_ms + OUTSTANDING_MS);
			return;
		}
		slot_send(pacer, CONTAINER_OF(ledger_next_ticket(&pacer->waiting),
					      struct pacer_slot, ticket));
	}
}

void pacer_init(struct pacer *pacer, struct groups *groups)
{
	*pacer = (struct pacer){.task.run = pacer_run, .groups = groups};
	TAILQ_INIT(&pacer->outstanding);
}

void pacer_destroy(struct pacer *pacer)
{
	waiter_leave(&pacer->for_groups);
	task_stop(&pacer->task);
}

void pacer_submit(struct pacer *pacer, struct pacer_slot *slot, uint32_t user)
{
	if (!pacer_is_waiting(slot) || slot->ticket.account->user != user) {
		slot_make_idle(pacer, slot);
		ticket_queue(&slot->ticket, must(ledger_charge(&pacer->waiting, user, SIZE_MAX)));
	}
	task_wake(&pacer->task);
}

void pacer_cancel(struct pacer *pacer, struct pacer_slot *slot)
{
	if (slot->is_outstanding)
		task_wake(&pacer->task);
	slot_make_idle(pacer, slot);
}
