#include "ipc/cli/ctl/output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <time.h>

#include <util/escape.h>

#include "ipc/cli/memory.h"

bool output_is_json;
void (*output_exit_hook)(enum outcome outcome, const char *text);

__attribute__((format(printf, 2, 0))) static const char *
format_escaped(char escaped[ESCAPED_SIZE], const char *format, va_list arguments)
{
	char text[ESCAPED_SIZE];

	vsnprintf(text, sizeof(text), format, arguments);
	return escape_text(escaped, ESCAPED_SIZE, text);
}

enum outcome output_error(json_object *result, enum outcome outcome, const char *format, ...)
{
	static const char *const codes[] = {
		[OUTCOME_FAILED] = "failed",	       [OUTCOME_USAGE] = "usage",
		[OUTCOME_NOT_RUNNING] = "not_running", [OUTCOME_NOT_PERMITTED] = "not_permitted",
		[OUTCOME_NOT_FOUND] = "not_found",     [OUTCOME_TIMED_OUT] = "timed_out",
	};
	json_object *error = json_add_object(result, "error");
	char text[ESCAPED_SIZE];
	va_list arguments;

	va_start(arguments, format);
	format_escaped(text, format, arguments);
	va_end(arguments);
	json_add_text(error, "code", NAME_OF(codes, outcome));
	json_add_text(error, "message", text);
	if (!output_is_json) {
		fflush(stdout);
		fprintf(stderr, "ibacmctl: %s\n", text);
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
	char text[ESCAPED_SIZE];
	va_list arguments;

	va_start(arguments, format);
	format_escaped(text, format, arguments);
	va_end(arguments);
	if (output_exit_hook)
		output_exit_hook(outcome, text);
	result = json_new();
	exit((int)output_finish(result, output_error(result, outcome, "%s", text)));
}

void output_line(const char *format, ...)
{
	char text[ESCAPED_SIZE];
	va_list arguments;

	va_start(arguments, format);
	if (!output_is_json)
		puts(format_escaped(text, format, arguments));
	va_end(arguments);
}

void text_append(struct text *line, const char *separator, const char *format, ...)
{
	size_t used = strlen(line->text);
	va_list arguments;

	snprintf(line->text + used, sizeof(line->text) - used, "%s", used ? separator : "");
	used = strlen(line->text);
	va_start(arguments, format);
	vsnprintf(line->text + used, sizeof(line->text) - used, format, arguments);
	va_end(arguments);
}

uint64_t unix_time_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

const char *duration_format(uint64_t ms, char text[DURATION_SIZE])
{
	const uint64_t seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;

	if (!seconds)
		snprintf(text, DURATION_SIZE, "%" PRIu64 "ms", ms);
	else if (!minutes)
		snprintf(text, DURATION_SIZE, "%" PRIu64 "s", seconds);
	else if (!hours)
		snprintf(text, DURATION_SIZE, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
	else if (hours < 24)
		snprintf(text, DURATION_SIZE, "%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
	else
		snprintf(text, DURATION_SIZE, "%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
	return text;
}

static json_object *json_add(json_object *parent, const char *name, json_object *value)
{
	const int error = name ? json_object_object_add(parent, name, value)
			       : json_object_array_add(parent, value);

	or_exit(error ? NULL : parent);
	return value;
}

json_object *json_new(void)
{
	return or_exit(json_object_new_object());
}

json_object *json_add_object(json_object *parent, const char *name)
{
	return json_add(parent, name, json_new());
}

json_object *json_add_array(json_object *parent, const char *name)
{
	return json_add(parent, name, or_exit(json_object_new_array()));
}

/* json-c would pass on bytes that are not UTF-8, which no JSON reader has to take. */
void json_add_text(json_object *parent, const char *name, const char *text)
{
	char escaped[ESCAPED_SIZE];

	escape_text(escaped, sizeof(escaped), text);
	json_add(parent, name, *text ? or_exit(json_object_new_string(escaped)) : NULL);
}

/* json-c 0.13 has no unsigned integers, but prints any number as it is spelt. */
void json_add_digits(json_object *parent, const char *name, const char *digits)
{
	json_add(parent, name, or_exit(json_object_new_double_s(strtod(digits, NULL), digits)));
}

void json_add_number(json_object *parent, const char *name, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	json_add_digits(parent, name, digits);
}

void json_add_number_or_null(json_object *parent, const char *name, uint64_t number, bool is_known)
{
	if (is_known)
		json_add_number(parent, name, number);
	else
		json_add(parent, name, NULL);
}

void json_add_bool(json_object *parent, const char *name, bool value)
{
	json_add(parent, name, or_exit(json_object_new_boolean(value)));
}

void json_add_pkey(json_object *parent, uint16_t pkey)
{
	char text[sizeof("0xffff")];

	snprintf(text, sizeof(text), "0x%04x", pkey);
	json_add_text(parent, "pkey", text);
}

void json_add_counters(json_object *parent, const uint64_t counters[ACM_MAX_COUNTER])
{
	json_object *object = json_add_object(parent, "counters");

	for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
		json_add_number(object, counter_name(i), counters[i]);
}

void json_add_path(json_object *parent, const char *name, const struct ibv_path_record *path)
{
	json_object *object = json_add(parent, name, path ? json_new() : NULL);
	char gid[KEY_TEXT_SIZE];

	if (!path)
		return;
	json_add_text(object, "dgid", gid_format(&path->dgid, gid));
	json_add_text(object, "sgid", gid_format(&path->sgid, gid));
	json_add_number(object, "dlid", path_field_number(path, PATH_DLID));
	json_add_number(object, "slid", path_field_number(path, PATH_SLID));
	json_add_pkey(object, be16toh(path->pkey));
	json_add_number(object, "sl", path_field_number(path, PATH_SL));
	json_add_number(object, "qos_class", be16toh(path->qosclass_sl) >> 4);
	json_add_number(object, "traffic_class", path->tclass);
	json_add_number(object, "flow_label", path_field_number(path, PATH_FLOW_LABEL));
	json_add_number(object, "hop_limit", path_field_number(path, PATH_HOP_LIMIT));
	json_add_bool(object, "reversible", path_field_number(path, PATH_REVERSIBLE));
	json_add_number_or_null(object, "mtu_bytes", path_mtu_bytes(path), path_mtu_bytes(path));
	json_add_number_or_null(object, "rate_mbps", path_rate_mbps(path), path_rate_mbps(path));
	json_add_number(object, "packet_lifetime", path_field_number(path, PATH_PACKET_LIFETIME));
}

const char *json_text(json_object *object)
{
	return json_object_to_json_string_ext(object, JSON_C_TO_STRING_SPACED |
							      JSON_C_TO_STRING_NOSLASHESCAPE);
}
