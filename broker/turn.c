#include "broker/turn.h"

#include "broker/admin/admin.h"
#include "broker/admin/reload.h"
#include "broker/base/broker.h"
#include "broker/clients/client.h"
#include "broker/clients/kernel.h"
#include "broker/resolve/request.h"
#include "broker/worker_messages.h"
#include "broker/workers/reconcile.h"

void turn_finish(void)
{
	worker_messages_serve();
	while (reconcile_if_due()) {
		requests_review();
		admin_review();
		reload_review();
	}
	kernel_serve();
	loop.has_work = clients_serve();
	admin_review_events();
}

void broker_turn(void)
{
	loop_turn(&loop);
	turn_finish();
}
