/*
 * A reload is all or nothing, and clients are served meanwhile. Its stages:
 *   READING      ibacm-reader reads and checks every file. Any error refuses the reload.
 *   OPENING_LOG  the new log must open, or it would be lost at the next start.
 *   APPLYING     the new configuration is in force, and the providers follow it.
 *   UNDOING      that has cost a port its provider, so the old one is in force again.
 */
#include "broker/admin/reload.h"

#include <stdarg.h>

#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/base/events.h"
#include "broker/base/monitor_link.h"
#include "broker/host/host.h"
#include "broker/workers/binding.h"
#include "broker/workers/reconcile.h"
#include "ipc/options/option_table.h"

enum {
	/* For a very large route file, and short of the time that ibacmctl waits. */
	RELOAD_MS = 140000,
	SESSION_MS = 3 * RELOAD_MS
};

static void out_of_time(struct timer *timer);
static void reader_finished(struct monitor_call *call, struct monitor_result *result);
static void new_log_opened(struct monitor_call *call, struct monitor_result *result);
static void log_reopened(struct monitor_call *call, struct monitor_result *result);

static struct monitor_call reader = {.finished = reader_finished};
static struct monitor_call new_log = {.finished = new_log_opened};
static struct monitor_call same_log = {.finished = log_reopened};

static struct {
	enum {
		IDLE,
		READING,
		OPENING_LOG,
		APPLYING,
		UNDOING
	} stage;
	bool is_wanted_again;
	struct timer deadline;
	struct config_snapshot other; /* what has been read; once that is in force, the old one */
	size_t unserved_before;
	char reason[IPC_TEXT_SIZE]; /* for which it is being undone */
} reload = {.deadline.expired = out_of_time};

static struct {
	uint64_t ended_ms; /* 0 before the first */
	char refusal[IPC_TEXT_SIZE];
} last;

/* Marks the sessions that the reload under way will answer. */
static void await_reload(struct session *session UNUSED)
{
}

/* A reload that is past its reading would miss a later edit, so those sessions wait for the next.
 */
static void await_reading(struct session *session)
{
	if (reload.stage == READING)
		session->review = await_reload;
}

static struct session *next_session(const struct session *previous)
{
	return session_next_waiting(previous, await_reload);
}

static void tell_sessions(UNUSED void *context, const char *text)
{
	for (struct session *session = NULL; (session = next_session(session));)
		report_note(&session->channel, text);
}

static void tell_text(const char *text)
{
	log_warning("%s", text);
	tell_sessions(NULL, text);
}

PRINTF_LIKE(1) static void tell(const char *format, ...)
{
	char text[IPC_TEXT_SIZE];
	va_list details;

	va_start(details, format);
	vsnprintf(text, sizeof(text), format, details);
	va_end(details);
	tell_text(text);
}

/* `refusal` is the cause, for health, and `summary` is for those who have seen the notes. */
static void end(int error, const char *refusal, const char *summary)
{
	last.ended_ms = turn_ms(&loop);
	COPY_TEXT(last.refusal, refusal);
	if (*refusal) {
		log_warning("reload refused: %s", summary);
		event_add(EVENT_RELOAD, EVENT_NO_USER, "a reload was refused: %s", refusal);
	} else {
		log_notice("configuration reloaded");
		event_add(EVENT_RELOAD, EVENT_NO_USER, "the configuration was reloaded");
	}
	for (struct session *session; (session = next_session(NULL));)
		session_finish(session, error, summary);
	timer_stop(&loop, &reload.deadline);
	monitor_cancel(&reader);
	monitor_cancel(&new_log);
	config_snapshot_free(&reload.other);
	reload.stage = IDLE;
	if (reload.is_wanted_again)
		config_reload();
}

static void refuse(const char *reason)
{
	tell_text(reason);
	end(-EINVAL, reason, "nothing has changed");
}

/* Counts the active ports that are not served for want of a provider, and says why of one. */
static size_t count_unserved(char why[IPC_TEXT_SIZE])
{
	size_t count = 0;

	for (const struct port *port = NULL; (port = host_next_port(port));) {
		const struct provider *provider = port->provider;

		if (!port_is_usable(port) || (provider && provider_is_running(provider) &&
					      !(port->binding && port->binding->error)))
			continue;
		count++;
		if (provider && !provider_is_running(provider) && provider->goal == GOAL_RUN)
			snprintf(why, IPC_TEXT_SIZE, "provider %s failed: %.300s", provider->name,
				 provider->last_failure);
		else
			snprintf(why, IPC_TEXT_SIZE, "%s port %d is not served: %.250s",
				 port->adapter->name, port->number, port_problem(port));
	}
	return count;
}

static void follow_config(void)
{
	log_level = (unsigned)config.options.log_level;
	providers_follow(&reload.other, tell_text);
	providers_send_log_level();
	host_changed_now(HOST_EVERYTHING);
}

static void log_reopened(struct monitor_call *call UNUSED, struct monitor_result *result)
{
	if (result->fds[0] >= 0)
		log_adopt(take_fd(&result->fds[0]));
	else
		tell("cannot open the log %s: %s; it stays where it was",
		     config_log_destination(&config.options),
		     log_open_failure(result->error ? result->error : -EMFILE));
}

static void reopen_log(void)
{
	const char *destination = config_log_destination(&config.options);

	monitor_cancel(&same_log);
	if (log_is_file(destination))
		monitor_ask(&same_log, &(struct monitor_request){.type = MONITOR_OPEN_LOG}, -1);
	else
		log_open(destination);
}

static void apply(void)
{
	char ignored[IPC_TEXT_SIZE];

	reload.unserved_before = count_unserved(ignored);
	reload.stage = APPLYING;
	config_exchange(&reload.other);
	if (!log_is_file(config_log_destination(&config.options)))
		reopen_log();
	follow_config();
}

static void new_log_opened(struct monitor_call *call UNUSED, struct monitor_result *result)
{
	char reason[IPC_TEXT_SIZE];

	if (result->fds[0] >= 0) {
		monitor_cancel(&same_log);
		log_adopt(take_fd(&result->fds[0]));
	} else if (strcmp(config.options.log_file, reload.other.options.log_file)) {
		snprintf(reason, sizeof(reason), "cannot open the log %.300s: %s",
			 config_log_destination(&reload.other.options),
			 log_open_failure(result->error ? result->error : -EMFILE));
		refuse(reason);
		return;
	}
	apply();
}

static void reader_finished(struct monitor_call *call UNUSED, struct monitor_result *result)
{
	const struct monitor_request open_new_log = {.type = MONITOR_OPEN_LOG, .number = 1};
	const int error =
		result->error ? result->error : config_snapshot_read(&reload.other, result->fds[0]);
	char reason[IPC_TEXT_SIZE];

	if (error) {
		snprintf(reason, sizeof(reason), "cannot read the files: %s%s",
			 *result->failure ? "ibacm-reader: " : "",
			 *result->failure ? result->failure : strerror(-error));
		refuse(reason);
		return;
	}
	config_snapshot_tell(&reload.other, tell_text);
	if (reload.other.errors) {
		end(-EINVAL, reload.other.first_error,
		    "the files have errors, so nothing has changed");
	} else if (providers_would_lack(&reload.other, reason)) {
		refuse(reason);
	} else if (log_is_file(config_log_destination(&reload.other.options))) {
		reload.stage = OPENING_LOG;
		monitor_ask(&new_log, &open_new_log, -1);
	} else {
		apply();
	}
}

static void tell_what_is_not_in_force(void)
{
	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT) {
		const struct option_setting *at_start = config_setting_at_start(spec->name);

		if (at_start && strcmp(at_start->value, options_text(&config.options, spec->name)))
			tell("%s has changed; restart ibacm to apply it", spec->name);
	}
	providers_explain(tell_sessions, NULL);
}

void reload_review(void)
{
	if (reload.stage < APPLYING || providers_have_changed || providers_are_settling())
		return;
	if (reload.stage == UNDOING) {
		end(-EIO, reload.reason, "the previous configuration is back in force");
	} else if (count_unserved(reload.reason) > reload.unserved_before) {
		reload.stage = UNDOING;
		config_exchange(&reload.other);
		reopen_log();
		tell("%s; going back", reload.reason);
		follow_config();
	} else {
		if (count_unserved(reload.reason))
			tell_sessions(NULL, reload.reason);
		tell_what_is_not_in_force();
		end(0, "", "");
	}
}

static void out_of_time(struct timer *timer UNUSED)
{
	if (reload.stage < APPLYING)
		refuse(monitor_is_overdue() ? "ibacm-monitor does not answer"
					    : "opening the files takes too long; is one on a file "
					      "system that hangs?");
	else if (reload.stage == UNDOING)
		end(-EIO, reload.reason, "the previous configuration is being put back");
	else
		end(-ETIMEDOUT, "",
		    "the files are in force, but a provider is not ready; see `ibacmctl status`");
}

/* Until the new configuration is in force, a second reload takes the place of the first. */
void config_reload(void)
{
	reload.is_wanted_again = reload.stage >= APPLYING;
	if (reload.is_wanted_again)
		return;
	reload.stage = READING;
	monitor_cancel(&new_log);
	config_snapshot_free(&reload.other);
	for (struct session *session = NULL;
	     (session = session_next_waiting(session, await_reading));)
		await_reading(session);
	/* For logrotate, which needs this whatever the files say. */
	reopen_log();
	timer_start(&loop, &reload.deadline, RELOAD_MS);
	monitor_ask(&reader, &(struct monitor_request){.type = MONITOR_READ_CONFIG}, -1);
}

void reload_describe(struct admin_reload *record)
{
	record->has_happened = last.ended_ms != 0;
	record->age_ms = last.ended_ms ? turn_ms(&loop) - last.ended_ms : 0;
	record->was_refused = *last.refusal != '\0';
	COPY_TEXT(record->reason, last.refusal);
}

void admin_reload(struct session *session)
{
	session_wait(session, await_reading, session_time_out, SESSION_MS);
	config_reload();
}
