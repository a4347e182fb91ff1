/* `ibacmctl config`: the options in force, and where each came from. */
#include <inttypes.h>

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/table.h"

static const struct column columns[] = {
	{"OPTION", "/name"}, {"VALUE", "/value"}, {"FROM", "/from"}};

static void json_add_setting(json_object *object, const struct admin_setting *setting)
{
	static const char *const sources[] = {[SETTING_DEFAULT] = "default",
					      [SETTING_FILE] = "file",
					      [SETTING_COMMAND] = "command"};
	const bool has_file = setting->source == SETTING_FILE;
	struct text from =
		text_of("%s", setting->source == SETTING_DEFAULT ? "default" : setting->origin);

	json_add(object, "name", as_text(setting->name));
	json_add(object, "value", as_text(setting->value));
	json_add(object, "source", as_text(NAME_OF(sources, setting->source)));
	json_add(object, "file", as_text(has_file ? setting->origin : ""));
	json_add(object, "line", as_number_if(has_file, setting->line));
	json_add(object, "known", as_bool(setting->is_known));
	json_add(object, "after_restart", as_text(setting->after_restart));
	if (has_file)
		text_append(&from, ":", "%" PRIu64, setting->line);
	if (!setting->is_known)
		text_append(&from, ", ", "left to the providers");
	if (*setting->after_restart)
		text_append(&from, "; ", "a restart will make it %s", setting->after_restart);
	if (!output_is_json)
		json_add(object, "from", as_text(from.text));
}

enum outcome command_config(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = daemon_report(ADMIN_CONFIG);
	json_object *result = json_new(), *options = json_add_array(result, "options");

	ARRAY_FOREACH(setting, report.settings, report.setting_count)
		json_add_setting(json_add_object(options, NULL), setting);
	table_print(TABLE_VIEW(columns), options);
	output_notes(json_add_array(result, "notes"), report.notes, report.note_count);
	return output_finish(result, OUTCOME_OK);
}
