#include "ipc/cli/ctl/health.h"

#include <stdarg.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/memory.h"

PRINTF_LIKE(4)
static void find(struct health *health, enum health_check check, enum health_state state,
		 const char *format, ...)
{
	struct finding finding = {.check = check, .state = state};
	size_t at = health->finding_count;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	ARRAY_APPEND(health->findings, health->finding_count, finding);
	for (; at && health->findings[at - 1].state < state; at--)
		health->findings[at] = health->findings[at - 1];
	health->findings[at] = finding;
	health->state = MAX(health->state, state);
	if (state == HEALTH_CRITICAL || check == CHECK_PROVIDER || check == CHECK_JOIN)
		health->is_healthy = false;
}

static bool sa_is_down(const struct admin_port *port)
{
	return port->sa_state == SA_ABSENT || port->sa_state == SA_SILENT;
}

static void judge_served_port(struct health *health, const struct admin_port *port)
{
	char time[DURATION_SIZE];

	if (port->sa_state == SA_ABSENT)
		find(health, CHECK_SA, HEALTH_CRITICAL,
		     "%s port %u: no SA runs at LID %u; the subnet manager is down", port->device,
		     port->number, port->sm_lid);
	else if (port->sa_state == SA_SILENT)
		find(health, CHECK_SA, HEALTH_CRITICAL,
		     "%s port %u: the SA at LID %u does not answer", port->device, port->number,
		     port->sm_lid);
	else if (port->failed_self_test)
		find(health, CHECK_ANSWERS, HEALTH_CRITICAL,
		     "%s port %u: provider %s fails every look-up, even of a port that is up (%s)",
		     port->device, port->number, port->provider,
		     status_text(port->failed_self_test));
	else if (port->probe_age_ms >= ADMIN_PROBE_WAIT_MS)
		find(health, CHECK_SA, HEALTH_WARNING,
		     "%s port %u: a query to the SA at LID %u has been unanswered for %s",
		     port->device, port->number, port->sm_lid,
		     duration_format(port->probe_age_ms, time));
}

/* A spare port that is down is nobody's problem, unless `expected` says that it is needed. */
static void judge_ports(struct health *health, const struct report *report, unsigned expected)
{
	bool is_short;

	ARRAY_FOREACH(port, report->ports, report->port_count)
		health->ports_served += !port->problem[0];
	is_short = health->ports_served < MAX(expected, 1);
	if (is_short && expected)
		find(health, CHECK_PORT, HEALTH_CRITICAL, "%zu of %u expected ports served",
		     health->ports_served, expected);
	else if (is_short)
		find(health, CHECK_PORT, HEALTH_CRITICAL, "no InfiniBand port is served");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		if (!port->problem[0])
			judge_served_port(health, port);
		else if (port->is_infiniband && (is_short || port->has_failed))
			find(health, CHECK_PORT, is_short ? HEALTH_CRITICAL : HEALTH_WARNING,
			     "%s port %u is not served: %s", port->device, port->number,
			     port->problem);
}

static void judge_provider(struct health *health, const struct admin_provider *provider)
{
	if (provider->state == PROVIDER_BACKOFF)
		find(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s keeps failing: %s",
		     provider->name, provider->last_failure);
	else if (provider->state != PROVIDER_RUNNING)
		find(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s is %s", provider->name,
		     provider_state_name(provider->state));
	ARRAY_FOREACH(refusal, provider->refusals, GRANT_KINDS)
		if (**refusal)
			find(health, CHECK_PROVIDER, HEALTH_WARNING, "provider %s %s",
			     provider->name, *refusal);
}

/* Without an SA every join and subscription fails, which would only bury the cause. */
static void judge_endpoints(struct health *health, const struct report *report,
			    const struct admin_port *port)
{
	bool told_of_traps = false;

	if (port->problem[0] || sa_is_down(port))
		return;
	ARRAY_FOREACH(each, report->endpoints, report->endpoint_count) {
		const struct admin_endpoint *endpoint = &each->about;
		const struct acm_endpoint_status *status = &endpoint->status;

		if (!endpoint_is_on_port(endpoint, port))
			continue;
		if (endpoint->has_failed)
			find(health, CHECK_PROVIDER, HEALTH_WARNING, "%s", endpoint->problem);
		if (status->join == ACM_MEMBERSHIP_FAILED)
			find(health, CHECK_JOIN, HEALTH_WARNING,
			     "%s port %u P_Key 0x%04x: not in the peers' multicast group, so names "
			     "do not resolve: %s",
			     port->device, port->number, endpoint->pkey, status->problem);
		if (status->subscription == ACM_MEMBERSHIP_FAILED && !told_of_traps)
			find(health, CHECK_SUBSCRIPTION, HEALTH_WARNING,
			     "%s port %u: not subscribed to the SA's traps%s%s", port->device,
			     port->number, status->join == ACM_MEMBERSHIP_FAILED ? "" : ": ",
			     status->join == ACM_MEMBERSHIP_FAILED ? "" : status->problem);
		told_of_traps |= status->subscription == ACM_MEMBERSHIP_FAILED;
	}
}

struct health health_judge(const struct report *report, unsigned ports)
{
	const struct admin_reload *reload = &report->daemon.reload;
	struct health health = {.is_healthy = true};
	char time[DURATION_SIZE];

	judge_ports(&health, report, ports);
	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		judge_provider(&health, provider);
	ARRAY_FOREACH(port, report->ports, report->port_count)
		judge_endpoints(&health, report, port);
	if (reload->was_refused)
		find(&health, CHECK_RELOAD, HEALTH_WARNING, "the reload of %s ago was refused: %s",
		     duration_format(reload->age_ms, time), reload->reason);
	return health;
}

void health_free(struct health *health)
{
	free(health->findings);
}

const char *health_state_name(enum health_state state)
{
	static const char *const names[] = {"ok", "warning", "critical", "unknown"};

	return NAME_OF(names, state);
}

void json_add_health(json_object *object, const struct health *health)
{
	static const char *const checks[] = {
		[CHECK_SA] = "sa",
		[CHECK_ANSWERS] = "answers",
		[CHECK_PROVIDER] = "provider",
		[CHECK_PORT] = "port",
		[CHECK_JOIN] = "join",
		[CHECK_SUBSCRIPTION] = "subscription",
		[CHECK_RELOAD] = "reload",
		[CHECK_DAEMON] = "daemon",
	};
	json_object *list;

	json_add_text(object, "state", health_state_name(health->state));
	list = json_add_array(object, "findings");
	ARRAY_FOREACH(finding, health->findings, health->finding_count) {
		json_object *item = json_add_object(list, NULL);

		json_add_text(item, "check", NAME_OF(checks, finding->check));
		json_add_text(item, "state", health_state_name(finding->state));
		json_add_text(item, "text", finding->text);
	}
}

/* `good_news` is the line if there is no finding. */
static enum outcome health_print(const struct health *health, const char *good_news,
				 json_object *result)
{
	static const char *const headings[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
	struct text line = {0};

	ARRAY_FOREACH(finding, health->findings, health->finding_count)
		text_append(&line, "; ", "%s", finding->text);
	if (!health->finding_count)
		text_append(&line, "", "%s", good_news);
	/* Nagios takes what follows a bar for performance data. */
	for (char *bar = line.text; (bar = strchr(bar, '|'));)
		*bar = '/';
	output_line("IBACM %s: %s", NAME_OF(headings, health->state), line.text);
	json_add_bool(result, "healthy", health->is_healthy);
	json_add_text(result, "message", line.text);
	json_add_number(result, "ports_served", health->ports_served);
	json_add_health(result, health);
	return output_finish(result, (enum outcome)health->state);
}

void health_exit(enum outcome outcome, const char *text)
{
	const bool is_down = outcome == OUTCOME_NOT_RUNNING || outcome == OUTCOME_TIMED_OUT;
	struct health health = {0};
	json_object *result = json_new();

	find(&health, CHECK_DAEMON, is_down ? HEALTH_CRITICAL : HEALTH_UNKNOWN, "%s", text);
	if (output_is_json)
		output_error(result, outcome, "%s", text);
	outcome = health_print(&health, "", result);
	health_free(&health);
	exit((int)outcome);
}

enum outcome command_health(const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};
	AUTO_HEALTH struct health health = {0};
	struct text good_news = {0};

	daemon_report(ADMIN_HEALTH, &report);
	health = health_judge(&report, invocation->ports);
	ARRAY_FOREACH(port, report.ports, report.port_count) {
		char age[DURATION_SIZE];

		if (port->problem[0])
			continue;
		text_append(&good_news, "; ", "%s port %u is served", port->device, port->number);
		if (port->sa_state == SA_ANSWERING)
			text_append(&good_news, ", ", "the SA answered %s ago",
				    duration_format(port->sa_age_ms, age));
	}
	return health_print(&health, good_news.text, json_new());
}
