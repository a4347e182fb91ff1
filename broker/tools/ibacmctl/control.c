/* The commands that control the daemon: log-level, restart, stop, start and reload. */
#include <errno.h>

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/fields.h"

enum outcome command_log_level(const struct invocation *invocation)
{
	const char *level = invocation->arguments[0];
	struct admin_command command = {.verb = ADMIN_LOG_LEVEL};
	AUTO_REPORT struct report report = {0};
	json_object *result;

	if (level[0] < '0' || level[0] > '2' || level[1])
		output_exit(OUTCOME_USAGE, "the log level is 0, 1 or 2, not '%s'", level);
	command.number = (uint64_t)(level[0] - '0');
	if (daemon_ask(&command, &report))
		output_exit(OUTCOME_FAILED, "%s", report_failure(&report));
	output_line("The log level is now %s.", level);
	result = json_new();
	json_add(result, "log_level", as_number(command.number));
	return output_finish(result, OUTCOME_OK);
}

static enum outcome provider_control(enum admin_verb verb, const char *action, const char *name)
{
	struct admin_command command = {.verb = verb};
	AUTO_REPORT struct report report = {0}, status = {0};
	const struct admin_provider *found;
	struct text names = {""};
	json_object *result;
	int error = -ENOENT;

	COPY_TEXT(command.name, name);
	if (name[0] && !strcmp(command.name, name))
		error = daemon_ask(&command, &report);
	status = daemon_report(ADMIN_STATUS);
	found = report_find_provider(&status, name);
	ARRAY_FOREACH(provider, status.providers, status.provider_count)
		text_append(&names, ", ", "%s", provider->name);
	if (error == -ENOENT && !found)
		output_exit(OUTCOME_NOT_FOUND, "no provider is named '%s'; the daemon has %s", name,
			    *names.text ? names.text : "none");
	result = json_new();
	if (found)
		describe_provider((struct record){.json = json_add_object(result, "provider")},
				  found);
	if (error)
		return output_finish(result,
				     output_error(result, OUTCOME_FAILED, "cannot %s %s: %s",
						  action, name, report_failure(&report)));
	if (found)
		output_line("%s is %s%s.", found->name, provider_state_name(found->state),
			    found->pid ? text_of(", as pid %u", found->pid).text : "");
	return output_finish(result, OUTCOME_OK);
}

enum outcome command_restart(const struct invocation *invocation)
{
	return provider_control(ADMIN_RESTART, "restart", invocation->arguments[0]);
}

enum outcome command_stop(const struct invocation *invocation)
{
	return provider_control(ADMIN_STOP, "stop", invocation->arguments[0]);
}

enum outcome command_start(const struct invocation *invocation)
{
	return provider_control(ADMIN_START, "start", invocation->arguments[0]);
}

enum outcome command_reload(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	const int error = daemon_ask(&(struct admin_command){.verb = ADMIN_RELOAD}, &report);
	json_object *result = json_new();

	json_add(result, "reloaded", as_bool(!error));
	output_notes(json_add_array(result, "notes"), report.notes, report.note_count);
	if (error)
		return output_finish(result,
				     output_error(result, OUTCOME_FAILED, "not reloaded: %s",
						  report_failure(&report)));
	output_line("Reloaded.");
	return output_finish(result, OUTCOME_OK);
}
