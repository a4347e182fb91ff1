#include "broker/admin/report.h"

#include <stdio.h>

#include "broker/admin/admin.h"
#include "broker/admin/gone.h"
#include "broker/admin/health.h"
#include "broker/admin/reload.h"
#include "broker/admin/session.h"
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/confinement.h"
#include "broker/base/monitor_link.h"
#include "broker/clients/client.h"
#include "broker/clients/kernel.h"
#include "broker/host/addresses.h"
#include "broker/resolve/request.h"
#include "broker/workers/binding.h"
#include "broker/workers/lease.h"
#include "broker/workers/reconcile.h"
#include "ipc/paths.h"

static uint64_t started_ms;

void report_start(void)
{
	started_ms = now_ms();
}

void report_note(void *channel, const char *text)
{
	IPC_BODY(ADMIN_NOTE, note);

	COPY_TEXT(note.text, text);
	if (*text)
		channel_send(channel, IPC(ADMIN_NOTE, &note));
}

static void describe_process(struct admin_process *record, const struct confinement *confinement)
{
	record->pid = confinement->pid;
	record->uid = confinement->uid;
	record->layers = confinement->layers;
	record->capabilities = confinement->capabilities;
}

static void report_daemon(struct channel *channel)
{
	IPC_BODY(ADMIN_DAEMON, record);

	COPY_TEXT(record.version, IBACM_VERSION);
	record.pid = (uint32_t)getpid();
	record.log_level = log_level;
	record.uptime_ms = now_ms() - started_ms;
	record.clients = quota_used(RESOURCE_CONNECTION) - session_count_users();
	record.client_limit = quota_limit(RESOURCE_CONNECTION);
	record.clients_refused = clients_refused();
	record.requests_in_flight = totals.in_flight;
	record.served = totals.served;
	record.served_without_sa = totals.served_without_sa;
	record.kernel = (uint8_t)kernel_state();
	record.monitor_is_stalled = record.kernel == KERNEL_MONITOR_STALLED || monitor_is_overdue();
	record.leases = lease_count();
	record.lease_hits = totals.lease_hits;
	record.kernel_requests = totals.kernel_requests;
	record.left_to_kernel = totals.left_to_kernel;
	memcpy(record.waits, totals.waits, sizeof(record.waits));
	record.wait_sum_us = totals.wait_sum_us;
	describe_process(&record.broker, broker_confinement());
	describe_process(&record.monitor, monitor_confinement());
	memcpy(record.results, totals.results, sizeof(record.results));
	memcpy(record.counters, totals.counters, sizeof(record.counters));
	reload_describe(&record.reload);
	channel_send(channel, IPC(ADMIN_DAEMON, &record));
}

static enum provider_state provider_state(const struct provider *provider)
{
	if (provider->goal != GOAL_RUN)
		return PROVIDER_STOPPED;
	if (provider_is_running(provider))
		return provider->calls_done || !provider->calls_sent ? PROVIDER_RUNNING
								     : PROVIDER_STARTING;
	return provider_is_coming(provider) ? PROVIDER_STARTING : PROVIDER_BACKOFF;
}

static void report_provider(struct channel *channel, const struct provider *provider)
{
	const uint64_t now = turn_ms(&loop);
	IPC_BODY(ADMIN_PROVIDER, record);

	COPY_TEXT(record.name, provider->name);
	COPY_TEXT(record.file, provider->path);
	COPY_TEXT(record.last_failure, provider->last_failure);
	record.state = provider_state(provider);
	record.uid = worker_user.uid;
	if (provider->phase == WORKER_STARTING || provider_is_running(provider)) {
		record.pid = (uint32_t)provider->pid;
		record.uptime_ms = now - provider->started_ms;
	}
	record.layers = provider_is_running(provider) ? provider->hello.layers : 0;
	record.restarts = provider->starts - 1;
	record.failures = provider->failures;
	record.last_failure_age_ms = provider->failures ? now - provider->failed_ms : 0;
	if (provider->phase == WORKER_ABSENT && provider->timer.due_ms > now)
		record.retry_in_ms = provider->timer.due_ms - now;
	record.sa = provider->sa;
	record.grants.umad = provider->grants.umad;
	record.grants.shm_size = provider->grants.shm_size;
	COPY_TEXT(record.grants.shm_prefix, provider->grants.shm_prefix);
	memcpy(record.refusals, provider->refusals, sizeof(record.refusals));
	channel_send(channel, IPC(ADMIN_PROVIDER, &record));
}

static void report_port(struct channel *channel, const struct port *port)
{
	IPC_BODY(ADMIN_PORT, record);

	COPY_TEXT(record.device, port->adapter->name);
	COPY_TEXT(record.provider, port->provider ? port->provider->name : "");
	COPY_TEXT(record.problem, port_problem(port));
	record.number = port->number;
	record.state = port->state;
	record.is_infiniband = port->is_infiniband;
	record.gets_reports = port->binding && port->binding->gets_reports;
	record.sm_changes = port->sm_changes;
	memcpy(record.sa_errors, port->sa_errors, sizeof(record.sa_errors));
	if (!record.problem[0]) {
		record.sa_state = port->sa_state;
		record.sa_age_ms = turn_ms(&loop) - port->sa_heard_ms;
		record.probe_age_ms = health_probe_age_ms(port);
		record.failed_self_test = health_failed_self_test(port);
	}
	if (port_is_usable(port)) {
		record.has_failed = !port->provider || (port->binding && port->binding->error);
		record.gid = port->gids[0];
		record.lid = port->lid;
		record.sm_lid = port->sm.lid;
	}
	channel_send(channel, IPC(ADMIN_PORT, &record));
}

static void report_endpoint(struct channel *channel, const struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;
	const char *problem = port_problem(port);
	IPC_BODY(ADMIN_ENDPOINT, record);

	if (!endpoint->binding && STAILQ_EMPTY(&endpoint->addresses)) {
		problem = "it has no address";
	} else if (!*problem) {
		problem = endpoint_failure(endpoint);
		record.has_failed = *problem != '\0';
	}
	if (endpoint->binding && endpoint->binding->has_status) {
		record.has_status = true;
		record.status = endpoint->binding->status;
		record.paths = endpoint->binding->path_status;
	}
	record.id = endpoint->binding && !endpoint->binding->error ? endpoint->binding->id : 0;
	COPY_TEXT(record.device, port->adapter->name);
	COPY_TEXT(record.provider, port->provider ? port->provider->name : "");
	COPY_TEXT(record.problem, problem);
	memcpy(record.counters, endpoint->counters, sizeof(record.counters));
	record.pkey = endpoint->pkey;
	record.port = port->number;
	channel_send(channel, IPC(ADMIN_ENDPOINT, &record));
}

static void report_endpoints(struct channel *channel, bool with_addresses)
{
	for (const struct endpoint *endpoint = NULL; (endpoint = host_next_endpoint(endpoint));) {
		report_endpoint(channel, endpoint);
		for (const struct address *address = STAILQ_FIRST(&endpoint->addresses);
		     address && with_addresses; address = STAILQ_NEXT(address, sibling)) {
			IPC_BODY(ADMIN_ADDRESS, record);

			record.type = address->key.type;
			COPY_TEXT(record.text, address->text);
			COPY_TEXT(record.interface,
				  address->label[0] ? address->label : address->interface);
			channel_send(channel, IPC(ADMIN_ADDRESS, &record));
		}
	}
}

void report_status(struct channel *channel, bool with_addresses)
{
	report_daemon(channel);
	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		report_provider(channel, provider);
	for (const struct port *port = NULL; (port = host_next_port(port));)
		report_port(channel, port);
	report_note(channel, host_lack());
	report_note(channel, host.problem);
	providers_explain(report_note, channel);
	names_explain(report_note, channel);
	for (const struct endpoint *endpoint = NULL; (endpoint = host_next_endpoint(endpoint));)
		report_note(channel, endpoint_failure(endpoint));
	report_endpoints(channel, with_addresses);
	gone_report(channel);
}
