#include "broker/turn.h"

#include "broker/admin/admin.h"
#include "broker/admin/reload.h"
#include "broker/broker.h"
#include "broker/clients/client.h"
#include "broker/clients/kernel.h"
#include "broker/clients/request.h"
#include "broker/workers/lease.h"
#include "broker/workers/neighbours.h"
#include "broker/workers/reconcile.h"

int layers_connect(void)
{
	worker_listener = (struct worker_listener){.answered = request_answer,
						   .revoked = leases_revoke,
						   .cache_page = admin_cache_page,
						   .probe_ended = admin_review};
	return neighbours_watch();
}

void turn_finish(void)
{
	while (reconcile_if_due()) {
		requests_review();
		admin_review();
		reload_review();
	}
	kernel_serve();
	loop.has_work = clients_serve();
}

void broker_turn(void)
{
	loop_turn(&loop);
	turn_finish();
}
