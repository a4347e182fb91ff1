#include "broker/tools/ibacmctl/output.h"

#include <util/escape.h>

bool output_is_json;
void (*output_exit_hook)(enum outcome outcome, const char *text);

enum outcome output_error(json_object *result, enum outcome outcome, const char *format, ...)
{
	static const char *const codes[] = {
		[OUTCOME_FAILED] = "failed",	       [OUTCOME_USAGE] = "usage",
		[OUTCOME_NOT_RUNNING] = "not_running", [OUTCOME_NOT_PERMITTED] = "not_permitted",
		[OUTCOME_NOT_FOUND] = "not_found",     [OUTCOME_TIMED_OUT] = "timed_out",
	};
	json_object *error = json_add_object(result, "error");
	char escaped[TEXT_SIZE];
	struct text line;

	TEXT_FORMAT(line, format);
	json_add(error, "code", as_text(NAME_OF(codes, outcome)));
	json_add(error, "message", as_text(line.text));
	if (!output_is_json) {
		fflush(stdout);
		fprintf(stderr, "ibacmctl: %s\n", escape_text(escaped, sizeof(escaped), line.text));
	}
	return outcome;
}

enum outcome output_finish(json_object *result, enum outcome outcome)
{
	if (output_is_json)
		puts(json_object_to_json_string_ext(
			result, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
					JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(result);
	return outcome;
}

void output_exit(enum outcome outcome, const char *format, ...)
{
	json_object *result;
	struct text line;

	TEXT_FORMAT(line, format);
	if (output_exit_hook)
		output_exit_hook(outcome, line.text);
	result = json_new();
	exit((int)output_finish(result, output_error(result, outcome, "%s", line.text)));
}

void output_line(const char *format, ...)
{
	char escaped[TEXT_SIZE];
	struct text line;

	TEXT_FORMAT(line, format);
	if (!output_is_json)
		puts(escape_text(escaped, sizeof(escaped), line.text));
}

void output_item(struct text *heading, const char *line)
{
	if (*heading->text && !output_is_json)
		printf("\n%s\n", heading->text);
	*heading->text = '\0';
	output_line("  %s", line);
}

void output_notes(json_object *list, const struct ipc_text *notes, size_t count)
{
	ARRAY_FOREACH(note, notes, count) {
		json_add(list, NULL, as_text(note->text));
		output_line("%s", note->text);
	}
}
