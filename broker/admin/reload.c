#include "broker/admin/reload.h"

#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/config.h"
#include "broker/events.h"
#include "broker/host/host.h"
#include "broker/workers/provider.h"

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

static void config_replaced(const struct config *old)
{
	providers_discover(needs_new_workers(&old->options, &config.options));
	providers_send_log_level();
	host_changed_now(HOST_EVERYTHING);
}

int config_reload(void (*say)(void *context, const char *text), void *context)
{
	static const struct config_hooks hooks = {providers_exist, config_replaced};
	const int error = config_replace(&hooks, say, context);

	event_add(EVENT_RELOAD, EVENT_NO_USER, "%s",
		  error ? "a reload was refused" : "the configuration was reloaded");
	return error;
}

void admin_reload(struct session *session)
{
	const int error = config_reload(report_note, &session->channel);

	session_finish(session, error,
		       error ? "the files have errors, so nothing has changed" : "");
}
