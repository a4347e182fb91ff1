/*
 * What a worker may say. The message table has checked the shape; this checks the meaning. A
 * message may cross a close, so naming what is gone is no offence. Naming another's is.
 */
#include "broker/worker_messages.h"

#include <seccomp.h>

#include <util/key.h>

#include "broker/admin/admin.h"
#include "broker/base/broker.h"
#include "broker/base/events.h"
#include "broker/resolve/request.h"
#include "broker/workers/binding.h"
#include "broker/workers/grants.h"
#include "broker/workers/heartbeat.h"
#include "broker/workers/lease.h"
#include "broker/workers/neighbours.h"
#include "broker/workers/provider.h"

/* Sets `*binding` to NULL if it has been closed since. */
static int find_own(const struct provider *provider, uint64_t id, struct binding **binding)
{
	*binding = binding_find(id);
	return (*binding ? (*binding)->provider == provider : binding_id_was_issued(id)) ? 0
											 : -EPERM;
}

static int find_own_endpoint(const struct provider *provider, uint64_t id, struct binding **binding)
{
	const int error = find_own(provider, id, binding);

	return !error && *binding && (*binding)->identity.kind != BINDING_ENDPOINT ? -EPERM : error;
}

static int on_hello(struct provider *provider, const struct ipc_hello *hello)
{
	if (provider_take_name(provider, hello->name)) {
		provider->hello = *hello;
		provider_on_ready(provider);
	}
	return 0;
}

static int on_blocked(struct provider *provider, uint64_t number)
{
	AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)number);

	provider_fail(provider, "the sandbox blocked the system call %s (%d)%s",
		      name ? name : "unknown", (int)number, grants_hint(name));
	return 0;
}

static int on_done(struct provider *provider, const struct ipc_done *done)
{
	struct binding *binding = NULL;

	if (provider->calls_done == provider->calls_sent ||
	    (done->id && find_own(provider, done->id, &binding)))
		return -EPERM;
	provider->calls_done++;
	if (binding && done->error)
		binding->error = done->error <= EHWPOISON ? -(int)done->error : -EIO;
	if (bindings_release_ports() || provider->calls_done == provider->calls_sent)
		providers_have_changed = true;
	heartbeat_note_work(provider);
	return 0;
}

static int on_answer(struct provider *provider, const struct ipc_answer *answer)
{
	struct binding *binding = NULL;

	if (answer->endpoint && find_own_endpoint(provider, answer->endpoint, &binding))
		return -EPERM;
	if (binding)
		counters_add_growth(binding->endpoint->counters, binding->reported,
				    answer->endpoint_counters, 0);
	provider->has_answered = true;
	heartbeat_note_work(provider);
	return request_answer(provider, answer);
}

static int on_revoke(const struct provider *provider, const struct ipc_revoke *revoke)
{
	const union ibv_gid *dgid =
		is_zero(&revoke->dgid, sizeof(revoke->dgid)) ? NULL : &revoke->dgid;
	struct binding *binding = NULL;

	if (!revoke->endpoint) {
		while ((binding = binding_next_endpoint(provider, binding)))
			leases_revoke(binding, dgid);
		return 0;
	}
	if (find_own_endpoint(provider, revoke->endpoint, &binding))
		return -EPERM;
	if (binding)
		leases_revoke(binding, dgid);
	return 0;
}

static int on_sa_statistics(struct sa_statistics *sums, const struct sa_statistics *more)
{
	sums->sent += more->sent;
	sums->packets += more->packets;
	for (size_t i = 0; i < ACM_PROBE_COUNT; i++)
		sums->probes[i] += more->probes[i];
	sums->timeouts += more->timeouts;
	sums->busy += more->busy;
	sums->reports += more->reports;
	sums->latency_sum_us += more->latency_sum_us;
	for (size_t i = 0; i < SA_LATENCY_BUCKETS; i++)
		sums->latency[i] += more->latency[i];
	return 0;
}

static int on_find_neighbour(const struct provider *provider, const struct ipc_neighbour *wanted)
{
	const struct acm_key ip = key_make(wanted->ip.type, wanted->ip.bytes);
	struct binding *binding;

	if (!key_is_ip(&ip) || find_own_endpoint(provider, wanted->endpoint, &binding))
		return -EPERM;
	if (binding)
		neighbours_find(binding->endpoint, &ip);
	return 0;
}

/* Tells of a change for the worse, and of its end, whichever SM or worker ends it. */
static void port_note_sa(struct port *port, bool is_failing, const char *state)
{
	if (port->sa_was_failing == is_failing)
		return;
	port->sa_was_failing = is_failing;
	log_from(&port->provider->log, is_failing ? LOG_WARNING : LOG_NOTICE,
		 "%s port %d: the SA at LID %d %s", port->adapter->name, port->number, port->sm.lid,
		 state);
	event_add(EVENT_SM, EVENT_NO_USER, "%s port %d: the SA at LID %d %s", port->adapter->name,
		  port->number, port->sm.lid, state);
}

static int on_sa_status(const struct provider *provider, const struct ipc_sa_status *report)
{
	static const char *const states[] = {[SA_ANSWERING] = "answers again",
					     [SA_SILENT] = "does not answer",
					     [SA_ABSENT] = "is not running on the SM's port"};
	struct binding *binding;
	struct port *port = NULL;

	if (report->state >= SA_STATE_COUNT || find_own(provider, report->port, &binding))
		return -EPERM;
	while (binding && (port = host_next_port(port)) && port->binding != binding)
		continue;
	if (!port)
		return 0;
	for (size_t i = 0; i < SA_ERROR_COUNT; i++)
		port->sa_errors[i] += report->errors[i];
	if (report->state != SA_UNKNOWN) {
		port_note_sa(port, report->state != SA_ANSWERING, states[report->state]);
		port->sa_heard_ms = turn_ms(&loop);
	}
	port->sa_state = report->state;
	port->sa_probes_ended += report->ends_probe != 0;
	if (report->ends_probe)
		admin_review();
	return 0;
}

static int on_endpoint_status(const struct provider *provider,
			      const struct ipc_endpoint_status *report)
{
	struct binding *binding;

	if (report->status.join >= ACM_MEMBERSHIP_COUNT ||
	    report->path_status.qkey >= ACM_QKEY_COUNT ||
	    find_own_endpoint(provider, report->endpoint, &binding))
		return -EPERM;
	/* A report from before a re-registration says nothing of the new SM. */
	if (binding && provider->calls_done + 1 >= binding->reregistered_by_call) {
		binding->status = report->status;
		binding->path_status = report->path_status;
		binding->has_status = true;
	}
	return 0;
}

static int on_event(const struct provider *provider, const struct ipc_event *event)
{
	struct binding *binding;

	if (event->kind >= ACM_EVENT_COUNT ||
	    find_own_endpoint(provider, event->endpoint, &binding))
		return -EPERM;
	if (binding && event->kind == ACM_EVENT_STALE_PATH)
		binding->endpoint->port->has_outdated_routes = true;
	if (binding)
		event_add(event->kind == ACM_EVENT_STALE_PATH ? EVENT_STALE_PATH
							      : EVENT_ADDRESS_MOVED,
			  EVENT_NO_USER, "%s port %d P_Key 0x%04x: %s",
			  binding->endpoint->port->adapter->name, binding->endpoint->port->number,
			  binding->endpoint->pkey, event->text);
	return 0;
}

static int dispatch(struct provider *provider, const struct ipc_message *message)
{
	switch (message->header.type) {
	case IPC_HELLO:
		return on_hello(provider, &message->HELLO);
	case IPC_FATAL:
		provider_fail(provider, "%s", message->FATAL.text);
		return 0;
	case IPC_BLOCKED:
		return on_blocked(provider, message->BLOCKED.value);
	case IPC_SHM_TOO_LARGE:
		return grants_note_too_large(provider);
	case IPC_LOG:
		log_from(&provider->log, LOG_NOTICE + (int)MIN(message->LOG.level, 2), "[%s] %s",
			 provider->name, message->LOG.text);
		return 0;
	case IPC_DONE:
		return on_done(provider, &message->DONE);
	case IPC_PONG:
		if (!provider->awaits_pong)
			return -EPERM;
		heartbeat_note_pong(provider);
		return 0;
	case IPC_ANSWER:
		return on_answer(provider, &message->ANSWER);
	case IPC_REVOKE:
		return on_revoke(provider, &message->REVOKE);
	case IPC_SA_STATISTICS:
		return on_sa_statistics(&provider->sa, &message->SA_STATISTICS);
	case IPC_FIND_NEIGHBOUR:
		return on_find_neighbour(provider, &message->FIND_NEIGHBOUR);
	case IPC_CACHE_PAGE:
		admin_cache_page(provider, &message->CACHE_PAGE);
		return 0;
	case IPC_PROGRESS:
		heartbeat_note_progress(provider);
		return 0;
	case IPC_SA_STATUS:
		return on_sa_status(provider, &message->SA_STATUS);
	case IPC_ENDPOINT_STATUS:
		return on_endpoint_status(provider, &message->ENDPOINT_STATUS);
	case IPC_EVENT:
		return on_event(provider, &message->EVENT);
	default:
		return -EPERM;
	}
}

static void provider_serve(struct provider *provider)
{
	struct ipc_message message;

	while (channel_take(&provider->channel, &message)) {
		if (dispatch(provider, &message))
			provider_fail(provider,
				      "protocol violation: %s for something that it was not given",
				      ipc_type_name(message.header.type));
		/* More is unlikely, and would bring another turn, so the empty read is saved. */
		if (message.header.type == IPC_ANSWER && !provider->requests_open)
			provider->channel.allowance = 0;
	}
}

void worker_messages_serve(void)
{
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		provider_serve(provider);
}
