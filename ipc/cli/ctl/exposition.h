/* Writes metrics in Prometheus's text format, or as JSON. Every name gets the prefix ibacm_. */
#ifndef IPC_CLI_CTL_EXPOSITION_H
#define IPC_CLI_CTL_EXPOSITION_H

#include "ipc/cli/ctl/output.h"

enum {
	MAX_LABELS = 4
};

struct labels {
	size_t count;
	const char *names[MAX_LABELS];
	char values[MAX_LABELS][IPC_NAME_SIZE];
};

/* One of `out` and `list` is set. A metric's samples must follow it, since they go together. */
struct writer {
	FILE *out;
	json_object *list;
	const char *metric;
};

extern const struct labels no_labels;
/* `labels` and one more. */
PRINTF_LIKE(3) struct labels label(struct labels labels, const char *name, const char *format, ...);

void metric(struct writer *writer, const char *name, const char *type, const char *help);
void sample(const struct writer *writer, struct labels labels, uint64_t value);
void sample_seconds(const struct writer *writer, struct labels labels, uint64_t us);
/* `buckets` are not cumulative, and have one more than `bounds_us`, for the rest. */
void sample_histogram(const struct writer *writer, struct labels labels, const unsigned *bounds_us,
		      const uint64_t *buckets, size_t bucket_count, uint64_t sum_us);

#endif
