/*
 * Another process reads and checks every file, so clients are served meanwhile. What it found is
 * put in force only if it has no error, and is taken back if that costs a port its provider.
 */
#include "broker/admin/reload.h"

#include <stdarg.h>

#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/broker.h"
#include "broker/config.h"
#include "broker/events.h"
#include "broker/host/host.h"
#include "broker/privileged.h"
#include "broker/workers/binding.h"
#include "broker/workers/reconcile.h"
#include "ipc/config/option_table.h"

enum {
	/* For a very large route file, and short of the time that ibacmctl waits. */
	RELOAD_MS = 140000,
	SESSION_MS = 3 * RELOAD_MS
};

static void out_of_time(struct timer *timer);

static struct {
	enum {
		IDLE,
		READING,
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
	last.ended_ms = now_ms();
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

/* A log that cannot be opened would be lost at the next start. */
static int exchange_config(char reason[IPC_TEXT_SIZE])
{
	int error = config_exchange(&reload.other);

	if (error) {
		snprintf(reason, IPC_TEXT_SIZE, "the monitor failed: %s", strerror(-error));
	} else if (strcmp(config.options.log_file, reload.other.options.log_file) &&
		   (error = config_reopen_log())) {
		snprintf(reason, IPC_TEXT_SIZE, "cannot open the log %.300s: %s",
			 config_log_destination(&config.options), strerror(-error));
		config_exchange(&reload.other);
	}
	return error;
}

static void reader_done(int file)
{
	AUTO_CLOSE int fd = file;
	char reason[IPC_TEXT_SIZE];
	int error;

	if (reload.stage != READING)
		return;
	error = fd < 0 ? fd : config_snapshot_read(&reload.other, fd);
	if (error) {
		snprintf(reason, sizeof(reason), "cannot read the files: %s", strerror(-error));
		refuse(reason);
		return;
	}
	config_snapshot_tell(&reload.other, tell_text);
	if (reload.other.errors) {
		end(-EINVAL, reload.other.first_error,
		    "the files have errors, so nothing has changed");
		return;
	}
	reload.unserved_before = count_unserved(reason);
	if (providers_would_lack(&reload.other, reason) || exchange_config(reason)) {
		refuse(reason);
		return;
	}
	reload.stage = APPLYING;
	follow_config();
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
	} else if (count_unserved(reload.reason) > reload.unserved_before &&
		   !config_exchange(&reload.other)) {
		reload.stage = UNDOING;
		config_reopen_log();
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
	if (reload.stage == READING)
		refuse("reading the files takes too long; is one on a file system that hangs?");
	else if (reload.stage == UNDOING)
		end(-EIO, reload.reason, "the previous configuration is being put back");
	else
		end(-ETIMEDOUT, "",
		    "the files are in force, but a provider is not ready; see `ibacmctl status`");
}

void config_reload(void)
{
	int error;

	reload.is_wanted_again = reload.stage >= APPLYING;
	if (reload.is_wanted_again)
		return;
	reload.stage = READING;
	for (struct session *session = NULL;
	     (session = session_next_waiting(session, await_reading));)
		await_reading(session);
	/* For logrotate, which needs this whatever the files say, and before they have been read.
	 */
	error = config_reopen_log();
	if (error)
		tell("cannot open the log %s: %s; it stays where it was",
		     config_log_destination(&config.options), strerror(-error));
	timer_start(&loop, &reload.deadline, RELOAD_MS);
	error = privileged_read_config(reader_done);
	if (error)
		reader_done(error);
}

void reload_describe(struct admin_reload *record)
{
	record->has_happened = last.ended_ms != 0;
	record->age_ms = last.ended_ms ? now_ms() - last.ended_ms : 0;
	record->was_refused = *last.refusal != '\0';
	COPY_TEXT(record->reason, last.refusal);
}

void admin_reload(struct session *session)
{
	session_wait(session, await_reading, session_time_out, SESSION_MS);
	config_reload();
}
