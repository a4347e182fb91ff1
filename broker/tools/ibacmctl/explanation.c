#include "broker/tools/ibacmctl/explanation.h"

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

void explanation_show_cache(struct explanation *explanation, const struct listing *listing)
{
	const struct listing_row *best = NULL;

	memcpy(&explanation->last_gid, listing->neighbour_gid.bytes, sizeof(explanation->last_gid));
	ARRAY_FOREACH(row, listing->rows, listing->row_count)
		if (row->endpoint->id == explanation->endpoint->about.id &&
		    (!best || (!entry_is_path(&best->entry) && entry_is_path(&row->entry))))
			best = row;
	if (!best)
		return;
	explanation->last_gid = best->entry.path.dgid;
	explanation_step(explanation, "cache", true, 0, "held %s and %s, %s old",
			 gid_text(&explanation->last_gid).text,
			 best->entry.has_path
				 ? text_of("a path to LID %u", be16toh(best->entry.path.dlid)).text
				 : "no path",
			 duration_text(best->entry.age_ms).text);
}

static const char *origin_text(uint8_t origin)
{
	static const char *const texts[ACM_ORIGIN_COUNT] = {
		[ACM_ORIGIN_LOCAL] = "this host itself",
		[ACM_ORIGIN_FILE] = "a preload file",
		[ACM_ORIGIN_NEIGHBOUR] = "the kernel's IPoIB neighbour entry",
		[ACM_ORIGIN_PEER] = "the peer's ibacm",
		[ACM_ORIGIN_SA] = "the SA",
		[ACM_ORIGIN_SA_TABLE] = "the SA's table",
	};

	return NAME_OF(texts, origin);
}

static void show_path(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;
	const struct ibv_path_record *path = &answer->path;
	const bool is_traced = !is_zero(&answer->trace, sizeof(answer->trace));
	const uint8_t probe = answer->steps.probe;

	if (answer->steps.asked_sa && (!is_traced || answer->trace.path_origin == ACM_ORIGIN_SA))
		explanation_step(explanation, "sa", true, 0, "LID %u answers",
				 explanation->port->sm_lid);
	explanation_step(explanation, "path", true,
			 is_traced ? answer->trace.path_us : answer->time_us,
			 "LID %u, P_Key 0x%04x, SL %u, MTU %u, %g Gb/s, from %s",
			 be16toh(path->dlid), be16toh(path->pkey), path_field_number(path, PATH_SL),
			 path_mtu_bytes(path), path_rate_mbps(path) / 1000.0,
			 is_traced ? origin_text(answer->trace.path_origin) : "the provider");
	if (probe)
		explanation_step(
			explanation, "probe", probe == ACM_PROBE_ANSWERED, answer->steps.probe_us,
			"%s",
			probe == ACM_PROBE_ANSWERED ? "the port answers"
			: probe == ACM_PROBE_SILENT
				? "the port does not answer, so only the SA vouches for it"
				: "none could be sent, so only the SA vouches for the port");
	explanation_conclude(explanation, VERDICT_RESOLVED, "", "%s is at LID %u",
			     explanation->word, be16toh(path->dlid));
}

void explanation_show_answer(struct explanation *explanation)
{
	const struct admin_answer *answer = &explanation->answer;

	if (answer->trace.has_address)
		explanation_step(explanation, "address", true, answer->trace.address_us,
				 "%s, from %s", gid_text(&answer->trace.gid).text,
				 origin_text(answer->trace.address_origin));
	if (!answer->status) {
		show_path(explanation);
	} else if (answer->from_provider) {
		diagnose_answer(explanation);
	} else {
		explanation_step(explanation, "provider", false, answer->time_us, "%s",
				 answer->refusal);
		explanation_conclude(
			explanation,
			answer->status == ACM_STATUS_ENOMEM ? VERDICT_FAILED : VERDICT_NOT_SERVED,
			"see `ibacmctl status` and `ibacmctl events`", "%s port %u: %s",
			explanation->port->device, explanation->port->number,
			explanation->port->problem[0] ? explanation->port->problem
						      : answer->refusal);
	}
}

void explanation_check_claim(struct explanation *explanation, const union ibv_gid *gid,
			     const char *claimant, const char *believed)
{
	const struct text claimed = gid_text(gid), used = gid_text(&explanation->answer.path.dgid);

	if (explanation->answer.status || !*claimed.text || !strcmp(claimed.text, used.text))
		return;
	explanation_step(explanation, "address", false, 0, "%s says %s", claimant, claimed.text);
	explanation_conclude(
		explanation, VERDICT_SOURCES_DISAGREE,
		"mend the hosts file, or look for a duplicate address, and for rails in one "
		"subnet without arp_ignore",
		"%s leads to %s by %s, but to %s by %s", explanation->word, used.text, believed,
		claimed.text, claimant);
}
