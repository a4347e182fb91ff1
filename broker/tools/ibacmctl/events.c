/* `ibacmctl events`: the daemon's recent history. */
#include <err.h>
#include <inttypes.h>
#include <time.h>

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/host_names.h"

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
static struct text time_text(uint64_t time_ms)
{
	const time_t seconds = (time_t)(time_ms / 1000);
	struct tm fields = {0};
	struct text line;

	(output_is_json ? gmtime_r : localtime_r)(&seconds, &fields);
	strftime(line.text, sizeof(line.text), output_is_json ? "%FT%T" : "%F %T", &fields);
	text_append(&line, ".", "%03u%s", (unsigned)(time_ms % 1000), output_is_json ? "Z" : "");
	return line;
}

/* Adds to `list` each GID in `text`, and returns what is known of them in words. */
static struct text name_ports(json_object *list, struct text text, const struct host_names *names)
{
	struct text known = {""};
	char *rest = text.text;

	for (char *word; (word = strsep(&rest, " ,;()"));) {
		const size_t length = strlen(word);
		union ibv_gid gid;
		json_object *port;

		if (length && word[length - 1] == ':')
			word[length - 1] = '\0';
		if (inet_pton(AF_INET6, word, &gid) != 1)
			continue;
		port = json_add_object(list, NULL);
		json_add(port, "gid", as_text(word));
		json_add_host_names(port, names, &gid);
		if (*json_member(port, "ip") || *json_member(port, "host"))
			text_append(&known, "", " [%s is %s%s%s]", word, json_member(port, "ip"),
				    *json_member(port, "ip") && *json_member(port, "host") ? " "
											   : "",
				    json_member(port, "host"));
	}
	return known;
}

static void show_events(json_object *list, const struct report *report, bool with_names)
{
	AUTO_LISTING struct listing listing = {0};
	struct host_names names = {0};

	if (with_names && report->event_count) {
		listing.report = daemon_report(ADMIN_STATUS);
		listing_read(&listing);
		names = host_names_read(&listing);
	}
	ARRAY_FOREACH(event, report->events, report->event_count) {
		json_object *object = json_add_object(list, NULL);
		struct text known = {""};
		const char *user;

		json_add(object, "serial", as_number(event->serial));
		json_add(object, "time", as_text(time_text(event->time_ms).text));
		json_add(object, "time_ms", as_number(event->time_ms));
		json_add(object, "kind", as_text(kind_name(event->kind)));
		json_add_user(object, &event->user);
		json_add(object, "text", as_text(event->text));
		if (with_names)
			known = name_ports(json_add_array(object, "ports"),
					   text_of("%s", event->text), &names);
		user = json_member(object, "user");
		output_line("%s  %-13s  %s%s%s", json_member(object, "time"),
			    kind_name(event->kind), *user ? text_of("[%s] ", user).text : "",
			    event->text, known.text);
	}
	free(names.entries);
}

/* Asking for each batch means that a slow reader costs the daemon no memory. */
static enum outcome follow(bool with_names)
{
	struct admin_command command = {.verb = ADMIN_AWAIT_EVENTS};

	for (bool is_first = true; !fflush(stdout); is_first = false) {
		AUTO_REPORT struct report report = {0};
		json_object *list;
		uint64_t missed = 0;

		if (daemon_ask(&command, &report))
			output_exit(OUTCOME_FAILED, "%s", report_failure(&report));
		list = json_object_new_array();
		show_events(list, &report, with_names);
		for (size_t i = 0; i < report.event_count; i++) {
			missed += report.events[i].serial - command.number - 1;
			command.number = report.events[i].serial;
			if (output_is_json)
				puts(json_text(json_object_array_get_idx(list, i)));
		}
		json_object_put(list);
		if (missed && !is_first)
			warnx("%" PRIu64 " events came too fast to be shown", missed);
	}
	return OUTCOME_FAILED;
}

enum outcome command_events(const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	json_object *result;

	tzset();
	if (invocation->follow)
		return follow(invocation->names);
	report = daemon_report(ADMIN_EVENTS);
	result = json_new();
	show_events(json_add_array(result, "events"), &report, invocation->names);
	if (!report.event_count)
		output_line("Nothing has happened since the daemon started.");
	return output_finish(result, OUTCOME_OK);
}
