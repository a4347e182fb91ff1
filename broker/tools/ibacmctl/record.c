#include "broker/tools/ibacmctl/record.h"

#include <assert.h>
#include <fnmatch.h>

struct record record_nested(struct record record, json_object *parent, const char *name)
{
	record.json = json_add_object(parent, name);
	return record;
}

struct record record_labelled(struct record record, const char *name, const char *value)
{
	assert(record.label_count < MAX_LABELS);
	COPY_TEXT(record.label_values[record.label_count], value);
	record.label_names[record.label_count++] = name;
	return record;
}

/* Returns the metric's samples, which the text format wants together. */
static json_object *metric_open(json_object *metrics, const char *name, const char *type,
				const char *help)
{
	json_object *metric = json_object_object_get(metrics, name);

	if (metric)
		return json_object_object_get(metric, "samples");
	metric = json_add_object(metrics, name);
	json_add(metric, "type", as_text(type));
	json_add(metric, "help", as_text(help));
	return json_add_array(metric, "samples");
}

static void sample_add(json_object *samples, struct record record, const char *metric,
		       const char *suffix, json_object *value)
{
	json_object *sample = json_add_object(samples, NULL), *labels;

	json_add(sample, "name", as_text(text_of("ibacm_%s%s", metric, suffix).text));
	labels = json_add_object(sample, "labels");
	for (size_t i = 0; i < record.label_count; i++)
		json_add(labels, record.label_names[i], as_text(record.label_values[i]));
	json_add(sample, "value", value);
}

void record_add(struct record record, const char *name, json_object *value, const char *metric,
		const char *help)
{
	const char *type = fnmatch("*_total", metric, 0) ? "gauge" : "counter";

	if (record.metrics && value)
		sample_add(metric_open(record.metrics, metric, type, help), record, metric, "",
			   json_object_is_type(value, json_type_boolean)
				   ? as_number(json_object_get_boolean(value) != 0)
				   : json_object_get(value));
	json_add(name ? record.json : NULL, name, value);
}

void record_add_histogram(struct record record, const uint64_t *buckets, uint64_t sum_us,
			  const char *metric, const char *help)
{
	static const unsigned bounds_us[SA_LATENCY_BUCKETS - 1] = SA_LATENCY_BOUNDS_US;
	json_object *samples = metric_open(record.metrics, metric, "histogram", help);
	uint64_t count = 0;

	for (size_t i = 0; i < SA_LATENCY_BUCKETS; i++) {
		const struct text bound = i < ARRAY_SIZE(bounds_us)
						  ? text_of("%g", bounds_us[i] / 1e6)
						  : text_of("+Inf");

		count += buckets[i];
		sample_add(samples, record_labelled(record, "le", bound.text), metric, "_bucket",
			   as_number(count));
	}
	sample_add(samples, record, metric, "_sum", as_seconds(sum_us));
	sample_add(samples, record, metric, "_count", as_number(count));
}

/* A label's value is printable ASCII by now, which Prometheus quotes as JSON does. */
static void sample_print(json_object *sample, FILE *out)
{
	struct text labels = {""};

	json_object_object_foreach(json_object_object_get(sample, "labels"), name, value)
		text_append(&labels, ",", "%s=%s", name, value ? json_text(value) : "\"\"");
	fprintf(out, "%s%s %s\n", json_member(sample, "name"),
		*labels.text ? text_of("{%s}", labels.text).text : "",
		json_member(sample, "value"));
}

void metrics_print(json_object *metrics, FILE *out)
{
	json_object_object_foreach(metrics, name, metric)
	{
		json_object *samples = json_object_object_get(metric, "samples");

		fprintf(out, "# HELP ibacm_%s %s\n", name, json_member(metric, "help"));
		fprintf(out, "# TYPE ibacm_%s %s\n", name, json_member(metric, "type"));
		for (size_t i = 0; i < json_object_array_length(samples); i++)
			sample_print(json_object_array_get_idx(samples, i), out);
	}
}

void metrics_list(json_object *metrics, json_object *list)
{
	json_object_iter metric;

	json_object_object_foreachC(metrics, metric)
	{
		json_object *samples = json_object_object_get(metric.val, "samples");

		for (size_t i = 0; i < json_object_array_length(samples); i++)
			json_add(list, NULL,
				 json_object_get(json_object_array_get_idx(samples, i)));
	}
}
