/* The commands of ibacmctl(8). */
#ifndef BROKER_TOOLS_IBACMCTL_COMMANDS_H
#define BROKER_TOOLS_IBACMCTL_COMMANDS_H

#include "broker/tools/ibacmctl/daemon.h"
#include "broker/tools/ibacmctl/output.h"

enum {
	MAX_EXPECTED_PKEYS = 32
};

/* What was not given is NULL, 0 or false. */
struct invocation {
	char *const *arguments; /* up to a NULL */
	const char *output, *source;
	bool check, node, follow, names;
	unsigned ports;
	unsigned rate; /* Gb/s, but for verify questions a second */
	uint16_t pkeys[MAX_EXPECTED_PKEYS];
	size_t pkey_count;
	uint16_t qos_class;
	uint64_t service_id;
};

typedef enum outcome command_fn(const struct invocation *invocation);

command_fn command_status, command_health, command_endpoints, command_metrics;
command_fn command_explain, command_selftest, command_events, command_clients, command_config;
command_fn command_cache, command_flush, command_verify;
command_fn command_log_level, command_restart, command_stop, command_start, command_reload;

#endif
