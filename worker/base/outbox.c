#include "worker/base/outbox.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "worker/base/objects.h"

enum {
	/* Statistics leave after this long, or ahead of an answer until answers come fast. */
	STATISTICS_DELAY_MS = 100,
	STATISTICS_AHEAD_OF_ANSWERS = 32
};

static void doorbell_rang(struct watch *watch, uint32_t events);
static void statistics_due(struct timer *timer);

static struct {
	TAILQ_HEAD(items, outbox_item) items;
	size_t revocations;
	bool owes_full_revocation;
	pthread_t main_thread;
	struct watch doorbell;
	bool has_rung;
	struct timer statistics_timer;
	unsigned statistics_sent; /* since the timer last fired */
	_Atomic uint64_t counters[ACM_MAX_COUNTER];
} outbox = {
	.items = TAILQ_HEAD_INITIALIZER(outbox.items),
	.doorbell = {-1, EPOLLIN, doorbell_rang},
	.statistics_timer = {.expired = statistics_due},
};

struct sa_statistics outbox_statistics;

int outbox_open(void)
{
	outbox.main_thread = pthread_self();
	outbox.doorbell.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return outbox.doorbell.fd < 0 ? -errno : loop_add(&worker.loop, &outbox.doorbell);
}

static bool on_main_thread(void)
{
	return pthread_equal(pthread_self(), outbox.main_thread);
}

static void ring(void)
{
	if (!outbox.has_rung)
		outbox.has_rung = !eventfd_write(outbox.doorbell.fd, 1);
}

void outbox_add(struct outbox_item *item)
{
	TAILQ_INSERT_TAIL(&outbox.items, item, link);
	if (!on_main_thread())
		ring();
}

/* Needs the lock. */
static bool sa_status_is_urgent(void)
{
	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		if (port->sa.state != port->reported_sa_state || port->sa.pings_ended)
			return true;
	return false;
}

void outbox_statistics_changed(void)
{
	const bool is_urgent = sa_status_is_urgent();

	if (!is_urgent && is_zero(&outbox_statistics, sizeof(outbox_statistics)))
		return;
	if (!on_main_thread())
		ring();
	else if (is_urgent || !timer_is_running(&outbox.statistics_timer))
		timer_start(&worker.loop, &outbox.statistics_timer,
			    is_urgent ? 0 : STATISTICS_DELAY_MS);
}

static void send_sa_status(struct port *port)
{
	unsigned pings_ended;
	bool has_changed;

	IPC_BODY(SA_STATUS, status);
	worker_lock();
	status.port = port->object.id;
	status.state = (uint8_t)port->sa.state;
	memcpy(status.errors, port->sa.errors, sizeof(status.errors));
	memset(port->sa.errors, 0, sizeof(port->sa.errors));
	has_changed = port->sa.state != port->reported_sa_state;
	port->reported_sa_state = port->sa.state;
	pings_ended = port->sa.pings_ended;
	port->sa.pings_ended = 0;
	worker_unlock();
	status.ends_probe = pings_ended > 0;
	if (has_changed || pings_ended || !is_zero(status.errors, sizeof(status.errors)))
		broker_send(IPC(SA_STATUS, &status));
}

static void send_statistics(void)
{
	static const struct sa_statistics none;
	struct sa_statistics statistics;

	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		send_sa_status(port);
	worker_lock();
	statistics = outbox_statistics;
	outbox_statistics = none;
	worker_unlock();
	if (memcmp(&statistics, &none, sizeof(none))) {
		outbox.statistics_sent++;
		broker_send(IPC(SA_STATISTICS, &statistics));
	}
}

static void statistics_due(struct timer *timer UNUSED)
{
	send_statistics();
	outbox.statistics_sent = 0;
}

static void doorbell_rang(struct watch *watch, uint32_t events UNUSED)
{
	eventfd_t rings;

	worker_lock();
	eventfd_read(watch->fd, &rings);
	outbox.has_rung = false;
	worker_unlock();
	outbox_flush();
	worker_lock();
	outbox_statistics_changed();
	worker_unlock();
}

static void read_counters(struct ipc_answer *answer, const struct endpoint *endpoint)
{
	/* As much room as the count can describe, for a provider that has more counters than we. */
	uint64_t values[UINT8_MAX];
	uint8_t count = 0;

	if (endpoint && worker.provider.query_perf) {
		worker.provider.query_perf(endpoint->object.context, values, &count);
		answer->endpoint = endpoint->object.id;
	}
	for (size_t i = 0; i < ACM_MAX_COUNTER; i++) {
		answer->endpoint_counters[i] = i < count ? be64toh(values[i]) : 0;
		answer->worker_counters[i] = outbox.counters[i];
	}
}

static void send_answer(const struct outbox_item *item)
{
	IPC_BODY(ANSWER, answer);
	answer.id = item->id;
	answer.lease_end_ms = item->lease_end_ms;
	answer.any_service = item->any_service;
	answer.status = item->status;
	answer.path = item->path;
	answer.trace = item->trace;
	answer.steps = item->steps;
	read_counters(&answer, object_find(OBJECT_ENDPOINT, item->endpoint));
	broker_send(IPC(ANSWER, &answer));
}

static void send_revocation(uint64_t endpoint, const union ibv_gid *dgid)
{
	const struct ipc_revoke revoke = {endpoint, *dgid};

	broker_send(IPC(REVOKE, &revoke));
}

void outbox_flush(void)
{
	struct items items = TAILQ_HEAD_INITIALIZER(items);
	bool owes_full_revocation;

	worker_lock();
	TAILQ_CONCAT(&items, &outbox.items, link);
	owes_full_revocation = outbox.owes_full_revocation;
	outbox.owes_full_revocation = false;
	outbox.revocations = 0;
	worker_unlock();

	if (!TAILQ_EMPTY(&items) && outbox.statistics_sent < STATISTICS_AHEAD_OF_ANSWERS)
		send_statistics();
	QUEUE_FOREACH_SAFE(item, &items, link) {
		if (item->is_revocation)
			send_revocation(item->endpoint, &item->dgid);
		else
			send_answer(item);
		free(item);
	}
	if (owes_full_revocation)
		send_revocation(0, &(union ibv_gid){0});
}

void acm_revoke_leases(const struct acm_endpoint *public, const union ibv_gid *dgid)
{
	const struct endpoint *endpoint;

	worker_lock();
	endpoint = endpoint_from_public(public);
	/* The leases of an endpoint that has closed ended with it. */
	if (endpoint || !public) {
		struct outbox_item *item = outbox.revocations++ < OUTBOX_MAX_REVOCATIONS
						   ? calloc(1, sizeof(*item))
						   : NULL;

		if (item) {
			item->is_revocation = true;
			item->endpoint = endpoint ? endpoint->object.id : 0;
			item->dgid = dgid ? *dgid : (union ibv_gid){0};
			outbox_add(item);
		} else {
			outbox.owes_full_revocation = true;
		}
	}
	worker_unlock();
}

void acm_count_probe(enum acm_probe outcome)
{
	if ((unsigned)outcome >= ACM_PROBE_COUNT)
		return;
	worker_lock();
	outbox_statistics.probes[outcome]++;
	outbox_statistics_changed();
	worker_unlock();
}

void acm_increment_counter(int type)
{
	if (type >= 0 && type < ACM_MAX_COUNTER)
		outbox.counters[type]++;
}
