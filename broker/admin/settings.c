/* The options in force, and where each came from. */
#include "broker/admin/commands.h"
#include "broker/admin/report.h"
#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "ipc/options/option_table.h"

enum {
	MAX_UNKNOWN_SHOWN = 1024
};

static void copy_or_abridge(char field[IPC_TEXT_SIZE], const char *text)
{
	copy_text(field, IPC_TEXT_SIZE, text);
	if (strlen(text) >= IPC_TEXT_SIZE)
		memcpy(field + IPC_TEXT_SIZE - sizeof("..."), "...", sizeof("..."));
}

/* A setting with no line is a default or, if it names an origin, comes from a command. */
static void report_setting(struct channel *channel, const struct option_setting *setting,
			   const char *after_restart)
{
	IPC_BODY(ADMIN_SETTING, record);

	COPY_TEXT(record.name, setting->name);
	copy_or_abridge(record.value, setting->value);
	copy_or_abridge(record.origin, setting->file);
	copy_or_abridge(record.after_restart, after_restart);
	record.line = setting->line;
	record.source = *setting->file ? SETTING_COMMAND : SETTING_DEFAULT;
	if (setting->line)
		record.source = SETTING_FILE;
	record.is_known = option_find(setting->name) != NULL;
	channel_send(channel, IPC(ADMIN_SETTING, &record));
}

static void report_single(struct channel *channel, const char *name)
{
	static const char *const levels[] = {"0", "1", "2"};
	const struct options *options = &config.options;
	const struct option_setting *at_start = config_setting_at_start(name);
	const struct option_setting *set =
		at_start ? at_start : option_settings_find(&options->settings, name, "");
	const char *in_files = options_text(options, name);
	struct option_setting setting =
		set ? *set : (struct option_setting){name, "", in_files, "", 0};
	const char *after_restart = strcmp(setting.value, in_files) ? in_files : "";

	if (!strcmp(name, "log_file")) {
		setting.value = config_log_destination(options);
	} else if (!strcmp(name, "provider_lib_path")) {
		setting.value = config_provider_directory();
	} else if (!strcmp(name, "log_level") && log_level != options->log_level) {
		setting = (struct option_setting){name, "", levels[log_level], "ibacmctl log-level",
						  0};
	} else if (!strcmp(name, "server_mode") && arguments.systemd &&
		   options->server_mode != SERVER_UNIX) {
		setting = (struct option_setting){name, "", "unix", "ibacm --systemd", 0};
		after_restart = "";
	}
	report_setting(channel, &setting, after_restart);
}

void admin_config(struct session *session)
{
	static const struct option_setting default_provider = {
		"provider", "", DEFAULT_PROVIDER_NAME " default", "", 0};
	const struct option_settings *settings = &config.options.settings;
	struct channel *channel = &session->channel;
	size_t unknown = 0;

	ARRAY_FOREACH(spec, option_specs, OPTIONS_COUNT) {
		if (spec->fallback) {
			report_single(channel, spec->name);
			continue;
		}
		if (spec->type == OPTION_PROVIDER &&
		    !option_settings_find(settings, spec->name, "default"))
			report_setting(channel, &default_provider, "");
		ARRAY_FOREACH(setting, settings->items, settings->count)
			if (!strcmp(setting->name, spec->name))
				report_setting(channel, setting, "");
	}
	ARRAY_FOREACH(setting, settings->items, settings->count)
		if (!option_find(setting->name) && unknown++ < MAX_UNKNOWN_SHOWN)
			report_setting(channel, setting, "");
	if (unknown > MAX_UNKNOWN_SHOWN)
		report_note(channel, "There are more unknown options than can be shown.");
	session_finish(session, 0, "");
}
