/* The one judgement of health, which `health`, `status` and `metrics` all show. */
#ifndef BROKER_TOOLS_IBACMCTL_HEALTH_H
#define BROKER_TOOLS_IBACMCTL_HEALTH_H

#include "broker/tools/ibacmctl/commands.h"

/* The exit statuses of a Nagios plug-in. */
enum health_state {
	HEALTH_OK,
	HEALTH_WARNING,
	HEALTH_CRITICAL,
	HEALTH_UNKNOWN
};

enum health_check {
	CHECK_DAEMON,
	CHECK_MONITOR,
	CHECK_PROVIDER,
	CHECK_ANSWERS,
	CHECK_JOIN,
	CHECK_RELOAD,
	CHECK_SA,
	CHECK_PROBES,
	CHECK_PORT,
	CHECK_RATE,
	CHECK_PARTITION,
	CHECK_ARP
};

struct finding {
	enum health_check check;
	enum health_state state;
	struct text text;
};

struct health {
	enum health_state state; /* of the worst finding */
	bool is_healthy;	 /* no finding means that look-ups fail */
	size_t ports_served, ports_active;
	struct finding *findings; /* the critical ones first */
	size_t finding_count;
};

/* From the answer to ADMIN_HEALTH, or with NULL of the node alone. */
struct health health_judge(const struct report *report, const struct invocation *expected);
void health_free(struct health *health);
#define AUTO_HEALTH __attribute__((cleanup(health_free)))

/* Adds the members "state" and "findings". */
void json_add_health(json_object *object, const struct health *health);
/* As output_exit_hook: a failure is one more result to Nagios. */
_Noreturn void health_exit(enum outcome outcome, const char *text);

/* Between health.c and node_health.c. Unless `is_alone`, the daemon's report tells of the ports. */
void health_judge_node(struct health *health, const struct invocation *expected, bool is_alone);
PRINTF_LIKE(4)
void health_add(struct health *health, enum health_check check, enum health_state state,
		const char *format, ...);

#endif
