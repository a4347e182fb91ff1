#include "broker/tools/ibacmctl/health.h"

#include "broker/tools/memory.h"

void health_add(struct health *health, enum health_check check, enum health_state state,
		const char *format, ...)
{
	struct finding finding = {.check = check, .state = state};
	size_t at = health->finding_count;

	TEXT_FORMAT(finding.text, format);
	ARRAY_APPEND(health->findings, health->finding_count, finding);
	for (; at && health->findings[at - 1].state < state; at--)
		health->findings[at] = health->findings[at - 1];
	health->findings[at] = finding;
	health->state = MAX(health->state, state);
	if (state == HEALTH_CRITICAL || check == CHECK_MONITOR || check == CHECK_PROVIDER ||
	    check == CHECK_JOIN)
		health->is_healthy = false;
}

static void judge_served_port(struct health *health, const struct admin_port *port)
{
	if (port->sa_state == SA_ABSENT)
		health_add(health, CHECK_SA, HEALTH_CRITICAL,
			   "%s port %u: no SA runs at LID %u; the subnet manager is down",
			   port->device, port->number, port->sm_lid);
	else if (port->sa_state == SA_SILENT)
		health_add(health, CHECK_SA, HEALTH_CRITICAL,
			   "%s port %u: the SA at LID %u does not answer", port->device,
			   port->number, port->sm_lid);
	else if (port->failed_self_test)
		health_add(health, CHECK_ANSWERS, HEALTH_CRITICAL,
			   "%s port %u: provider %s fails every look-up, even of a port that is up "
			   "(%s)",
			   port->device, port->number, port->provider,
			   status_text(port->failed_self_test));
	else if (port->probe_age_ms >= ADMIN_PROBE_WAIT_MS)
		health_add(health, CHECK_SA, HEALTH_WARNING,
			   "%s port %u: a query to the SA at LID %u has been unanswered for %s",
			   port->device, port->number, port->sm_lid,
			   duration_text(port->probe_age_ms).text);
}

/* A spare port that is down is nobody's problem, unless `expected` says that it is needed. */
static void judge_ports(struct health *health, const struct report *report, unsigned expected)
{
	bool is_short;

	ARRAY_FOREACH(port, report->ports, report->port_count)
		health->ports_served += !port->problem[0];
	is_short = health->ports_served < MAX(expected, 1);
	if (is_short && expected)
		health_add(health, CHECK_PORT, HEALTH_CRITICAL, "%zu of %u expected ports served",
			   health->ports_served, expected);
	else if (is_short)
		health_add(health, CHECK_PORT, HEALTH_CRITICAL, "no InfiniBand port is served");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		if (!port->problem[0])
			judge_served_port(health, port);
		else if (port->is_infiniband && (is_short || port->has_failed))
			health_add(health, CHECK_PORT, is_short ? HEALTH_CRITICAL : HEALTH_WARNING,
				   "%s port %u is not served: %s", port->device, port->number,
				   port->problem);
}

static void judge_provider(struct health *health, const struct admin_provider *provider)
{
	if (provider->state == PROVIDER_BACKOFF)
		health_add(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s keeps failing: %s",
			   provider->name, provider->last_failure);
	else if (provider->state != PROVIDER_RUNNING)
		health_add(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s is %s",
			   provider->name, provider_state_name(provider->state));
	ARRAY_FOREACH(refusal, provider->refusals, GRANT_KINDS)
		if (**refusal)
			health_add(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s %s",
				   provider->name, *refusal);
}

/* Without an SA every join fails, which would only bury the cause. */
static void judge_endpoint(struct health *health, const struct admin_endpoint *endpoint,
			   const struct admin_port *port)
{
	if (!port || port->problem[0] || port->sa_state == SA_ABSENT || port->sa_state == SA_SILENT)
		return;
	if (endpoint->has_failed)
		health_add(health, CHECK_PROVIDER, HEALTH_WARNING, "%s", endpoint->problem);
	if (endpoint->status.join == ACM_MEMBERSHIP_FAILED)
		health_add(health, CHECK_JOIN, HEALTH_WARNING,
			   "%s: not in the peers' multicast group, so names do not resolve: %s",
			   endpoint_text(endpoint).text, endpoint->status.problem);
	if (endpoint->paths.no_port_answers)
		health_add(health, CHECK_PROBES, HEALTH_WARNING,
			   "%s: no port answers probes, so the SA is asked as with no daemon",
			   endpoint_text(endpoint).text);
}

struct health health_judge(const struct report *report, const struct invocation *expected)
{
	struct health health = {.is_healthy = true};

	health_judge_node(&health, expected, !report);
	if (!report)
		return health;
	judge_ports(&health, report, expected->ports);
	if (report->daemon.monitor_is_stalled)
		health_add(&health, CHECK_MONITOR, HEALTH_WARNING,
			   "the monitor (pid %u) is stalled; programs ask the SA meanwhile",
			   report->daemon.monitor.pid);
	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		judge_provider(&health, provider);
	ARRAY_FOREACH(each, report->endpoints, report->endpoint_count)
		judge_endpoint(&health, &each->about,
			       report_find_port(report, each->about.device, each->about.port));
	if (report->daemon.reload.was_refused)
		health_add(&health, CHECK_RELOAD, HEALTH_WARNING,
			   "the reload of %s ago was refused: %s",
			   duration_text(report->daemon.reload.age_ms).text,
			   report->daemon.reload.reason);
	return health;
}

void health_free(struct health *health)
{
	free(health->findings);
}

void json_add_health(json_object *object, const struct health *health)
{
	static const char *const states[] = {"ok", "warning", "critical", "unknown"};
	static const char *const checks[] = {
		[CHECK_DAEMON] = "daemon",
		[CHECK_MONITOR] = "monitor",
		[CHECK_PROVIDER] = "provider",
		[CHECK_ANSWERS] = "answers",
		[CHECK_JOIN] = "join",
		[CHECK_RELOAD] = "reload",
		[CHECK_SA] = "sa",
		[CHECK_PROBES] = "probes",
		[CHECK_PORT] = "port",
		[CHECK_RATE] = "rate",
		[CHECK_PARTITION] = "partition",
		[CHECK_ARP] = "arp",
	};
	json_object *list;

	json_add(object, "state", as_text(states[health->state]));
	list = json_add_array(object, "findings");
	ARRAY_FOREACH(finding, health->findings, health->finding_count) {
		json_object *item = json_add_object(list, NULL);

		json_add(item, "check", as_text(checks[finding->check]));
		json_add(item, "state", as_text(states[finding->state]));
		json_add(item, "text", as_text(finding->text.text));
	}
}

/* `good_news` is the line if there is no finding. */
static enum outcome health_print(const struct health *health, struct text good_news,
				 json_object *result)
{
	static const char *const headings[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
	struct text line = health->finding_count ? (struct text){""} : good_news;

	ARRAY_FOREACH(finding, health->findings, health->finding_count)
		text_append(&line, "; ", "%s", finding->text.text);
	/* Nagios takes what follows a bar for performance data. */
	for (char *bar = line.text; (bar = strchr(bar, '|'));)
		*bar = '/';
	output_line("IBACM %s: %s", headings[health->state], line.text);
	json_add(result, "healthy", as_bool(health->is_healthy));
	json_add(result, "message", as_text(line.text));
	json_add(result, "ports_served", as_number(health->ports_served));
	json_add(result, "ports_active", as_number(health->ports_active));
	json_add_health(result, health);
	return output_finish(result, (enum outcome)health->state);
}

void health_exit(enum outcome outcome, const char *text)
{
	struct health health = {0};
	json_object *result = json_new();

	health_add(&health, CHECK_DAEMON,
		   outcome_means_down(outcome) ? HEALTH_CRITICAL : HEALTH_UNKNOWN, "%s", text);
	if (output_is_json)
		output_error(result, outcome, "%s", text);
	outcome = health_print(&health, (struct text){""}, result);
	health_free(&health);
	exit((int)outcome);
}

enum outcome command_health(const struct invocation *invocation)
{
	AUTO_REPORT struct report report =
		invocation->node ? (struct report){0} : daemon_report(ADMIN_HEALTH);
	AUTO_HEALTH struct health health =
		health_judge(invocation->node ? NULL : &report, invocation);
	struct text good_news = {""};

	if (invocation->node)
		good_news = text_of("%zu of %u expected ports active", health.ports_active,
				    MAX(invocation->ports, 1));
	ARRAY_FOREACH(port, report.ports, report.port_count) {
		if (port->problem[0])
			continue;
		text_append(&good_news, "; ", "%s port %u is served", port->device, port->number);
		if (port->sa_state == SA_ANSWERING)
			text_append(&good_news, ", ", "the SA answered %s ago",
				    duration_text(port->sa_age_ms).text);
	}
	return health_print(&health, good_news, json_new());
}
