/* The commands of ibacmctl(8). */
#ifndef IPC_CLI_CTL_COMMANDS_H
#define IPC_CLI_CTL_COMMANDS_H

#include "ipc/cli/ctl/daemon.h"
#include "ipc/cli/ctl/health.h"
#include "ipc/cli/ctl/output.h"

struct invocation {
	const char *argument; /* NULL if there is none */
	bool check;	      /* status */
	unsigned ports;	      /* health: how many must be served, or 0 */
	const char *output;   /* metrics: a file, or NULL */
	const char *source;   /* explain: NULL or 0 unless given, as are the next three */
	uint16_t pkey, qos_class;
	uint64_t service_id;
	bool follow;   /* events */
	unsigned rate; /* verify: questions a second */
};

typedef enum outcome command_fn(const struct invocation *invocation);

command_fn command_status, command_health, command_endpoints, command_metrics;
command_fn command_explain, command_events, command_clients, command_config;
command_fn command_cache, command_flush, command_verify;
command_fn command_log_level, command_restart, command_stop, command_start, command_reload;

/* Parts that more than one command prints. */
void json_add_provider(json_object *parent, const char *name,
		       const struct admin_provider *provider);
void json_add_endpoint_name(json_object *object, const struct admin_endpoint *endpoint);
const char *address_type_name(uint16_t type);

#endif
