/* `ibacmctl events`: the daemon's recent history. */
#include <err.h>
#include <inttypes.h>
#include <time.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/users.h"

static const char *kind_name(uint32_t kind)
{
	static const char *const names[EVENT_KIND_COUNT] = {
		[EVENT_LOOKUP_FAILED] = "lookup_failed",
		[EVENT_PORT] = "port",
		[EVENT_SM] = "sm",
		[EVENT_ADDRESS_MOVED] = "address_moved",
		[EVENT_STALE_PATH] = "stale_path",
		[EVENT_PROVIDER] = "provider",
		[EVENT_RELOAD] = "reload",
	};

	return NAME_OF(names, kind);
}

/* Local time for people, and RFC 3339 in UTC for programs. */
static const char *time_format(uint64_t time_ms, char text[IPC_NAME_SIZE])
{
	const time_t seconds = (time_t)(time_ms / 1000);
	struct tm fields = {0};
	size_t length;

	(output_is_json ? gmtime_r : localtime_r)(&seconds, &fields);
	length = strftime(text, IPC_NAME_SIZE, output_is_json ? "%FT%T" : "%F %T", &fields);
	snprintf(text + length, IPC_NAME_SIZE - length, ".%03u%s", (unsigned)(time_ms % 1000),
		 output_is_json ? "Z" : "");
	return text;
}

static void json_add_event(json_object *object, const struct admin_event *event)
{
	char time[IPC_NAME_SIZE];

	json_add_number(object, "serial", event->serial);
	json_add_text(object, "time", time_format(event->time_ms, time));
	json_add_number(object, "time_ms", event->time_ms);
	json_add_text(object, "kind", kind_name(event->kind));
	json_add_user(object, &event->user);
	json_add_text(object, "text", event->text);
}

static void print_event(const struct admin_event *event)
{
	const char *user = user_text(&event->user);
	char time[IPC_NAME_SIZE];
	json_object *object;

	if (!output_is_json) {
		output_line("%s  %-13s  %s%s%s%s", time_format(event->time_ms, time),
			    kind_name(event->kind), *user ? "[" : "", user, *user ? "] " : "",
			    event->text);
		return;
	}
	object = json_new();
	json_add_event(object, event);
	puts(json_text(object));
	json_object_put(object);
}

/* Asking for each batch means that a slow reader costs the daemon no memory. */
static enum outcome follow(void)
{
	struct admin_command command = {.verb = ADMIN_AWAIT_EVENTS};

	for (bool is_first = true; !fflush(stdout); is_first = false) {
		AUTO_REPORT struct report report = {0};
		uint64_t missed = 0;

		if (daemon_ask(&command, &report))
			output_exit(OUTCOME_FAILED, "%s", report_failure(&report));
		ARRAY_FOREACH(event, report.events, report.event_count) {
			missed += event->serial - command.number - 1;
			command.number = event->serial;
			print_event(event);
		}
		if (missed && !is_first)
			warnx("%" PRIu64 " events came too fast to be shown", missed);
	}
	return OUTCOME_FAILED;
}

enum outcome command_events(const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	json_object *result, *list;

	tzset();
	if (invocation->follow)
		return follow();
	daemon_report(ADMIN_EVENTS, &report);
	result = json_new();
	list = json_add_array(result, "events");
	ARRAY_FOREACH(event, report.events, report.event_count)
		if (output_is_json)
			json_add_event(json_add_object(list, NULL), event);
		else
			print_event(event);
	if (!report.event_count)
		output_line("Nothing has happened since the daemon started.");
	return output_finish(result, OUTCOME_OK);
}
