#include "ipc/cli/ctl/explanation.h"

void explanation_step(struct explanation *explanation, const char *name, bool is_ok,
		      uint64_t time_us, const char *format, ...)
{
	json_object *step = json_add_object(explanation->steps, NULL);
	struct text line;

	if (!step)
		return;
	TEXT_FORMAT(line, format);
	json_add(step, "step", as_text(name));
	json_add(step, "ok", as_bool(is_ok));
	json_add(step, "text", as_text(line.text));
	json_add(step, "time_us", as_number_if(time_us, time_us));
	output_line("  %-9s %-4s %9s  %s", name, is_ok ? "ok" : "FAIL",
		    time_us ? text_of("%.2f ms", (double)time_us / 1000).text : "", line.text);
	fflush(stdout);
}

void explanation_conclude(struct explanation *explanation, const char *verdict, const char *next,
			  const char *format, ...)
{
	explanation->verdict = verdict;
	explanation->next = next;
	TEXT_FORMAT(explanation->message, format);
}

struct admin_answer explanation_ask(const struct explanation *explanation,
				    struct admin_command command)
{
	AUTO_REPORT struct report report = {0};

	if (!command.number)
		command.number = explanation->wait_ms;
	if (daemon_ask(&command, &report))
		output_exit(OUTCOME_FAILED, "%s; try again", report_failure(&report));
	return report.answer;
}
