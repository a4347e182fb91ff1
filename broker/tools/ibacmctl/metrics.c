/* `ibacmctl metrics`. Most of them are in fields.c. */
#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/health.h"
#include "broker/tools/memory.h"

/* For metrics_exit(). */
static const struct invocation *command_line;
static FILE *draft; /* of --output */

/* `report` is NULL if the daemon did not answer. */
static void describe_all(struct record record, const struct report *report)
{
	AUTO_HEALTH struct health health = {.state = HEALTH_CRITICAL};
	AUTO_HEALTH struct health node = health_judge(NULL, command_line);

	if (report)
		health = health_judge(report, command_line);
	record_add(record, NULL, as_bool(report), "up", "1 if the daemon answered.");
	record_add(record, NULL, as_bool(health.is_healthy), "healthy",
		   "0 if the daemon has a fault that makes look-ups fail.");
	record_add(record, NULL, as_number(health.state), "health_state",
		   "As `ibacmctl health`: 0 ok, 1 warning, 2 critical.");
	record_add(record, NULL, as_number(node.state), "node_health_state",
		   "As `ibacmctl health --node`.");
	if (!report)
		return;
	describe_daemon(record, report);
	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		if (provider == report_find_provider(report, provider->name))
			describe_provider(record, provider);
	ARRAY_FOREACH(port, report->ports, report->port_count)
		describe_port(record, port);
	ARRAY_FOREACH(port, report->gone_ports, report->gone_port_count)
		describe_port(record, port);
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		describe_endpoint(record, &endpoint->about);
	ARRAY_FOREACH(endpoint, report->gone_endpoints, report->gone_endpoint_count)
		describe_endpoint(record, endpoint);
}

static enum outcome metrics_emit(const struct report *report, json_object *result,
				 enum outcome outcome)
{
	json_object *metrics = json_new();

	describe_all((struct record){.metrics = metrics}, report);
	metrics_list(metrics, json_add_array(result, "metrics"));
	if (draft || !output_is_json)
		metrics_print(metrics, draft ? draft : stdout);
	json_object_put(metrics);
	if (draft && (fflush(draft) || ferror(draft)))
		outcome = output_error(result, OUTCOME_FAILED, "cannot write %s: %m",
				       command_line->output);
	return output_finish(result, outcome);
}

/* A refusal says nothing about the daemon, so only its absence or silence counts as down. */
static void metrics_exit(enum outcome outcome, const char *text)
{
	json_object *result;

	if (!outcome_means_down(outcome))
		return;
	result = json_new();
	exit((int)metrics_emit(NULL, result, output_error(result, outcome, "%s", text)));
}

/*
 * A collector must see the old file or the new one, and the rename may take root. So this returns
 * in a child, which gives up root and fills a draft, while the parent reads nothing and renames it.
 */
static FILE *draft_open(const char *path)
{
	AUTO_FREE char *name = NULL;
	int fd, status = 0;
	pid_t child;

	or_exit(asprintf(&name, "%s.XXXXXX", path) < 0 ? NULL : name);
	fd = mkstemp(name);
	if (fd < 0)
		output_exit(OUTCOME_FAILED, "cannot write %s: %m", path);
	child = fork();
	if (!child)
		return or_exit(fdopen(fd, "w"));
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		status = OUTCOME_FAILED;
	else
		status = WEXITSTATUS(status);
	if (!status || outcome_means_down((enum outcome)status)) {
		if (!fchmod(fd, 0644) && !rename(name, path))
			exit(status);
		warn("cannot write %s", path);
		status = OUTCOME_FAILED;
	}
	unlink(name);
	exit(status);
}

enum outcome command_metrics(const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};

	command_line = invocation;
	draft = invocation->output ? draft_open(invocation->output) : NULL;
	output_exit_hook = metrics_exit;
	report = daemon_report(ADMIN_HEALTH);
	return metrics_emit(&report, json_new(), OUTCOME_OK);
}
