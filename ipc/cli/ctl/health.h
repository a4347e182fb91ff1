/* The one judgement of a daemon's health, which `health`, `status` and `metrics` all show. */
#ifndef IPC_CLI_CTL_HEALTH_H
#define IPC_CLI_CTL_HEALTH_H

#include "ipc/cli/ctl/output.h"
#include "ipc/cli/ctl/report.h"

/* The exit statuses of a Nagios plug-in. */
enum health_state {
	HEALTH_OK,
	HEALTH_WARNING,
	HEALTH_CRITICAL,
	HEALTH_UNKNOWN
};

enum health_check {
	CHECK_SA,
	CHECK_ANSWERS,
	CHECK_PROVIDER,
	CHECK_PORT,
	CHECK_JOIN,
	CHECK_SUBSCRIPTION,
	CHECK_RELOAD,
	CHECK_DAEMON
};

struct finding {
	enum health_check check;
	enum health_state state;
	char text[2 * IPC_TEXT_SIZE];
};

struct health {
	enum health_state state; /* of the worst finding */
	bool is_healthy;	 /* no finding means that look-ups fail */
	size_t ports_served;
	struct finding *findings; /* the critical ones first */
	size_t finding_count;
};

/* From the answer to ADMIN_HEALTH. At least one port must be served, or else `ports`. */
struct health health_judge(const struct report *report, unsigned ports);
void health_free(struct health *health);
#define AUTO_HEALTH __attribute__((cleanup(health_free)))

const char *health_state_name(enum health_state state);
/* Adds the members "state" and "findings". */
void json_add_health(json_object *object, const struct health *health);

/* As output_exit_hook: a failure is one more result to Nagios. */
_Noreturn void health_exit(enum outcome outcome, const char *text);

#endif
