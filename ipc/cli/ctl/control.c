/* The commands that steer the daemon: log-level, restart, stop, start and reload. */
#include <errno.h>

#include "ipc/cli/ctl/commands.h"

enum outcome command_log_level(const struct invocation *invocation)
{
	const char *level = invocation->argument;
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
	json_add_number(result, "log_level", command.number);
	return output_finish(result, OUTCOME_OK);
}

static _Noreturn void exit_without_provider(const char *name, const struct report *status)
{
	char names[IPC_TEXT_SIZE] = "";

	ARRAY_FOREACH(provider, status->providers, status->provider_count) {
		const size_t used = strlen(names);

		snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "",
			 provider->name);
	}
	output_exit(OUTCOME_NOT_FOUND, "no provider is named '%s'; the daemon has %s", name,
		    names[0] ? names : "none");
}

static enum outcome provider_steer(enum admin_verb verb, const char *action, const char *name)
{
	struct admin_command command = {.verb = verb};
	AUTO_REPORT struct report report = {0}, status = {0};
	enum outcome outcome = OUTCOME_OK;
	json_object *result;
	int error = -ENOENT;

	COPY_TEXT(command.name, name);
	if (name[0] && !strcmp(command.name, name))
		error = daemon_ask(&command, &report);
	daemon_report(ADMIN_STATUS, &status);
	result = json_new();
	ARRAY_FOREACH(provider, status.providers, status.provider_count) {
		if (strcasecmp(provider->name, name))
			continue;
		json_add_provider(result, "provider", provider);
		if (!error && provider->pid)
			output_line("%s is %s, as pid %u.", provider->name,
				    provider_state_name(provider->state), provider->pid);
		else if (!error)
			output_line("%s is %s.", provider->name,
				    provider_state_name(provider->state));
		break;
	}
	if (error == -ENOENT && !json_object_object_length(result))
		exit_without_provider(name, &status);
	if (error)
		outcome = output_error(result, OUTCOME_FAILED, "cannot %s %s: %s", action, name,
				       report_failure(&report));
	return output_finish(result, outcome);
}

enum outcome command_restart(const struct invocation *invocation)
{
	return provider_steer(ADMIN_RESTART, "restart", invocation->argument);
}

enum outcome command_stop(const struct invocation *invocation)
{
	return provider_steer(ADMIN_STOP, "stop", invocation->argument);
}

enum outcome command_start(const struct invocation *invocation)
{
	return provider_steer(ADMIN_START, "start", invocation->argument);
}

enum outcome command_reload(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	const int error = daemon_ask(&(struct admin_command){.verb = ADMIN_RELOAD}, &report);
	json_object *result = json_new(), *notes;

	json_add_bool(result, "reloaded", !error);
	notes = json_add_array(result, "notes");
	ARRAY_FOREACH(note, report.notes, report.note_count) {
		json_add_text(notes, NULL, note->text);
		output_line("%s", note->text);
	}
	if (error)
		return output_finish(result,
				     output_error(result, OUTCOME_FAILED, "not reloaded: %s",
						  report_failure(&report)));
	output_line("Reloaded.");
	return output_finish(result, OUTCOME_OK);
}
