#include "exchange.h"

static void reply_arrived(struct acm_sa_mad *mad)
{
	struct sa_exchange *exchange = mad->context;

	if (!exchange) {
		acm_free_sa_mad(mad);
		return;
	}
	turn_begin();
	exchange->has_reply = true;
	task_wake(exchange->task);
	turn_end();
}

bool sa_exchange_start(struct sa_exchange *exchange, const struct acm_endpoint *endpoint,
		       const struct umad_sa_packet *packet, uint32_t user, struct task *task)
{
	struct acm_sa_mad *mad = acm_alloc_sa_mad(endpoint, exchange, reply_arrived);

	sa_exchange_end(exchange);
	if (!mad)
		return false;
	mad->sa_mad = *packet;
	if (acm_send_sa_mad_for(mad, user)) {
		acm_free_sa_mad(mad);
		return false;
	}
	*exchange = (struct sa_exchange){.mad = mad, .task = task};
	return true;
}

void sa_exchange_end(struct sa_exchange *exchange)
{
	if (exchange->has_reply)
		acm_free_sa_mad(exchange->mad);
	else if (exchange->mad)
		exchange->mad->context = NULL;
	*exchange = (struct sa_exchange){0};
}
