/* The commands of ibacmctl(8). */
#ifndef IPC_CLI_CTL_COMMANDS_H
#define IPC_CLI_CTL_COMMANDS_H

#include "ipc/cli/ctl/daemon.h"
#include "ipc/cli/ctl/output.h"

struct invocation {
	const char *argument; /* NULL if there is none */
	bool check;	      /* status */
	unsigned rate;	      /* verify: questions a second */
};

typedef enum outcome command_fn(const struct invocation *invocation);

command_fn command_status, command_endpoints, command_metrics;
command_fn command_cache, command_flush, command_verify;
command_fn command_log_level, command_restart, command_stop, command_start, command_reload;

/* Parts that more than one command prints. */
void json_add_provider(json_object *parent, const char *name,
		       const struct admin_provider *provider);
void json_add_endpoint_name(json_object *object, const struct admin_endpoint *endpoint);
const char *address_type_name(uint16_t type);
/* Every provider is running, and at least one port is served. */
bool report_is_healthy(const struct report *status);

/* The Prometheus text for a report that holds the status and the endpoints. */
void metrics_write(const struct report *report, FILE *out);

#endif
