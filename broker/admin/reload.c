#include "broker/admin/reload.h"

#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/config.h"
#include "broker/events.h"
#include "broker/host/host.h"
#include "broker/privileged.h"
#include "broker/workers/provider.h"

enum {
	READ_MS = 60000 /* for a very large route file */
};

/* Steps to the next line that a provider might act on, and returns its length. */
static size_t next_provider_line(const char **text)
{
	static const char *const broker_only[] = {
		"log_file ",	"log_level ", "lock_file ",	    "server_mode ",
		"server_port ", "provider ",  "provider_lib_path ", "acme_plus_kernel_only "};

	for (;;) {
		const size_t length = strcspn(*text, "\n") + (strchr(*text, '\n') != NULL);
		bool skip = false;

		for (size_t i = 0; i < ARRAY_SIZE(broker_only); i++)
			skip |= !strncmp(*text, broker_only[i], strlen(broker_only[i]));
		if (!skip)
			return length;
		*text += length;
	}
}

/* Providers read their options and preload files once, so only a new worker sees a change. */
static bool needs_new_workers(const struct options *old, const struct options *new)
{
	const char *a = old->clean_text, *b = new->clean_text;

	for (size_t length = 1; length; a += length, b += length) {
		length = next_provider_line(&a);
		if (length != next_provider_line(&b) || memcmp(a, b, length) != 0)
			return true;
	}
	return options_hosts_file(new) || options_route_file(new);
}

static void config_replaced(const struct config_snapshot *old)
{
	providers_discover(needs_new_workers(&old->options, &config.options));
	providers_send_log_level();
	host_changed_now(HOST_EVERYTHING);
}

/* Marks the sessions that wait for the reader. */
static void await_reader(struct session *session UNUSED)
{
}

static void tell_sessions(const char *text)
{
	for (struct session *session = NULL;
	     (session = session_next_waiting(session, await_reader));)
		report_note(&session->channel, text);
}

static void reader_done(int snapshot)
{
	const int error = config_replace(snapshot, config_replaced, tell_sessions);

	event_add(EVENT_RELOAD, EVENT_NO_USER, "%s",
		  error ? "a reload was refused" : "the configuration was reloaded");
	for (struct session *session; (session = session_next_waiting(NULL, await_reader));)
		session_finish(session, error,
			       error ? "the files have errors, so nothing has changed" : "");
}

void config_reload(void)
{
	const int error = privileged_read_config(reader_done);

	if (error)
		reader_done(error);
}

void admin_reload(struct session *session)
{
	session_wait(session, await_reader, session_time_out, READ_MS);
	config_reload();
}
