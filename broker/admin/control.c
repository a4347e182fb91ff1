/* Restarting, stopping and starting a provider. */
#include "broker/admin/commands.h"
#include "broker/base/events.h"

enum {
	PROVIDER_CHANGE_MS = 120000
};

/* A reload may free a provider's slot and give it to another file, so a command goes by that. */
static uint64_t file_of(const struct provider *provider)
{
	return hash_bytes(provider->path, strlen(provider->path));
}

static void review_start(struct session *session, const struct provider *provider)
{
	if (!provider || provider->goal == GOAL_REMOVE) {
		session_finish(session, -ECANCELED, "the provider was removed meanwhile");
	} else if (provider->starts <= session->control.starts_before &&
		   provider->goal == GOAL_RUN) {
		/* What the old worker does on its way out is not the new one's failure. */
		session->control.failures_before =
			provider->failures +
			(provider->phase == WORKER_DYING && provider->has_failed);
	} else if (provider->failures > session->control.failures_before) {
		session_finish(session, -EIO, provider->last_failure);
	} else if (provider->goal != GOAL_RUN && provider->phase == WORKER_ABSENT) {
		session_finish(session, -ECANCELED, "the provider was stopped meanwhile");
	} else if (provider_is_running(provider) && provider->calls_done == provider->calls_sent) {
		session_finish(session, 0, "");
	}
}

static void review_provider(struct session *session)
{
	const struct provider *provider = provider_next(NULL);

	while (provider && file_of(provider) != session->control.file)
		provider = provider_next(provider);
	if (session->command.verb != ADMIN_STOP)
		review_start(session, provider);
	else if (!provider || provider->phase == WORKER_ABSENT)
		session_finish(session, 0, "");
	else if (provider->goal == GOAL_RUN)
		session_finish(session, -ECANCELED, "the provider was started meanwhile");
}

void admin_control_provider(struct session *session)
{
	const enum admin_verb verb = session->command.verb;
	const char *action = verb == ADMIN_STOP	   ? "stopped"
			     : verb == ADMIN_START ? "started"
						   : "restarted";
	struct provider *provider = provider_find(session->command.name);

	if (!provider) {
		session_finish(session, -ENOENT,
			       "there is no such provider; `ibacmctl status` lists them");
		return;
	}
	if (verb == ADMIN_START && provider_is_running(provider)) {
		session_finish(session, 0, "");
		return;
	}
	log_notice("provider %s: %s by the administrator", provider->name, action);
	event_add(EVENT_PROVIDER, EVENT_NO_USER, "provider %s: %s by the administrator",
		  provider->name, action);
	session->control.file = file_of(provider);
	session->control.starts_before = provider->starts;
	session->control.failures_before = provider->failures;
	session_wait(session, review_provider, session_time_out, PROVIDER_CHANGE_MS);
	provider_retire(provider, verb == ADMIN_STOP ? GOAL_STOP : GOAL_RUN);
}
