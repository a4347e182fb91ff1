/* `ibacmctl status`: the daemon, its providers and ports, and why anything is not served. */
#include <inttypes.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/confinement.h"
#include "ipc/cli/ctl/grid.h"

static const char *port_state_name(const struct admin_port *port)
{
	static const char *const names[] = {
		[IBV_PORT_DOWN] = "down",
		[IBV_PORT_INIT] = "init",
		[IBV_PORT_ARMED] = "armed",
		[IBV_PORT_ACTIVE] = "active",
		[IBV_PORT_ACTIVE_DEFER] = "active_defer",
	};

	return NAME_OF(names, port->state);
}

static void json_add_grants(json_object *parent, const struct provider_grants *grants)
{
	json_object *object = json_add_object(parent, "grants");

	json_add_bool(object, "umad", grants->umad);
	json_add_text(object, "shared_memory_prefix", grants->shm_prefix);
	json_add_number_or_null(object, "shared_memory_bytes", grants->shm_size, grants->shm_size);
}

void json_add_provider(json_object *parent, const char *name, const struct admin_provider *provider)
{
	json_object *object = json_add_object(parent, name), *sa;

	json_add_text(object, "name", provider->name);
	json_add_text(object, "file", provider->file);
	json_add_text(object, "state", provider_state_name(provider->state));
	json_add_number_or_null(object, "pid", provider->pid, provider->pid);
	json_add_number_or_null(object, "uid", provider->uid, provider->pid);
	json_add_number_or_null(object, "uptime_ms", provider->uptime_ms, provider->pid);
	json_add_number(object, "restarts", provider->restarts);
	json_add_number(object, "failures", provider->failures);
	json_add_text(object, "last_failure", provider->last_failure);
	json_add_number_or_null(object, "last_failure_age_ms", provider->last_failure_age_ms,
				provider->last_failure[0]);
	json_add_number_or_null(object, "retry_in_ms", provider->retry_in_ms,
				provider->state == PROVIDER_BACKOFF);
	json_add_sandbox(object, provider->pid ? provider->layers : 0);
	json_add_grants(object, &provider->grants);
	sa = json_add_object(object, "sa");
	json_add_number(sa, "queries", provider->sa.sent);
	json_add_number(sa, "timeouts", provider->sa.timeouts);
	json_add_number(sa, "busy", provider->sa.busy);
	json_add_number(sa, "notices", provider->sa.reports);
}

static void json_add_port(json_object *ports, const struct report *status,
			  const struct admin_port *port)
{
	json_object *object = json_add_object(ports, NULL);
	char gid[KEY_TEXT_SIZE];

	json_add_text(object, "device", port->device);
	json_add_number(object, "port", port->number);
	json_add_text(object, "state", port_state_name(port));
	json_add_bool(object, "infiniband", port->is_infiniband);
	json_add_text(object, "gid",
		      is_zero(&port->gid, sizeof(port->gid)) ? "" : gid_format(&port->gid, gid));
	json_add_number_or_null(object, "lid", port->lid, port->lid);
	json_add_number_or_null(object, "sm_lid", port->sm_lid, port->sm_lid);
	json_add_text(object, "provider", port->provider);
	json_add_bool(object, "sa_notices", port->gets_reports);
	json_add_text(object, "subscription", membership_name(port_subscription(status, port)));
	json_add_text(object, "sa", sa_state_name(port->sa_state));
	json_add_number_or_null(object, "sa_age_ms", port->sa_age_ms, port->sa_state != SA_UNKNOWN);
	json_add_number(object, "sm_changes", port->sm_changes);
	json_add_bool(object, "served", !port->problem[0]);
	json_add_text(object, "problem", port->problem);
}

static void json_add_daemon(json_object *result, const struct admin_daemon *daemon)
{
	json_object *object = json_add_object(result, "daemon"), *results;

	json_add_text(object, "version", daemon->version);
	json_add_number(object, "pid", daemon->pid);
	json_add_number(object, "uptime_ms", daemon->uptime_ms);
	json_add_number(object, "log_level", daemon->log_level);
	json_add_number(object, "clients", daemon->clients);
	json_add_number(object, "client_limit", daemon->client_limit);
	json_add_number(object, "clients_refused", daemon->clients_refused);
	json_add_number(object, "requests_in_flight", daemon->requests_in_flight);
	json_add_number(object, "kernel_requests", daemon->kernel_requests);
	json_add_number(object, "left_to_kernel", daemon->left_to_kernel);
	json_add_number(object, "leases", daemon->leases);
	json_add_number(object, "lease_hits", daemon->lease_hits);
	json_add_process(object, "monitor", &daemon->monitor);
	json_add_process(object, "broker", &daemon->broker);
	results = json_add_object(object, "results");
	for (size_t status = 0; status < ADMIN_STATUS_CODES; status++)
		if (result_name(status))
			json_add_number(results, result_name(status), daemon->results[status]);
	json_add_counters(object, daemon->counters);
}

static json_object *status_as_json(const struct report *status, const struct health *health)
{
	json_object *result = json_new(), *list;

	json_add_bool(result, "healthy", health->is_healthy);
	json_add_health(json_add_object(result, "health"), health);
	json_add_daemon(result, &status->daemon);
	list = json_add_array(result, "providers");
	ARRAY_FOREACH(provider, status->providers, status->provider_count)
		json_add_provider(list, NULL, provider);
	list = json_add_array(result, "ports");
	ARRAY_FOREACH(port, status->ports, status->port_count)
		json_add_port(list, status, port);
	list = json_add_array(result, "problems");
	ARRAY_FOREACH(note, status->notes, status->note_count)
		json_add_text(list, NULL, note->text);
	return result;
}

static void print_daemon(const struct admin_daemon *daemon, const struct health *health)
{
	char uptime[DURATION_SIZE];
	uint64_t failed = 0;

	for (size_t code = ACM_STATUS_SUCCESS + 1; code < ADMIN_STATUS_CODES; code++)
		failed += daemon->results[code];
	output_line("ibacm %s: %s, pid %u, up %s, log level %u", daemon->version,
		    health->is_healthy ? "healthy" : "degraded", daemon->pid,
		    duration_format(daemon->uptime_ms, uptime), daemon->log_level);
	output_line("Clients:   %" PRIu64 " connected, %" PRIu64 " refused, limit %" PRIu64,
		    daemon->clients, daemon->clients_refused, daemon->client_limit);
	output_line("Requests:  %" PRIu64 " resolved, %" PRIu64 " failed, %" PRIu64
		    " left to the kernel, %" PRIu64 " in flight, %" PRIu64 " from the kernel",
		    daemon->results[ACM_STATUS_SUCCESS],
		    failed - MIN(failed, daemon->left_to_kernel), daemon->left_to_kernel,
		    daemon->requests_in_flight, daemon->kernel_requests);
	output_line("Leases:    %" PRIu64 " held, %" PRIu64 " hits", daemon->leases,
		    daemon->lease_hits);
}

static void print_providers(const struct report *status)
{
	struct grid grid;

	grid_open(&grid, "PROVIDER STATE >PID >UID >UPTIME >RESTARTS SANDBOX");
	ARRAY_FOREACH(provider, status->providers, status->provider_count) {
		char uptime[DURATION_SIZE];

		grid_add(&grid, "%s", provider->name);
		grid_add(&grid, "%s", provider_state_name(provider->state));
		grid_add_number(&grid, provider->pid, provider->pid);
		grid_add_number(&grid, provider->uid, provider->pid);
		grid_add(&grid, "%s",
			 provider->pid ? duration_format(provider->uptime_ms, uptime) : "");
		grid_add_number(&grid, provider->restarts, true);
		grid_add(&grid, "%s", sandbox_text(provider->pid ? provider->layers : 0).text);
	}
	if (status->provider_count)
		putchar('\n');
	grid_close(&grid, stdout);
	ARRAY_FOREACH(provider, status->providers, status->provider_count) {
		char time[DURATION_SIZE];

		if (provider->grants.umad)
			output_line("  %s is granted the umad devices of its ports",
				    provider->name);
		if (provider->grants.shm_prefix[0])
			output_line("  %s is granted the shared memory %s*, up to %" PRIu64
				    " bytes each",
				    provider->name, provider->grants.shm_prefix,
				    provider->grants.shm_size);
		ARRAY_FOREACH(refusal, provider->refusals, GRANT_KINDS)
			if (**refusal)
				output_line("  %s %s", provider->name, *refusal);
		if (provider->last_failure[0])
			output_line("  %s last failed %s ago: %s", provider->name,
				    duration_format(provider->last_failure_age_ms, time),
				    provider->last_failure);
		if (provider->state == PROVIDER_BACKOFF)
			output_line(
				"  %s is tried again in %s, or at once by `ibacmctl restart %s`",
				provider->name, duration_format(provider->retry_in_ms, time),
				provider->name);
		if (provider->state == PROVIDER_STOPPED)
			output_line("  %s stays stopped until `ibacmctl start %s`", provider->name,
				    provider->name);
	}
}

static void print_ports(const struct report *status)
{
	struct grid grid;

	grid_open(&grid, "DEVICE >PORT STATE >LID >SM_LID GID SA TRAPS PROVIDER");
	ARRAY_FOREACH(port, status->ports, status->port_count) {
		char gid[KEY_TEXT_SIZE];

		grid_add(&grid, "%s", port->device);
		grid_add_number(&grid, port->number, true);
		grid_add(&grid, "%s", port_state_name(port));
		grid_add_number(&grid, port->lid, port->lid);
		grid_add_number(&grid, port->sm_lid, port->sm_lid);
		grid_add(&grid, "%s",
			 is_zero(&port->gid, sizeof(port->gid)) ? "" : gid_format(&port->gid, gid));
		grid_add(&grid, "%s",
			 port->sa_state == SA_UNKNOWN ? "" : sa_state_name(port->sa_state));
		grid_add(&grid, "%s", membership_name(port_subscription(status, port)));
		grid_add(&grid, "%s", port->provider);
	}
	if (status->port_count)
		putchar('\n');
	grid_close(&grid, stdout);
	ARRAY_FOREACH(port, status->ports, status->port_count)
		if (port->problem[0])
			output_line("  %s port %u is not served: %s", port->device, port->number,
				    port->problem);
}

static void print_problems(const struct report *status, const struct health *health)
{
	const char *heading = "\nProblems:\n";

	/* Those of providers and ports stand under their tables, or among the notes. */
	ARRAY_FOREACH(finding, health->findings, health->finding_count) {
		if (finding->check == CHECK_PROVIDER || finding->check == CHECK_PORT)
			continue;
		fputs(heading, stdout);
		heading = "";
		output_line("  %s", finding->text);
	}
	if (status->note_count)
		fputs(heading, stdout);
	ARRAY_FOREACH(note, status->notes, status->note_count)
		output_line("  %s", note->text);
}

enum outcome command_status(const struct invocation *invocation)
{
	AUTO_REPORT struct report status = {0};
	AUTO_HEALTH struct health health = {0};

	daemon_report(ADMIN_HEALTH, &status);
	health = health_judge(&status, 0);
	if (!output_is_json) {
		print_daemon(&status.daemon, &health);
		print_processes(&status.daemon);
		print_providers(&status);
		print_ports(&status);
		print_problems(&status, &health);
	}
	return output_finish(status_as_json(&status, &health),
			     invocation->check && !health.is_healthy ? OUTCOME_PROBLEM_FOUND
								     : OUTCOME_OK);
}
