/* How ibacmctl ends, and the lines that it prints for people. */
#ifndef BROKER_TOOLS_IBACMCTL_OUTPUT_H
#define BROKER_TOOLS_IBACMCTL_OUTPUT_H

#include "broker/tools/ibacmctl/names.h"
#include "broker/tools/ibacmctl/value.h"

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

static inline bool outcome_means_down(enum outcome outcome)
{
	return outcome == OUTCOME_NOT_RUNNING || outcome == OUTCOME_TIMED_OUT;
}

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
/* One of a list of lines, after `heading` if it is the first. */
void output_item(struct text *heading, const char *line);
/* Each as a line, and as an element of `list`. */
void output_notes(json_object *list, const struct ipc_text *notes, size_t count);

#endif
