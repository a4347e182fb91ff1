/* `ibacmctl config`: the options in force, and where each came from. */
#include <inttypes.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/grid.h"

static void json_add_setting(json_object *list, const struct admin_setting *setting)
{
	static const char *const sources[] = {[SETTING_DEFAULT] = "default",
					      [SETTING_FILE] = "file",
					      [SETTING_COMMAND] = "command"};
	const bool has_file = setting->source == SETTING_FILE;
	json_object *object = json_add_object(list, NULL);

	json_add_text(object, "name", setting->name);
	json_add_text(object, "value", setting->value);
	json_add_text(object, "source", NAME_OF(sources, setting->source));
	json_add_text(object, "file", has_file ? setting->origin : "");
	json_add_number_or_null(object, "line", setting->line, has_file);
	json_add_bool(object, "known", setting->is_known);
	json_add_text(object, "after_restart", setting->after_restart);
}

static void grid_add_setting(struct grid *grid, const struct admin_setting *setting)
{
	char line[sizeof(":18446744073709551615")] = "";

	if (setting->source == SETTING_FILE)
		snprintf(line, sizeof(line), ":%" PRIu64, setting->line);
	grid_add(grid, "%s", setting->name);
	grid_add(grid, "%s", setting->value);
	grid_add(grid, "%s%s%s%s%s",
		 setting->source == SETTING_DEFAULT ? "default" : setting->origin, line,
		 setting->is_known ? "" : ", left to the providers",
		 *setting->after_restart ? "; a restart will make it " : "",
		 setting->after_restart);
}

enum outcome command_config(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	json_object *result, *options, *notes;
	struct grid grid;

	daemon_report(ADMIN_CONFIG, &report);
	result = json_new();
	options = json_add_array(result, "options");
	notes = json_add_array(result, "notes");
	grid_open(&grid, "OPTION VALUE FROM");
	ARRAY_FOREACH(setting, report.settings, report.setting_count)
		if (output_is_json)
			json_add_setting(options, setting);
		else
			grid_add_setting(&grid, setting);
	grid_close(&grid, stdout);
	ARRAY_FOREACH(note, report.notes, report.note_count) {
		json_add_text(notes, NULL, note->text);
		output_line("%s", note->text);
	}
	return output_finish(result, OUTCOME_OK);
}
