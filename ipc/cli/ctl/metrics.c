/* `ibacmctl metrics`: the Prometheus text format. ibacmctl(8) promises these names and labels. */
#include <inttypes.h>

#include <util/escape.h>

#include "ipc/cli/ctl/commands.h"

enum {
	/* A name of 63 bytes grows five times at worst, and a series has at most two names. */
	LABELS_SIZE = 1024
};

struct labels {
	char text[LABELS_SIZE];
};

/* The samples of a metric must be together, so the writer remembers which one it is in. */
struct writer {
	FILE *out;
	const char *metric;
};

static const struct labels no_labels;

static struct labels label(struct labels labels, const char *name, const char *value)
{
	char printable[4 * IPC_NAME_SIZE], quoted[2 * sizeof(printable)];
	const size_t used = strlen(labels.text);
	size_t length = 0;

	for (const char *at = escape_text(printable, sizeof(printable), value); *at; at++) {
		if (*at == '\\' || *at == '"')
			quoted[length++] = '\\';
		quoted[length++] = *at;
	}
	snprintf(labels.text + used, sizeof(labels.text) - used, "%s%s=\"%.*s\"", used ? "," : "",
		 name, (int)length, quoted);
	return labels;
}

static struct labels provider_labels(const struct admin_provider *provider)
{
	return label(no_labels, "provider", provider->name);
}

static struct labels port_labels(const char *device, uint8_t port)
{
	char number[sizeof("255")];

	snprintf(number, sizeof(number), "%u", port);
	return label(label(no_labels, "device", device), "port", number);
}

static struct labels endpoint_labels(const struct admin_endpoint *endpoint)
{
	char pkey[sizeof("0xffff")];

	snprintf(pkey, sizeof(pkey), "0x%04x", endpoint->pkey);
	return label(port_labels(endpoint->device, endpoint->port), "pkey", pkey);
}

static void metric(struct writer *writer, const char *name, const char *type, const char *help)
{
	writer->metric = name;
	fprintf(writer->out, "# HELP ibacm_%s %s\n# TYPE ibacm_%s %s\n", name, help, name, type);
}

static void series(const struct writer *writer, const char *suffix, const struct labels *labels)
{
	fprintf(writer->out, labels->text[0] ? "ibacm_%s%s{%s} " : "ibacm_%s%s%s ", writer->metric,
		suffix, labels->text);
}

static void sample_part(const struct writer *writer, const char *suffix, struct labels labels,
			uint64_t value)
{
	series(writer, suffix, &labels);
	fprintf(writer->out, "%" PRIu64 "\n", value);
}

static void sample(const struct writer *writer, struct labels labels, uint64_t value)
{
	sample_part(writer, "", labels, value);
}

static void sample_seconds(const struct writer *writer, const char *suffix, struct labels labels,
			   uint64_t us)
{
	series(writer, suffix, &labels);
	fprintf(writer->out, "%" PRIu64 ".%06" PRIu64 "\n", us / 1000000, us % 1000000);
}

static void write_daemon(struct writer *writer, const struct report *report)
{
	const struct admin_daemon *daemon = &report->daemon;
	const struct {
		const char *name, *type, *help;
		uint64_t value;
	} plain[] = {
		{"healthy", "gauge", "1 if every provider is running and a port is served.",
		 report_is_healthy(report)},
		{"clients", "gauge", "Connected clients.", daemon->clients},
		{"clients_limit", "gauge", "The most clients that may be connected.",
		 daemon->client_limit},
		{"clients_refused_total", "counter", "Connections turned away at a limit.",
		 daemon->clients_refused},
		{"requests_in_flight", "gauge", "Requests waiting for a provider.",
		 daemon->requests_in_flight},
		{"kernel_requests_total", "counter", "Requests from the kernel.",
		 daemon->kernel_requests},
		{"leases", "gauge", "Answers that the broker may repeat by itself.",
		 daemon->leases},
		{"lease_hits_total", "counter", "Requests answered from a lease.",
		 daemon->lease_hits},
	};

	metric(writer, "build_info", "gauge", "The version of the running daemon, as a label.");
	sample(writer, label(no_labels, "version", daemon->version), 1);
	metric(writer, "uptime_seconds", "gauge", "Time since the daemon started.");
	sample_seconds(writer, "", no_labels, daemon->uptime_ms * 1000);
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		metric(writer, plain[i].name, plain[i].type, plain[i].help);
		sample(writer, no_labels, plain[i].value);
	}
	metric(writer, "requests_total", "counter", "Resolve requests answered, by result.");
	for (size_t status = 0; status < ADMIN_STATUS_CODES; status++)
		if (result_name(status))
			sample(writer, label(no_labels, "result", result_name(status)),
			       daemon->results[status]);
	metric(writer, "cache_hits_total", "counter", "Look-ups answered from a cache or a lease.");
	sample(writer, label(no_labels, "cache", "address"), daemon->counters[ACM_CNTR_ADDR_CACHE]);
	sample(writer, label(no_labels, "cache", "route"), daemon->counters[ACM_CNTR_ROUTE_CACHE]);
	metric(writer, "cache_misses_total", "counter", "Look-ups that went to the fabric.");
	sample(writer, label(no_labels, "cache", "address"), daemon->counters[ACM_CNTR_ADDR_QUERY]);
	sample(writer, label(no_labels, "cache", "route"), daemon->counters[ACM_CNTR_ROUTE_QUERY]);
}

static void write_latency(const struct writer *writer, const struct admin_provider *provider)
{
	static const unsigned bounds_us[SA_LATENCY_BUCKETS - 1] = SA_LATENCY_BOUNDS_US;
	const struct labels labels = provider_labels(provider);
	uint64_t count = 0;

	for (size_t i = 0; i < SA_LATENCY_BUCKETS; i++) {
		char bound[DURATION_SIZE] = "+Inf";

		if (i < ARRAY_SIZE(bounds_us))
			snprintf(bound, sizeof(bound), "%g", bounds_us[i] / 1e6);
		count += provider->sa.latency[i];
		sample_part(writer, "_bucket", label(labels, "le", bound), count);
	}
	sample_seconds(writer, "_sum", labels, provider->sa.latency_sum_us);
	sample_part(writer, "_count", labels, count);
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

	metric(writer, "provider_up", "gauge", "1 if the provider's worker is running.");
	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		sample(writer, provider_labels(provider), provider->state == PROVIDER_RUNNING);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		metric(writer, counters[i].name, "counter", counters[i].help);
		ARRAY_FOREACH(provider, report->providers, report->provider_count) {
			uint64_t value;

			memcpy(&value, (const char *)provider + counters[i].offset, sizeof(value));
			sample(writer, provider_labels(provider), value);
		}
	}
	metric(writer, "sa_query_duration_seconds", "histogram", "Time until the SA answered.");
	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		write_latency(writer, provider);
}

static void write_ports(struct writer *writer, const struct report *report)
{
	metric(writer, "port_served", "gauge", "1 if requests for the port are served.");
	ARRAY_FOREACH(port, report->ports, report->port_count)
		sample(writer, port_labels(port->device, port->number), !port->problem[0]);
	metric(writer, "endpoint_open", "gauge", "1 if the endpoint is open in its provider.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		sample(writer, endpoint_labels(&endpoint->about), endpoint->about.id != 0);
	metric(writer, "endpoint_resolves_total", "counter", "Resolve requests for the endpoint.");
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		sample(writer, endpoint_labels(&endpoint->about),
		       endpoint->about.counters[ACM_CNTR_RESOLVE]);
}

void metrics_write(const struct report *report, FILE *out)
{
	struct writer writer = {.out = out};

	write_daemon(&writer, report);
	write_providers(&writer, report);
	write_ports(&writer, report);
}

enum outcome command_metrics(UNUSED const struct invocation *invocation)
{
	AUTO_REPORT struct report report = {0};

	if (output_is_json)
		output_exit(OUTCOME_USAGE,
			    "metrics are Prometheus text; `ibacmctl --json status` has the counts");
	daemon_report(ADMIN_HEALTH, &report);
	metrics_write(&report, stdout);
	return OUTCOME_OK;
}
