#include "broker/tools/ibacmctl/fields.h"

#include <cap-ng.h>
#include <pwd.h>
#include <time.h>

#include "broker/tools/ibacmctl/names.h"

static void json_add_sandbox(json_object *object, uint32_t layers)
{
	json_object *list = json_add_array(object, "sandbox");

	for (size_t bit = 0; layers; bit++, layers >>= 1)
		if (layers & 1)
			json_add(list, NULL, as_text(layer_name(bit)));
}

static void json_add_process(json_object *object, const struct admin_process *process)
{
	json_object *list = json_add_array(object, "capabilities");

	for (unsigned bit = 0; bit < 64; bit++)
		if (process->capabilities >> bit & 1)
			json_add(list, NULL, as_text(capng_capability_to_name(bit) ?: "unknown"));
	json_add(object, "pid", as_number(process->pid));
	json_add(object, "uid", as_number(process->uid));
	json_add_sandbox(object, process->layers);
}

static void json_add_counters(json_object *parent, const uint64_t counters[ACM_MAX_COUNTER])
{
	json_object *object = json_add_object(parent, "counters");

	for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
		json_add(object, counter_name(i), as_number(counters[i]));
}

/* One sample for each of the two caches. */
static void record_add_caches(struct record record, uint64_t address, uint64_t route,
			      const char *metric, const char *help)
{
	record_add(record_labelled(record, "cache", "address"), NULL, as_number(address), metric,
		   help);
	record_add(record_labelled(record, "cache", "route"), NULL, as_number(route), metric, help);
}

static void describe_requests(struct record record, const struct admin_daemon *daemon)
{
	const struct record results = record_nested(record, record.json, "results");
	const uint64_t *counters = daemon->counters;

	for (size_t status = 0; status < ADMIN_STATUS_CODES; status++)
		if (strcmp(result_name(status), "unknown") != 0)
			record_add(record_labelled(results, "result", result_name(status)),
				   result_name(status), as_number(daemon->results[status]),
				   "requests_total", "Resolve requests answered, by result.");
	record_add(record, "served", as_number(daemon->served), "lookups_served_total",
		   "Look-ups that were given a path.");
	record_add(record, "served_without_sa", as_number(daemon->served_without_sa),
		   "lookups_served_without_sa_total", "Those given one while the SA was away.");
	record_add(record, "requests_in_flight", as_number(daemon->requests_in_flight),
		   "requests_in_flight", "Requests waiting for a provider.");
	record_add(record, "kernel_requests", as_number(daemon->kernel_requests),
		   "kernel_requests_total", "Requests from the kernel.");
	record_add(record, "left_to_kernel", as_number(daemon->left_to_kernel),
		   "requests_left_to_kernel_total",
		   "Requests refused so that the kernel asks the SA.");
	record_add(record, "leases", as_number(daemon->leases), "leases",
		   "Answers that the broker may repeat by itself.");
	record_add(record, "lease_hits", as_number(daemon->lease_hits), "lease_hits_total",
		   "Requests answered from a lease.");
	record_add_histogram(record, daemon->waits, daemon->wait_sum_us, "request_duration_seconds",
			     "Time that clients waited.");
	record_add_caches(record, counters[ACM_CNTR_ADDR_CACHE], counters[ACM_CNTR_ROUTE_CACHE],
			  "cache_hits_total", "Look-ups answered from a cache or a lease.");
	record_add_caches(record, counters[ACM_CNTR_ADDR_QUERY], counters[ACM_CNTR_ROUTE_QUERY],
			  "cache_misses_total", "Look-ups that went to the fabric.");
	json_add_counters(record.json, counters);
}

void describe_daemon(struct record record, const struct report *report)
{
	const struct admin_daemon *daemon = &report->daemon;
	const uint64_t reload_age_ms =
		daemon->reload.has_happened ? daemon->reload.age_ms : daemon->uptime_ms;

	json_add(record.json, "version", as_text(daemon->version));
	json_add(record.json, "pid", as_number(daemon->pid));
	json_add(record.json, "uptime_ms", as_number(daemon->uptime_ms));
	json_add(record.json, "log_level", as_number(daemon->log_level));
	json_add(record.json, "kernel", as_text(kernel_service_name(daemon->kernel)));
	json_add(record.json, "sa_packets", as_number(report_sa_packets(report)));
	record_add(record_labelled(record, "version", daemon->version), NULL, as_number(1),
		   "build_info", "The version of the running daemon, as a label.");
	record_add(record, NULL, as_seconds(daemon->uptime_ms * 1000), "uptime_seconds",
		   "Time since the daemon started.");
	record_add(record, NULL, as_bool(daemon->kernel == KERNEL_SERVED), "kernel_served",
		   "1 if the kernel asks this daemon for paths.");
	record_add(record, NULL, as_bool(!daemon->reload.was_refused), "last_reload_successful",
		   "0 if the last reload was refused.");
	record_add(record, NULL, as_number((uint64_t)time(NULL) - reload_age_ms / 1000),
		   "last_reload_timestamp_seconds", "When a reload was last tried, or the start.");
	record_add(record, "clients", as_number(daemon->clients), "clients", "Connected clients.");
	record_add(record, "client_limit", as_number(daemon->client_limit), "clients_limit",
		   "The most clients that may be connected.");
	record_add(record, "clients_refused", as_number(daemon->clients_refused),
		   "clients_refused_total", "Connections turned away at a limit.");
	describe_requests(record, daemon);
	json_add_process(json_add_object(record.json, "monitor"), &daemon->monitor);
	json_add_process(json_add_object(record.json, "broker"), &daemon->broker);
}

static void describe_traffic(struct record provider, const struct sa_statistics *traffic)
{
	const struct record sa = record_nested(provider, provider.json, "sa");
	const struct record probes = record_nested(provider, provider.json, "probes");

	record_add(sa, "queries", as_number(traffic->sent), "sa_queries_total",
		   "Requests sent to the SA, retries included.");
	record_add(sa, "packets", as_number(traffic->packets), "sa_packets_total",
		   "Those requests, and each further segment of a table.");
	record_add(sa, "timeouts", as_number(traffic->timeouts), "sa_timeouts_total",
		   "Requests that the SA did not answer in time.");
	record_add(sa, "busy", as_number(traffic->busy), "sa_busy_total",
		   "Requests that the SA answered with BUSY.");
	record_add(sa, "notices", as_number(traffic->reports), "sa_notices_total",
		   "Notices received from the SA.");
	record_add_histogram(sa, traffic->latency, traffic->latency_sum_us,
			     "sa_query_duration_seconds", "Time until the SA answered.");
	for (size_t outcome = ACM_PROBE_ANSWERED; outcome < ACM_PROBE_COUNT; outcome++)
		record_add(record_labelled(probes, "outcome", probe_name(outcome)),
			   probe_name(outcome), as_number(traffic->probes[outcome]), "probes_total",
			   "Probes of the port at the far end of a path, by outcome.");
}

void describe_provider(struct record record, const struct admin_provider *provider)
{
	json_object *object = record.json, *grants;

	record = record_labelled(record, "provider", provider->name);
	json_add(object, "name", as_text(provider->name));
	json_add(object, "file", as_text(provider->file));
	json_add(object, "state", as_text(provider_state_name(provider->state)));
	json_add(object, "pid", as_number_if(provider->pid, provider->pid));
	json_add(object, "uid", as_number_if(provider->pid, provider->uid));
	json_add(object, "uptime_ms", as_number_if(provider->pid, provider->uptime_ms));
	record_add(record, NULL, as_bool(provider->state == PROVIDER_RUNNING), "provider_up",
		   "1 if the provider's worker is running.");
	record_add(record, "restarts", as_number(provider->restarts), "provider_restarts_total",
		   "Workers replaced, for any reason.");
	record_add(record, "failures", as_number(provider->failures), "provider_failures_total",
		   "Workers that crashed, hung or broke a rule.");
	json_add(object, "last_failure", as_text(provider->last_failure));
	json_add(object, "last_failure_age_ms",
		 as_number_if(provider->last_failure[0], provider->last_failure_age_ms));
	json_add(object, "retry_in_ms",
		 as_number_if(provider->state == PROVIDER_BACKOFF, provider->retry_in_ms));
	json_add_sandbox(object, provider->pid ? provider->layers : 0);
	grants = json_add_object(object, "grants");
	json_add(grants, "umad", as_bool(provider->grants.umad));
	json_add(grants, "shared_memory_prefix", as_text(provider->grants.shm_prefix));
	json_add(grants, "shared_memory_bytes",
		 as_number_if(provider->grants.shm_size, provider->grants.shm_size));
	describe_traffic(record, &provider->sa);
}

static struct record record_of_port(struct record record, const char *device, uint8_t port)
{
	return record_labelled(record_labelled(record, "device", device), "port",
			       text_of("%u", port).text);
}

void describe_port(struct record record, const struct admin_port *port)
{
	const bool has_sa = port->sa_state != SA_UNKNOWN;
	json_object *object = record.json;

	record = record_of_port(record, port->device, port->number);
	json_add(object, "device", as_text(port->device));
	json_add(object, "port", as_number(port->number));
	json_add(object, "state", as_text(port_state_name(port->state)));
	json_add(object, "infiniband", as_bool(port->is_infiniband));
	json_add(object, "gid", as_text(gid_text(&port->gid).text));
	json_add(object, "lid", as_number_if(port->lid, port->lid));
	json_add(object, "sm_lid", as_number_if(port->sm_lid, port->sm_lid));
	json_add(object, "provider", as_text(port->provider));
	json_add(object, "sa_notices", as_bool(port->gets_reports));
	json_add(object, "subscription", as_text("off"));
	json_add(object, "sa", as_text(sa_state_name(port->sa_state)));
	json_add(object, "sa_age_ms", as_number_if(has_sa, port->sa_age_ms));
	json_add(object, "problem", as_text(port->problem));
	record_add(record, "served", as_bool(!port->problem[0]), "port_served",
		   "1 if requests for the port are served.");
	record_add(record, NULL, as_bool(port->state == IBV_PORT_ACTIVE), "port_active",
		   "1 if the port is there, and active.");
	record_add(record, NULL, as_number_if(has_sa, port->sa_state == SA_ANSWERING),
		   "sa_reachable", "1 if the SA answered when it was last asked.");
	if (!port->is_infiniband)
		record.metrics = NULL;
	record_add(record, "sm_changes", as_number(port->sm_changes), "sm_changes_total",
		   "Times that the SM restarted or moved.");
	for (size_t error = 1; error < SA_ERROR_COUNT; error++)
		record_add(record_labelled(record, "status", sa_error_name(error)), NULL,
			   as_number(port->sa_errors[error]), "sa_errors_total",
			   "SA queries that failed, by status.");
}

void json_add_endpoint_name(json_object *object, const struct admin_endpoint *endpoint)
{
	json_add(object, "device", as_text(endpoint->device));
	json_add(object, "port", as_number(endpoint->port));
	json_add(object, "pkey", as_pkey(endpoint->pkey));
}

void describe_endpoint(struct record record, const struct admin_endpoint *endpoint)
{
	const struct acm_endpoint_status *status = &endpoint->status;
	json_object *object = record.json;

	record = record_labelled(record_of_port(record, endpoint->device, endpoint->port), "pkey",
				 text_of("0x%04x", endpoint->pkey).text);
	json_add_endpoint_name(object, endpoint);
	json_add(object, "provider", as_text(endpoint->provider));
	record_add(record, "open", as_bool(endpoint->id), "endpoint_open",
		   "1 if the endpoint is open in its provider.");
	json_add(object, "problem", as_text(endpoint->problem));
	json_add(object, "multicast", as_text(membership_name(status->join)));
	json_add(object, "cached_addresses", as_number_if(endpoint->has_status, status->addresses));
	json_add(object, "cached_paths", as_number_if(endpoint->has_status, status->paths));
	record_add(record, "mute_ports",
		   as_number_if(endpoint->has_status, endpoint->paths.mute_ports), "mute_ports",
		   "Ports that the SA knows, but that answer no probes.");
	record_add(record, NULL, as_number(endpoint->counters[ACM_CNTR_RESOLVE]),
		   "endpoint_resolves_total", "Resolve requests for the endpoint.");
	record_add(record, NULL,
		   as_number_if(status->join != ACM_MEMBERSHIP_UNWANTED,
				status->join == ACM_MEMBERSHIP_ACTIVE),
		   "multicast_joined", "1 if in the peers' group; absent if unwanted.");
	if (endpoint->has_status)
		record_add_caches(record, status->addresses, status->paths, "cache_entries",
				  "Entries in the endpoint's caches.");
	json_add_counters(object, endpoint->counters);
}

void json_add_user(json_object *object, const struct admin_user *user)
{
	const bool is_local = user->kind == ADMIN_USER_LOCAL;
	const struct passwd *account = is_local ? getpwuid(user->number) : NULL;
	struct text name = {""};

	if (is_local)
		name = account ? text_of("%s", account->pw_name) : text_of("%u", user->number);
	else if (user->kind == ADMIN_USER_TCP)
		name = text_of("tcp:%s", inet_ntoa((struct in_addr){user->number}));
	else if (user->kind == ADMIN_USER_KERNEL)
		name = text_of("kernel");
	json_add(object, "uid", as_number_if(is_local, user->number));
	json_add(object, "user", as_text(name.text));
}
