/* `ibacmctl metrics`. ibacmctl(8) promises these names and labels. */
#include <errno.h>
#include <sys/stat.h>

#include "ipc/cli/ctl/commands.h"
#include "ipc/cli/ctl/exposition.h"
#include "ipc/cli/memory.h"

static const unsigned bounds_us[SA_LATENCY_BUCKETS - 1] = SA_LATENCY_BOUNDS_US;
static const char *output_path;

static struct labels provider_labels(const struct admin_provider *provider)
{
	return label(no_labels, "provider", "%s", provider->name);
}

static struct labels port_labels(const char *device, uint8_t port)
{
	return label(label(no_labels, "device", "%s", device), "port", "%u", port);
}

static struct labels endpoint_labels(const struct admin_endpoint *endpoint)
{
	return label(port_labels(endpoint->device, endpoint->port), "pkey", "0x%04x",
		     endpoint->pkey);
}

static void plain(struct writer *writer, const char *name, const char *type, const char *help,
		  uint64_t value)
{
	metric(writer, name, type, help);
	sample(writer, no_labels, value);
}

static void write_health(struct writer *writer, const struct report *report)
{
	AUTO_HEALTH struct health health = {.state = HEALTH_CRITICAL};

	if (report)
		health = health_judge(report, 0);
	plain(writer, "up", "gauge", "1 if the daemon answered.", report != NULL);
	plain(writer, "healthy", "gauge", "0 if the daemon has a fault that makes look-ups fail.",
	      health.is_healthy);
	plain(writer, "health_state", "gauge", "As `ibacmctl health`: 0 ok, 1 warning, 2 critical.",
	      health.state);
}

static void write_daemon(struct writer *writer, const struct admin_daemon *daemon)
{
	const uint64_t reload_age_ms =
		daemon->reload.has_happened ? daemon->reload.age_ms : daemon->uptime_ms;

	metric(writer, "build_info", "gauge", "The version of the running daemon, as a label.");
	sample(writer, label(no_labels, "version", "%s", daemon->version), 1);
	metric(writer, "uptime_seconds", "gauge", "Time since the daemon started.");
	sample_seconds(writer, no_labels, daemon->uptime_ms * 1000);
	plain(writer, "last_reload_successful", "gauge", "0 if the last reload was refused.",
	      !daemon->reload.was_refused);
	plain(writer, "last_reload_timestamp_seconds", "gauge",
	      "When a reload was last tried, or else when the daemon started.",
	      (unix_time_ms() - reload_age_ms) / 1000);
	plain(writer, "clients", "gauge", "Connected clients.", daemon->clients);
	plain(writer, "clients_limit", "gauge", "The most clients that may be connected.",
	      daemon->client_limit);
	plain(writer, "clients_refused_total", "counter", "Connections turned away at a limit.",
	      daemon->clients_refused);
}

static void write_requests(struct writer *writer, const struct admin_daemon *daemon)
{
	const struct labels address = label(no_labels, "cache", "address");
	const struct labels route = label(no_labels, "cache", "route");

	plain(writer, "requests_in_flight", "gauge", "Requests waiting for a provider.",
	      daemon->requests_in_flight);
	plain(writer, "kernel_requests_total", "counter", "Requests from the kernel.",
	      daemon->kernel_requests);
	metric(writer, "requests_total", "counter", "Resolve requests answered, by result.");
	for (size_t status = 0; status < ADMIN_STATUS_CODES; status++)
		if (result_name(status))
			sample(writer, label(no_labels, "result", "%s", result_name(status)),
			       daemon->results[status]);
	plain(writer, "requests_left_to_kernel_total", "counter",
	      "Requests refused on purpose, so that the kernel finds the path.",
	      daemon->left_to_kernel);
	metric(writer, "request_duration_seconds", "histogram", "Time that clients waited.");
	sample_histogram(writer, no_labels, bounds_us, daemon->waits, SA_LATENCY_BUCKETS,
			 daemon->wait_sum_us);
	plain(writer, "leases", "gauge", "Answers that the broker may repeat by itself.",
	      daemon->leases);
	plain(writer, "lease_hits_total", "counter", "Requests answered from a lease.",
	      daemon->lease_hits);
	metric(writer, "cache_hits_total", "counter", "Look-ups answered from a cache or a lease.");
	sample(writer, address, daemon->counters[ACM_CNTR_ADDR_CACHE]);
	sample(writer, route, daemon->counters[ACM_CNTR_ROUTE_CACHE]);
	metric(writer, "cache_misses_total", "counter", "Look-ups that went to the fabric.");
	sample(writer, address, daemon->counters[ACM_CNTR_ADDR_QUERY]);
	sample(writer, route, daemon->counters[ACM_CNTR_ROUTE_QUERY]);
}

/* Two files may hold providers of one name. The series belongs to the one that is not stopped. */
static bool is_shadowed(const struct report *report, const struct admin_provider *provider)
{
	ARRAY_FOREACH(other, report->providers, report->provider_count)
		if (!strcmp(other->name, provider->name) &&
		    ((other->state == PROVIDER_STOPPED) == (provider->state == PROVIDER_STOPPED)
			     ? other < provider
			     : provider->state == PROVIDER_STOPPED))
			return true;
	return false;
}

static void write_providers(struct writer *writer, const struct report *report)
{
#define AT(member) offsetof(struct admin_provider, member)
	static const struct {
		const char *name, *help;
		size_t offset; /* of a uint64_t */
	} counters[] = {
		{"provider_restarts_total", "Workers replaced, for any reason.", AT(restarts)},
		{"provider_failures_total", "Workers that crashed, hung or broke a rule.",
		 AT(failures)},
		{"sa_queries_total", "Requests sent to the SA, retries included.", AT(sa.sent)},
		{"sa_timeouts_total", "Requests that the SA did not answer in time.",
		 AT(sa.timeouts)},
		{"sa_busy_total", "Requests that the SA answered with BUSY.", AT(sa.busy)},
		{"sa_notices_total", "Notices received from the SA.", AT(sa.reports)},
	};
#undef AT
	AUTO_FREE struct admin_provider *providers = NULL;
	size_t count = 0;

	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		if (!is_shadowed(report, provider))
			ARRAY_APPEND(providers, count, *provider);
	metric(writer, "provider_up", "gauge", "1 if the provider's worker is running.");
	ARRAY_FOREACH(provider, providers, count)
		sample(writer, provider_labels(provider), provider->state == PROVIDER_RUNNING);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		metric(writer, counters[i].name, "counter", counters[i].help);
		ARRAY_FOREACH(provider, providers, count) {
			uint64_t value;

			memcpy(&value, (const char *)provider + counters[i].offset, sizeof(value));
			sample(writer, provider_labels(provider), value);
		}
	}
	metric(writer, "sa_query_duration_seconds", "histogram", "Time until the SA answered.");
	ARRAY_FOREACH(provider, providers, count)
		sample_histogram(writer, provider_labels(provider), bounds_us, provider->sa.latency,
				 SA_LATENCY_BUCKETS, provider->sa.latency_sum_us);
}

static void write_ports(struct writer *writer, const struct report *report)
{
	metric(writer, "port_served", "gauge", "1 if requests for the port are served.");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		sample(writer, port_labels(port->device, port->number), !port->problem[0]);
	metric(writer, "sa_reachable", "gauge", "1 if the SA answered when it was last asked.");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		if (port->sa_state != SA_UNKNOWN)
			sample(writer, port_labels(port->device, port->number),
			       port->sa_state == SA_ANSWERING);
	metric(writer, "sa_errors_total", "counter", "SA queries that failed, by status.");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		for (size_t error = 1; port->is_infiniband && error < SA_ERROR_COUNT; error++)
			sample(writer,
			       label(port_labels(port->device, port->number), "status", "%s",
				     sa_error_name(error)),
			       port->sa_errors[error]);
	metric(writer, "sm_changes_total", "counter", "Times that the SM restarted or moved.");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		if (port->is_infiniband)
			sample(writer, port_labels(port->device, port->number), port->sm_changes);
	metric(writer, "sa_subscribed", "gauge", "1 if subscribed to traps; absent if unwanted.");
	ARRAY_FOREACH(port, report->ports, report->port_count) {
		const enum acm_membership subscription = port_subscription(report, port);

		if (subscription != ACM_MEMBERSHIP_UNWANTED)
			sample(writer, port_labels(port->device, port->number),
			       subscription == ACM_MEMBERSHIP_ACTIVE);
	}
}

static void write_endpoints(struct writer *writer, const struct report *report)
{
	metric(writer, "endpoint_open", "gauge", "1 if the endpoint is open in its provider.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		sample(writer, endpoint_labels(&endpoint->about), endpoint->about.id != 0);
	metric(writer, "endpoint_resolves_total", "counter", "Resolve requests for the endpoint.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		sample(writer, endpoint_labels(&endpoint->about),
		       endpoint->about.counters[ACM_CNTR_RESOLVE]);
	metric(writer, "multicast_joined", "gauge",
	       "1 if in the peers' group; absent if unwanted.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		if (endpoint->about.status.join != ACM_MEMBERSHIP_UNWANTED)
			sample(writer, endpoint_labels(&endpoint->about),
			       endpoint->about.status.join == ACM_MEMBERSHIP_ACTIVE);
	metric(writer, "cache_entries", "gauge", "Entries in the endpoint's caches.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count) {
		const struct labels labels = endpoint_labels(&endpoint->about);

		if (!endpoint->about.has_status)
			continue;
		sample(writer, label(labels, "cache", "address"), endpoint->about.status.addresses);
		sample(writer, label(labels, "cache", "route"), endpoint->about.status.paths);
	}
}

/* `report` is NULL if the daemon did not answer. */
static void write_all(struct writer writer, const struct report *report)
{
	write_health(&writer, report);
	if (!report)
		return;
	write_daemon(&writer, &report->daemon);
	write_requests(&writer, &report->daemon);
	write_providers(&writer, report);
	write_ports(&writer, report);
	write_endpoints(&writer, report);
}

/* A collector sees the old file or the new one. It reads only names that end in .prom. */
static int replace_file(const char *path, const struct report *report)
{
	AUTO_FREE char *draft = NULL;
	FILE *out;
	int fd, error = 0;

	or_exit(asprintf(&draft, "%s.XXXXXX", path) < 0 ? NULL : draft);
	fd = mkstemp(draft);
	if (fd < 0)
		return -errno;
	out = or_exit(fdopen(fd, "w"));
	write_all((struct writer){.out = out}, report);
	if (fflush(out) || ferror(out) || fchmod(fd, 0644) || rename(draft, path)) {
		error = -errno;
		unlink(draft);
	}
	fclose(out);
	return error;
}

static enum outcome metrics_emit(const struct report *report, json_object *result,
				 enum outcome outcome)
{
	const int error = output_path ? replace_file(output_path, report) : 0;

	if (output_is_json)
		write_all((struct writer){.list = json_add_array(result, "metrics")}, report);
	else if (!output_path)
		write_all((struct writer){.out = stdout}, report);
	if (error)
		outcome = output_error(result, OUTCOME_FAILED, "cannot write %s: %s", output_path,
				       strerror(-error));
	return output_finish(result, outcome);
}

/* A refusal says nothing about the daemon, so only its absence or silence counts as down. */
static void metrics_exit(enum outcome outcome, const char *text)
{
	json_object *result;

	if (outcome != OUTCOME_NOT_RUNNING && outcome != OUTCOME_TIMED_OUT)
		return;
	result = json_new();
	exit((int)metrics_emit(NULL, result, output_error(result, outcome, "%s", text)));
}

enum outcome command_metrics(const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};

	output_path = invocation->output;
	output_exit_hook = metrics_exit;
	daemon_report(ADMIN_HEALTH, &report);
	return metrics_emit(&report, json_new(), OUTCOME_OK);
}
