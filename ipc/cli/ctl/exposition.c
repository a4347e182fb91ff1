#include "ipc/cli/ctl/exposition.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>

#include <util/escape.h>

const struct labels no_labels;

struct labels label(struct labels labels, const char *name, const char *format, ...)
{
	va_list arguments;

	assert(labels.count < MAX_LABELS);
	va_start(arguments, format);
	vsnprintf(labels.values[labels.count], IPC_NAME_SIZE, format, arguments);
	va_end(arguments);
	labels.names[labels.count++] = name;
	return labels;
}

void metric(struct writer *writer, const char *name, const char *type, const char *help)
{
	writer->metric = name;
	if (writer->out)
		fprintf(writer->out, "# HELP ibacm_%s %s\n# TYPE ibacm_%s %s\n", name, help, name,
			type);
}

static void print_labels(const struct labels *labels, FILE *out)
{
	for (size_t i = 0; i < labels->count; i++) {
		char value[4 * IPC_NAME_SIZE];

		fprintf(out, "%c%s=\"", i ? ',' : '{', labels->names[i]);
		for (const char *at = escape_text(value, sizeof(value), labels->values[i]); *at;
		     at++)
			fprintf(out, *at == '\\' || *at == '"' ? "\\%c" : "%c", *at);
		fputs(i + 1 < labels->count ? "\"" : "\"}", out);
	}
}

static void write_sample(const struct writer *writer, const char *suffix,
			 const struct labels *labels, uint64_t value, bool is_us)
{
	char name[IPC_TEXT_SIZE], digits[DURATION_SIZE];
	json_object *item, *pairs;

	snprintf(name, sizeof(name), "ibacm_%s%s", writer->metric, suffix);
	if (is_us)
		snprintf(digits, sizeof(digits), "%" PRIu64 ".%06" PRIu64, value / 1000000,
			 value % 1000000);
	else
		snprintf(digits, sizeof(digits), "%" PRIu64, value);
	if (writer->out) {
		fputs(name, writer->out);
		print_labels(labels, writer->out);
		fprintf(writer->out, " %s\n", digits);
		return;
	}
	item = json_add_object(writer->list, NULL);
	json_add_text(item, "name", name);
	pairs = json_add_object(item, "labels");
	for (size_t i = 0; i < labels->count; i++)
		json_add_text(pairs, labels->names[i], labels->values[i]);
	json_add_digits(item, "value", digits);
}

void sample(const struct writer *writer, struct labels labels, uint64_t value)
{
	write_sample(writer, "", &labels, value, false);
}

void sample_seconds(const struct writer *writer, struct labels labels, uint64_t us)
{
	write_sample(writer, "", &labels, us, true);
}

void sample_histogram(const struct writer *writer, struct labels labels, const unsigned *bounds_us,
		      const uint64_t *buckets, size_t bucket_count, uint64_t sum_us)
{
	uint64_t count = 0;

	for (size_t i = 0; i < bucket_count; i++) {
		const struct labels bounded =
			i + 1 < bucket_count ? label(labels, "le", "%g", bounds_us[i] / 1e6)
					     : label(labels, "le", "+Inf");

		count += buckets[i];
		write_sample(writer, "_bucket", &bounded, count, false);
	}
	write_sample(writer, "_sum", &labels, sum_us, true);
	write_sample(writer, "_count", &labels, count, false);
}
