/* Who has been asking, and what has happened lately. */
#include "broker/admin/admin.h"
#include "broker/admin/commands.h"
#include "broker/base/events.h"

enum {
	/* Lets a burst of events go out as one answer. */
	GATHER_MS = 50
};

static struct admin_user user_record(uint64_t owner)
{
	if (owner == EVENT_NO_USER)
		return (struct admin_user){ADMIN_USER_NONE, 0};
	if (owner == OWNER_KERNEL)
		return (struct admin_user){ADMIN_USER_KERNEL, 0};
	return (struct admin_user){owner & OWNER_TCP ? ADMIN_USER_TCP : ADMIN_USER_LOCAL,
				   (uint32_t)owner};
}

void admin_clients(struct session *session)
{
	for (const struct user *user = NULL; (user = user_next(user));) {
		IPC_BODY(ADMIN_CLIENT, record);

		record.user = user_record(user->owner);
		record.connections = quota_held(user, RESOURCE_CONNECTION);
		record.connections_refused = user->connections_refused;
		record.requests_in_flight = quota_held(user, RESOURCE_LOOKUP);
		record.requests = user->requests;
		record.failures = user->failures;
		channel_send(&session->channel, IPC(ADMIN_CLIENT, &record));
	}
	session_finish(session, 0, "");
}

void admin_events(struct session *session)
{
	for (const struct event *event = event_after(session->command.number); event;
	     event = event_after(event->serial)) {
		IPC_BODY(ADMIN_EVENT, record);

		record.serial = event->serial;
		record.time_ms = event->time_ms;
		record.user = user_record(event->user);
		record.kind = event->kind;
		COPY_TEXT(record.text, event->text);
		channel_send(&session->channel, IPC(ADMIN_EVENT, &record));
	}
	session_finish(session, 0, "");
}

static void wait_is_over(struct timer *timer)
{
	admin_events(CONTAINER_OF(timer, struct session, deadline));
}

static void review_follower(struct session *session)
{
	if (event_after(session->command.number))
		session_wait(session, NULL, wait_is_over, GATHER_MS);
}

void admin_review_events(void)
{
	static uint64_t reviewed_serial;

	if (reviewed_serial == events_last_serial())
		return;
	reviewed_serial = events_last_serial();
	for (struct session *session = NULL;
	     (session = session_next_waiting(session, review_follower));)
		review_follower(session);
}

void admin_await_events(struct session *session)
{
	session_wait(session, review_follower, wait_is_over, ADMIN_EVENT_WAIT_MS);
	review_follower(session);
}
