/* Takes each field once, as a member of a JSON object and as a sample for Prometheus. */
#ifndef BROKER_TOOLS_IBACMCTL_RECORD_H
#define BROKER_TOOLS_IBACMCTL_RECORD_H

#include "broker/tools/ibacmctl/value.h"

enum {
	MAX_LABELS = 4
};

/* Either of the two objects is NULL if it is not wanted. */
struct record {
	json_object *json;
	json_object *metrics; /* by name: {type, help, samples: [{name, labels, value}]} */
	size_t label_count;
	const char *label_names[MAX_LABELS];
	char label_values[MAX_LABELS][IPC_NAME_SIZE];
};

/* A new object in `parent`, as with json_add(), whose samples have the labels of `record`. */
struct record record_nested(struct record record, json_object *parent, const char *name);
struct record record_labelled(struct record record, const char *name, const char *value);

/* `name` is NULL for no member. The metric is ibacm_METRIC; a null value gives no sample. */
void record_add(struct record record, const char *name, json_object *value, const char *metric,
		const char *help);
/* `buckets` are those of SA_LATENCY_BOUNDS_US, and are not cumulative. */
void record_add_histogram(struct record record, const uint64_t *buckets, uint64_t sum_us,
			  const char *metric, const char *help);

/* In Prometheus's text format. */
void metrics_print(json_object *metrics, FILE *out);
/* Adds every sample to an array. */
void metrics_list(json_object *metrics, json_object *list);

#endif
