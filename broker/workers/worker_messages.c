/*
 * What a worker may say. The message table has checked the shape; this checks the meaning. A
 * message may cross a close, so naming what is gone is no offence. Naming another's is.
 */
#include <seccomp.h>

#include <util/key.h>

#include "broker/admin/admin.h"
#include "broker/broker.h"
#include "broker/clients/lease.h"
#include "broker/clients/request.h"
#include "broker/host/neighbour.h"
#include "broker/workers/binding.h"
#include "broker/workers/provider.h"
#include "broker/workers/reconcile.h"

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

	provider_fail(provider, "the sandbox blocked the system call %s (%d)",
		      name ? name : "unknown", (int)number);
	return 0;
}

static int on_done(struct provider *provider, const struct ipc_done *done)
{
	struct binding *binding;

	if (provider->calls_done == provider->calls_sent || find_own(provider, done->id, &binding))
		return -EPERM;
	provider->calls_done++;
	if (binding && done->error)
		binding->error = done->error <= EHWPOISON ? -(int)done->error : -EIO;
	if (bindings_release_ports(provider) && provider->calls_done < provider->calls_sent)
		lifecycle_update();
	else if (provider->calls_done == provider->calls_sent)
		provider_on_calls_done(provider);
	return 0;
}

/* Workers report sums, and only what those have grown by is added. */
static void add_growth(uint64_t *sums, uint64_t *reported, const uint64_t *now, size_t first)
{
	for (size_t i = first; i < ACM_MAX_COUNTER; i++) {
		sums[i] += now[i] > reported[i] ? now[i] - reported[i] : 0;
		reported[i] = now[i];
	}
}

static int on_answer(struct provider *provider, const struct ipc_answer *answer)
{
	struct binding *binding = NULL;

	if (answer->endpoint && find_own_endpoint(provider, answer->endpoint, &binding))
		return -EPERM;
	if (binding)
		add_growth(binding->endpoint->counters, binding->reported,
			   answer->endpoint_counters, 0);
	/* The broker counts resolves and their failures itself. */
	add_growth(totals.counters, provider->reported, answer->worker_counters,
		   ACM_CNTR_ADDR_QUERY);
	provider->has_answered = true;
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
		neighbour_find(binding->endpoint, &ip, wanted->rediscover);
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
	case IPC_LOG:
		log_from(&provider->log, LOG_NOTICE + (int)MIN(message->LOG.level, 2), "[%s] %s",
			 provider->name, message->LOG.text);
		return 0;
	case IPC_DONE:
		return on_done(provider, &message->DONE);
	case IPC_PONG:
		if (!provider->awaits_pong)
			return -EPERM;
		provider_on_pong(provider);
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
	case IPC_SA_STATUS:
	case IPC_ENDPOINT_STATUS:
	case IPC_EVENT:
		return 0;
	default:
		return -EPERM;
	}
}

void worker_message_received(struct channel *channel, struct ipc_message *message, int fd UNUSED)
{
	struct provider *provider = CONTAINER_OF(channel, struct provider, channel);
	const enum ipc_type type = message->header.type;

	/* A ping may be waiting behind a long queue, so work that gets done counts as life. */
	if (provider->awaits_pong && (type == IPC_ANSWER || type == IPC_DONE))
		provider->heard_ms = now_ms();
	if (dispatch(provider, message))
		provider_fail(provider,
			      "protocol violation: %s for something that it was not given",
			      ipc_type_name(type));
}
