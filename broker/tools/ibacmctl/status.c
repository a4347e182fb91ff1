/* `ibacmctl status`: the daemon, its providers and ports, and why anything is not served. */
#include <inttypes.h>

#include "broker/tools/ibacmctl/fields.h"
#include "broker/tools/ibacmctl/health.h"
#include "broker/tools/ibacmctl/table.h"

static void print_daemon(const struct report *status, const struct health *health)
{
	const struct admin_daemon *daemon = &status->daemon;
	uint64_t failed = 0;

	for (size_t code = ACM_STATUS_SUCCESS + 1; code < ADMIN_STATUS_CODES; code++)
		failed += daemon->results[code];
	output_line("ibacm %s: %s, pid %u, up %s, log level %u", daemon->version,
		    health->is_healthy ? "healthy" : "degraded", daemon->pid,
		    duration_text(daemon->uptime_ms).text, daemon->log_level);
	output_line("Served:    %" PRIu64 " look-ups for %" PRIu64 " packets at the SA; %" PRIu64
		    " while the SA was away",
		    daemon->served, report_sa_packets(status), daemon->served_without_sa);
	output_line("Requests:  %" PRIu64 " failed, %" PRIu64 " left to the kernel, %" PRIu64
		    " in flight, %" PRIu64 " from the kernel",
		    failed - MIN(failed, daemon->left_to_kernel), daemon->left_to_kernel,
		    daemon->requests_in_flight, daemon->kernel_requests);
	output_line("Clients:   %" PRIu64 " connected, %" PRIu64 " refused, limit %" PRIu64,
		    daemon->clients, daemon->clients_refused, daemon->client_limit);
	output_line("Kernel:    %s", kernel_service_text(daemon->kernel));
}

static void print_processes(json_object *daemon)
{
	static const struct column columns[] = {
		{"PROCESS", "/name"},	 {">PID", "/pid"},
		{">UID", "/uid"},	 {"CAPABILITIES", "/capabilities"},
		{"SANDBOX", "/sandbox"},
	};
	static const char *const names[] = {"monitor", "broker"};
	struct table_view table = TABLE_VIEW(columns);

	ARRAY_FOREACH(name, names, ARRAY_SIZE(names)) {
		json_object *process = json_object_object_get(daemon, *name);

		json_add(process, "name", as_text(*name));
		table_add_row(&table, process);
	}
	putchar('\n');
	table_print(table, NULL);
}

static void print_provider_notes(const struct admin_provider *provider)
{
	const char *name = provider->name;

	if (provider->grants.umad)
		output_line("  %s is granted the umad devices of its ports", name);
	if (provider->grants.shm_prefix[0])
		output_line("  %s is granted the shared memory %s*, up to %" PRIu64 " bytes each",
			    name, provider->grants.shm_prefix, provider->grants.shm_size);
	ARRAY_FOREACH(refusal, provider->refusals, GRANT_KINDS)
		if (**refusal)
			output_line("  %s %s", name, *refusal);
	if (provider->last_failure[0])
		output_line("  %s last failed %s ago: %s", name,
			    duration_text(provider->last_failure_age_ms).text,
			    provider->last_failure);
	if (provider->state == PROVIDER_BACKOFF)
		output_line("  %s is tried again in %s, or at once by `ibacmctl restart %s`", name,
			    duration_text(provider->retry_in_ms).text, name);
	if (provider->state == PROVIDER_STOPPED)
		output_line("  %s stays stopped until `ibacmctl start %s`", name, name);
}

static void show_providers(json_object *list, const struct report *status)
{
	static const struct column columns[] = {
		{"PROVIDER", "/name"},	 {"STATE", "/state"},	    {">PID", "/pid"},
		{">UID", "/uid"},	 {">UPTIME", "/uptime_ms"}, {">RESTARTS", "/restarts"},
		{"SANDBOX", "/sandbox"},
	};

	ARRAY_FOREACH(provider, status->providers, status->provider_count)
		describe_provider((struct record){.json = json_add_object(list, NULL)}, provider);
	if (status->provider_count)
		output_line("%s", "");
	table_print(TABLE_VIEW(columns), list);
	ARRAY_FOREACH(provider, status->providers, status->provider_count)
		print_provider_notes(provider);
}

static void show_ports(json_object *list, const struct report *status)
{
	static const struct column columns[] = {
		{"DEVICE", "/device"}, {">PORT", "/port"},	  {"STATE", "/state"},
		{">LID", "/lid"},      {">SM_LID", "/sm_lid"},	  {"GID", "/gid"},
		{"SA", "/sa"},	       {"PROVIDER", "/provider"},
	};

	ARRAY_FOREACH(port, status->ports, status->port_count)
		describe_port((struct record){.json = json_add_object(list, NULL)}, port);
	if (status->port_count)
		output_line("%s", "");
	table_print(TABLE_VIEW(columns), list);
	ARRAY_FOREACH(port, status->ports, status->port_count)
		if (port->problem[0])
			output_line("  %s port %u is not served: %s", port->device, port->number,
				    port->problem);
}

static void show_problems(json_object *list, const struct report *status,
			  const struct health *health)
{
	struct text heading = {"Problems:"};

	/* Those of providers and ports stand under their tables, or among the notes. */
	ARRAY_FOREACH(finding, health->findings, health->finding_count)
		if (finding->check != CHECK_PROVIDER && finding->check != CHECK_PORT)
			output_item(&heading, finding->text.text);
	ARRAY_FOREACH(note, status->notes, status->note_count) {
		json_add(list, NULL, as_text(note->text));
		output_item(&heading, note->text);
	}
}

static void show_advice(json_object *list, const struct report *status)
{
	struct text heading = {"Advice:"}, advice;
	uint32_t alike = 0;

	ARRAY_FOREACH(endpoint, status->endpoints, status->endpoint_count)
		alike = MAX(alike, endpoint->about.paths.alike_service_ids);
	if (!alike)
		return;
	advice = text_of(
		"%u service ids have each cost SA queries, and all gave the same paths; set "
		"service_id_routing to the ids that the QoS policy names, or to no",
		alike);
	json_add(list, NULL, as_text(advice.text));
	output_item(&heading, advice.text);
}

enum outcome command_status(const struct invocation *invocation)
{
	AUTO_REPORT struct report status = daemon_report(ADMIN_HEALTH);
	AUTO_HEALTH struct health health = health_judge(&status, invocation);
	json_object *result = json_new(), *daemon;

	json_add(result, "healthy", as_bool(health.is_healthy));
	json_add_health(json_add_object(result, "health"), &health);
	daemon = json_add_object(result, "daemon");
	describe_daemon((struct record){.json = daemon}, &status);
	print_daemon(&status, &health);
	if (!output_is_json)
		print_processes(daemon);
	show_providers(json_add_array(result, "providers"), &status);
	show_ports(json_add_array(result, "ports"), &status);
	show_problems(json_add_array(result, "problems"), &status, &health);
	show_advice(json_add_array(result, "advice"), &status);
	return output_finish(result, invocation->check && !health.is_healthy ? OUTCOME_PROBLEM_FOUND
									     : OUTCOME_OK);
}
