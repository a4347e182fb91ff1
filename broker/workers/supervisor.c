/*
 * The life of a worker: its start, its end, and when the next one starts. enum worker_phase has the
 * states, and each has one deadline. A worker has gone when its last words have been read and the
 * monitor has reaped it, which happen in either order.
 */
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "broker/base/broker.h"
#include "broker/base/events.h"
#include "broker/host/host.h"
#include "broker/workers/grants.h"
#include "broker/workers/heartbeat.h"
#include "broker/workers/provider.h"

enum {
	START_MS = 30000,
	RETIRE_MS = 1000,
	REAP_MS = 2000,
	MONITOR_RECHECK_MS = 1000,
	/* A failure is early unless the worker lived this long, or that long and was of use. */
	HEALTHY_MS = 1000,
	USEFUL_MS = 100,
	FIRST_BACKOFF_MS = 100,
	LAST_BACKOFF_MS = 30000,
};

bool providers_have_changed;

static void worker_start(struct provider *provider);

/* Whatever the worker had open is unbound, and its requests are placed again. */
static void worker_kill(struct provider *provider, bool failed)
{
	if (provider->phase == WORKER_DYING || provider->phase == WORKER_ABSENT)
		return;
	monitor_kill(&provider->process);
	monitor_cancel(&provider->call);
	channel_close(&provider->channel);
	channel_close(&provider->calls);
	provider->has_failed = failed && provider->phase != WORKER_RETIRING;
	if (provider->has_failed) {
		const uint64_t lived = turn_ms(&loop) - provider->started_ms;
		const bool healthy = provider->phase == WORKER_RUNNING &&
				     provider->calls_done == provider->calls_sent &&
				     lived >= (provider->has_answered ? USEFUL_MS : HEALTHY_MS);

		provider->early_failures = healthy ? 0 : provider->early_failures + 1;
		provider->failed_worker = provider->worker_serial;
	}
	provider->phase = WORKER_DYING;
	timer_start(&loop, &provider->timer, provider->process.is_open ? REAP_MS : 0);
	providers_have_changed = true;
}

void provider_fail(struct provider *provider, const char *format, ...)
{
	va_list details;

	va_start(details, format);
	if (!*provider->cause)
		vsnprintf(provider->cause, sizeof(provider->cause), format, details);
	va_end(details);
	worker_kill(provider, true);
}

static uint64_t backoff_ms(const struct provider *provider)
{
	if (provider->early_failures < 2)
		return 0;
	return MIN((uint64_t)FIRST_BACKOFF_MS << MIN(provider->early_failures - 2, 16),
		   LAST_BACKOFF_MS);
}

static void record_failure(struct provider *provider)
{
	const int status = provider->exit_status;
	char next[64] = "restarting it";

	if (*provider->cause)
		COPY_TEXT(provider->last_failure, provider->cause);
	else if (WIFSIGNALED(status))
		snprintf(provider->last_failure, sizeof(provider->last_failure),
			 "killed by signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
	else
		snprintf(provider->last_failure, sizeof(provider->last_failure),
			 "exited with status %d", WEXITSTATUS(status));
	provider->failures++;
	provider->failed_ms = turn_ms(&loop);
	if (provider->goal != GOAL_RUN)
		COPY_TEXT(next, "it stays stopped");
	else if (backoff_ms(provider))
		snprintf(next, sizeof(next), "next try in %u ms", (unsigned)backoff_ms(provider));
	log_warning("provider %s (%s): %s; %s; see `ibacmctl status`", provider->name,
		    provider->path, provider->last_failure, next);
	event_add(EVENT_PROVIDER, EVENT_NO_USER, "provider %s failed: %s", provider->name,
		  provider->last_failure);
}

static void pursue_goal(struct provider *provider)
{
	timer_stop(&loop, &provider->timer);
	if (provider->goal == GOAL_REMOVE) {
		free(provider->path);
		provider->path = NULL;
	} else if (provider->goal == GOAL_RUN && backoff_ms(provider)) {
		timer_start(&loop, &provider->timer, backoff_ms(provider));
	} else if (provider->goal == GOAL_RUN) {
		worker_start(provider);
	}
	providers_have_changed = true;
}

/* Only now are its devices and its Report agents free for a successor. */
static void worker_gone(struct provider *provider)
{
	struct adapter *adapter;

	monitor_cancel(&provider->process);
	provider->pid = 0;
	provider->phase = WORKER_ABSENT;
	provider->calls_done = provider->calls_sent;
	TAILQ_FOREACH(adapter, &host.adapters, link)
		adapter->holders &= ~provider_bit(provider);
	if (provider->has_failed)
		record_failure(provider);
	pursue_goal(provider);
}

static void process_finished(struct monitor_call *call, struct monitor_result *result)
{
	struct provider *provider = CONTAINER_OF(call, struct provider, process);

	if (result->error)
		provider_fail(provider, "cannot start it: %s", strerror(-result->error));
	else if (*result->failure)
		provider_fail(provider, "%s", result->failure);
	provider->exit_status = result->status;
	if (channel_is_open(&provider->channel)) {
		channel_end_input(&provider->channel);
	} else {
		worker_kill(provider, true);
		worker_gone(provider);
	}
}

void providers_abandon(void)
{
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		if (provider->phase != WORKER_ABSENT) {
			worker_kill(provider, true);
			worker_gone(provider);
		}
}

static void check_heartbeat(struct provider *provider)
{
	const uint64_t hung_ms = heartbeat_check(provider);

	if (hung_ms)
		provider_fail(provider, "hung: no heartbeat for %u s", (unsigned)(hung_ms / 1000));
}

/* A worker is not to blame for a stalled monitor, which could not replace it either. */
static bool waits_for_monitor(const struct provider *provider)
{
	return monitor_is_overdue() && provider->goal != GOAL_REMOVE &&
	       (!provider_is_running(provider) || provider->call.is_open);
}

static void deadline_passed(struct timer *timer)
{
	struct provider *provider = CONTAINER_OF(timer, struct provider, timer);

	if (waits_for_monitor(provider)) {
		provider->heard_ms = MAX(provider->heard_ms, turn_ms(&loop) - MONITOR_RECHECK_MS);
		timer_start(&loop, timer, MONITOR_RECHECK_MS);
		return;
	}
	switch (provider->phase) {
	case WORKER_ABSENT:
		worker_start(provider);
		break;
	case WORKER_STARTING:
		provider_fail(provider, "hung: it did not load within %d s", START_MS / 1000);
		break;
	case WORKER_RUNNING:
		check_heartbeat(provider);
		break;
	case WORKER_RETIRING:
		worker_kill(provider, false);
		break;
	case WORKER_DYING:
		/* Stuck in a driver. It is reaped whenever it does end. */
		worker_gone(provider);
		break;
	}
}

static void fail_for_protocol(struct provider *provider, int error)
{
	provider_fail(provider, "protocol violation: %s",
		      error == -EBADMSG	  ? "a malformed or unexpected message"
		      : error == -ENOBUFS ? "it stopped reading"
					  : strerror(-error));
}

/* At the end of the file its exit status will tell why, unless its last words have. */
static void channel_broken(struct channel *channel, int error)
{
	struct provider *provider = CONTAINER_OF(channel, struct provider, channel);

	if (error == -EPIPE)
		worker_kill(provider, true);
	else
		fail_for_protocol(provider, error);
}

static void calls_broken(struct channel *channel, int error)
{
	struct provider *provider = CONTAINER_OF(channel, struct provider, calls);

	if (error == -EPIPE)
		channel_end_input(&provider->channel);
	else
		fail_for_protocol(provider, error);
}

static int adopt_socket(struct channel *channel, int *socket)
{
	set_nonblocking(*socket);
	return channel_open(channel, &loop, take_fd(socket));
}

static void process_started(struct monitor_call *call, struct monitor_result *result)
{
	struct provider *provider = CONTAINER_OF(call, struct provider, process);
	int error;

	provider->pid = result->pid;
	if (provider->phase != WORKER_STARTING)
		return;
	timer_start(&loop, &provider->timer, START_MS);
	if ((error = adopt_socket(&provider->channel, &result->fds[0])) ||
	    (error = adopt_socket(&provider->calls, &result->fds[1])))
		provider_fail(provider, "cannot start it: %s", strerror(-error));
}

static void worker_start(struct provider *provider)
{
	static uint64_t last_serial;
	const struct monitor_request request = {.type = MONITOR_START_WORKER,
						.number = (uint32_t)provider->file_index};

	providers_have_changed = true;
	provider->worker_serial = ++last_serial;
	provider->phase = WORKER_STARTING;
	provider->starts++;
	provider->started_ms = turn_ms(&loop);
	provider->calls_sent = provider->calls_done = 0;
	provider->has_answered = false;
	provider->cause[0] = '\0';
	provider->exit_status = SIGKILL;
	grants_renew(provider);
	memset(provider->reported, 0, sizeof(provider->reported));
	provider->channel = (struct channel){
		.route = FROM_STARTING_WORKER, .is_pulled = true, .broken = channel_broken};
	provider->calls = (struct channel){
		.route = WORKER_CALL, .received = worker_call_received, .broken = calls_broken};
	timer_start(&loop, &provider->timer, START_MS);
	provider->process.started = process_started;
	provider->process.finished = process_finished;
	monitor_ask(&provider->process, &request, -1);
}

void provider_on_ready(struct provider *provider)
{
	const struct ipc_number level = {log_level};

	provider->phase = WORKER_RUNNING;
	provider->channel.route = FROM_NAMED_WORKER;
	heartbeat_start(provider);
	channel_send(&provider->channel, IPC(LOG_LEVEL, &level));
	log_info("provider %s: running as process %d", provider->name, provider->pid);
	event_add(EVENT_PROVIDER, EVENT_NO_USER, "provider %s has %s", provider->name,
		  provider->starts > 1 ? "restarted" : "started");
	providers_have_changed = true;
}

void providers_send_log_level(void)
{
	const struct ipc_number level = {log_level};

	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		if (provider_is_running(provider))
			channel_send(&provider->channel, IPC(LOG_LEVEL, &level));
}

void provider_call(struct provider *provider, enum ipc_type type, const void *call)
{
	provider->calls_sent++;
	channel_send(&provider->channel, type, call);
	provider_expect(provider);
}

void providers_end_retired(void)
{
	for (struct provider *provider = NULL; (provider = provider_next(provider));)
		if (provider->phase == WORKER_RETIRING &&
		    provider->calls_done == provider->calls_sent)
			worker_kill(provider, false);
}

void provider_retire(struct provider *provider, enum provider_goal goal)
{
	provider->goal = goal;
	provider->early_failures = 0;
	provider->timer.expired = deadline_passed;
	if (provider->phase == WORKER_ABSENT) {
		pursue_goal(provider);
	} else if (provider->phase == WORKER_STARTING) {
		worker_kill(provider, false);
	} else if (provider->phase == WORKER_RUNNING) {
		provider->phase = WORKER_RETIRING;
		timer_start(&loop, &provider->timer, RETIRE_MS);
		providers_have_changed = true;
	}
}

bool provider_is_coming(const struct provider *provider)
{
	return provider->goal == GOAL_RUN && !provider_is_running(provider) &&
	       !backoff_ms(provider);
}

bool providers_are_settling(void)
{
	for (const struct provider *provider = NULL; (provider = provider_next(provider));)
		if (provider_is_coming(provider) ||
		    (provider_is_running(provider) && provider->calls_done < provider->calls_sent))
			return true;
	return false;
}
