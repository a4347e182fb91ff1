/* How ibacmctl ends, and the forms that its values take for people and in JSON. */
#ifndef IPC_CLI_CTL_OUTPUT_H
#define IPC_CLI_CTL_OUTPUT_H

#include <json.h>

#include "ipc/cli/ctl/names.h"
#include "ipc/cli/path.h"
#include "ipc/message.h"

/* ibacmctl(8) promises these numbers. */
enum outcome {
	OUTCOME_OK,
	OUTCOME_FAILED,
	OUTCOME_USAGE,
	OUTCOME_NOT_RUNNING,
	OUTCOME_NOT_PERMITTED,
	OUTCOME_NOT_FOUND,
	OUTCOME_TIMED_OUT,
	OUTCOME_PROBLEM_FOUND
};

enum {
	/* Holds any text of a message once it is escaped. */
	ESCAPED_SIZE = 4 * IPC_TEXT_SIZE,
	DURATION_SIZE = 32
};

extern bool output_is_json;
/* Called first by output_exit(), for a command that reports some failures in a way of its own. */
extern void (*output_exit_hook)(enum outcome outcome, const char *text);

/* Says what went wrong: in JSON as the member "error" of `result`, else on standard error. */
PRINTF_LIKE(3)
enum outcome output_error(json_object *result, enum outcome outcome, const char *format, ...);
/* Prints the result, if JSON was asked for, and frees it. */
enum outcome output_finish(json_object *result, enum outcome outcome);
/* Both of the above, and the end of the program. */
PRINTF_LIKE(2) _Noreturn void output_exit(enum outcome outcome, const char *format, ...);
/* A line for people, escaped. It is left out of JSON. */
PRINTF_LIKE(1) void output_line(const char *format, ...);

/* A line that is put together from parts. What does not fit is left out. */
struct text {
	char text[ESCAPED_SIZE];
};

/* Puts `separator` first, unless the line is empty. */
PRINTF_LIKE(3) void text_append(struct text *line, const char *separator, const char *format, ...);

uint64_t unix_time_ms(void);
/* The two largest units: "850ms", "12s", "3m05s", "2h10m", "41d03h". */
const char *duration_format(uint64_t ms, char text[DURATION_SIZE]);

/* Each adds a member, or with a NULL `name` an element of an array. Empty text becomes null. */
json_object *json_new(void);
json_object *json_add_object(json_object *parent, const char *name);
json_object *json_add_array(json_object *parent, const char *name);
void json_add_text(json_object *parent, const char *name, const char *text);
/* A number, exactly as it is spelt. */
void json_add_digits(json_object *parent, const char *name, const char *digits);
void json_add_number(json_object *parent, const char *name, uint64_t number);
void json_add_number_or_null(json_object *parent, const char *name, uint64_t number, bool is_known);
void json_add_bool(json_object *parent, const char *name, bool value);
void json_add_pkey(json_object *parent, uint16_t pkey);
void json_add_counters(json_object *parent, const uint64_t counters[ACM_MAX_COUNTER]);
/* A NULL `path` becomes null. */
void json_add_path(json_object *parent, const char *name, const struct ibv_path_record *path);
/* On one line, and valid until the object is freed. */
const char *json_text(json_object *object);

#endif
