#include "ipc/cli/ctl/explanation.h"

#include <stdarg.h>

#define FORMAT_INTO(line, format)                                               \
	do {                                                                    \
		va_list arguments;                                              \
		va_start(arguments, format);                                    \
		vsnprintf((line).text, sizeof((line).text), format, arguments); \
		va_end(arguments);                                              \
	} while (0)

static void print_row(const char *name, const char *mark, uint64_t time_us, const char *text)
{
	char time[DURATION_SIZE] = "";

	if (time_us)
		snprintf(time, sizeof(time), "%.1f ms", (double)time_us / 1000);
	output_line("  %-9s %-4s %9s  %s", name, mark, time, text);
	fflush(stdout);
}

void explanation_step(struct explanation *explanation, const char *name, bool is_ok,
		      uint64_t time_us, const char *format, ...)
{
	json_object *step = json_add_object(explanation->steps, NULL);
	struct text line;

	FORMAT_INTO(line, format);
	json_add_text(step, "step", name);
	json_add_bool(step, "ok", is_ok);
	json_add_text(step, "text", line.text);
	json_add_number_or_null(step, "time_us", time_us, time_us);
	print_row(name, is_ok ? "ok" : "FAIL", time_us, line.text);
}

void explanation_conclude(struct explanation *explanation, enum verdict verdict, const char *format,
			  ...)
{
	explanation->verdict = verdict;
	FORMAT_INTO(explanation->message, format);
}

void explanation_advise(struct explanation *explanation, const char *format, ...)
{
	FORMAT_INTO(explanation->next, format);
}

static const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {
		[VERDICT_RESOLVED] = "resolved",
		[VERDICT_LEFT_TO_KERNEL] = "left_to_kernel",
		[VERDICT_PEER_DOWN] = "peer_down",
		[VERDICT_NO_SHARED_PARTITION] = "no_shared_partition",
		[VERDICT_NO_SUCH_CLASS] = "no_such_class",
		[VERDICT_NO_PATH] = "no_path",
		[VERDICT_SM_DOWN] = "sm_down",
		[VERDICT_SA_SILENT] = "sa_silent",
		[VERDICT_SA_ERROR] = "sa_error",
		[VERDICT_UNKNOWN_NAME] = "unknown_name",
		[VERDICT_NO_PEER_DAEMON] = "no_peer_daemon",
		[VERDICT_NO_IPOIB_ADDRESS] = "no_ipoib_address",
		[VERDICT_NO_ANSWER] = "no_answer",
		[VERDICT_NOT_JOINED] = "not_joined",
		[VERDICT_NO_SOURCE] = "no_source",
		[VERDICT_NOT_SERVED] = "not_served",
		[VERDICT_FAILED] = "failed",
	};

	return NAME_OF(names, verdict);
}

static void json_add_source(json_object *result, const struct explanation *explanation)
{
	const struct acm_key *address = &explanation->answer.source;
	char text[KEY_TEXT_SIZE];
	json_object *source;

	if (!explanation->endpoint) {
		json_add_text(result, "source", "");
		return;
	}
	source = json_add_object(result, "source");
	json_add_text(source, "address", address->type ? key_format(address, text) : "");
	json_add_endpoint_name(source, &explanation->endpoint->about);
	json_add_text(source, "provider", explanation->endpoint->about.provider);
}

enum outcome explanation_finish(const struct explanation *explanation, json_object *result)
{
	const struct admin_answer *answer = &explanation->answer;
	const union ibv_gid *gid = answer->status ? &answer->trace.gid : &answer->path.dgid;
	char text[KEY_TEXT_SIZE];

	output_line("%s: %s", verdict_name(explanation->verdict), explanation->message.text);
	if (explanation->next.text[0])
		output_line("Next: %s", explanation->next.text);
	json_add_source(result, explanation);
	json_add_text(result, "gid", is_zero(gid, sizeof(*gid)) ? "" : gid_format(gid, text));
	json_add_path(result, "path", answer->status ? NULL : &answer->path);
	json_add_text(result, "result",
		      result_name(answer->status) ? result_name(answer->status) : "unknown");
	json_add_number(result, "time_us", answer->time_us);
	json_add_bool(result, "resolved", !answer->status);
	json_add_text(result, "verdict", verdict_name(explanation->verdict));
	json_add_text(result, "message", explanation->message.text);
	json_add_text(result, "next", explanation->next.text);
	return output_finish(result, answer->status ? OUTCOME_PROBLEM_FOUND : OUTCOME_OK);
}

struct admin_answer explanation_ask(const struct admin_command *command)
{
	AUTO_REPORT struct report report = {0};

	if (daemon_ask(command, &report))
		output_exit(OUTCOME_FAILED, "%s; try again", report_failure(&report));
	return report.answer;
}
