#include "broker/admin/admin.h"

#include "broker/admin/commands.h"
#include "broker/admin/gone.h"
#include "broker/admin/report.h"
#include "broker/base/broker.h"
#include "broker/workers/binding.h"

enum {
	MAX_LOG_LEVEL = 2,
	/* Bounds the reports that one user can have the broker write in a second. */
	OBSERVER_DELAY_MS = 20
};

struct binding *admin_find_endpoint(struct session *session)
{
	struct binding *binding = binding_find(session->command.endpoint);

	if (binding && binding->identity.kind == BINDING_ENDPOINT)
		return binding;
	session_finish(session, -ENOENT, "the endpoint is no longer open");
	return NULL;
}

static void admin_status(struct session *session)
{
	report_status(&session->channel, true);
	session_finish(session, 0, "");
}

static void admin_log_level(struct session *session)
{
	if (session->command.number > MAX_LOG_LEVEL) {
		session_finish(session, -EINVAL, "the log level is 0, 1 or 2");
		return;
	}
	log_level = (unsigned)session->command.number;
	providers_send_log_level();
	session_finish(session, 0, "");
}

static void run_command(struct session *session)
{
	static session_fn *const verbs[ADMIN_VERB_COUNT] = {
		[ADMIN_STATUS] = admin_status,
		[ADMIN_CACHE] = admin_list_or_flush,
		[ADMIN_FLUSH] = admin_list_or_flush,
		[ADMIN_ASK_SA] = admin_look_up,
		[ADMIN_LOG_LEVEL] = admin_log_level,
		[ADMIN_RESTART] = admin_control_provider,
		[ADMIN_STOP] = admin_control_provider,
		[ADMIN_START] = admin_control_provider,
		[ADMIN_RELOAD] = admin_reload,
		[ADMIN_HEALTH] = admin_health,
		[ADMIN_RESOLVE] = admin_look_up,
		[ADMIN_CLIENTS] = admin_clients,
		[ADMIN_CONFIG] = admin_config,
		[ADMIN_EVENTS] = admin_events,
		[ADMIN_AWAIT_EVENTS] = admin_await_events,
	};

	if (session->command.verb < ARRAY_SIZE(verbs))
		verbs[session->command.verb](session);
	else
		session_finish(session, -EINVAL, "this daemon does not know that command");
}

void admin_adopt(int fd)
{
	session_open_for_root(fd, run_command);
}

static void observer_has_waited(struct timer *timer)
{
	admin_health(CONTAINER_OF(timer, struct session, deadline));
}

void admin_adopt_observer(int fd)
{
	struct session *session = session_open_for_user(fd);

	if (session)
		session_wait(session, NULL, observer_has_waited, OBSERVER_DELAY_MS);
}

void admin_review(void)
{
	gone_note_ports();
	for (struct session *session = NULL; (session = session_next_waiting(session, NULL));)
		session->review(session);
}
