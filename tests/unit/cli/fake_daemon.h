/* A broker with one provider and one endpoint, for the commands of ibacmctl to talk to. */
#ifndef TESTS_UNIT_CLI_FAKE_DAEMON_H
#define TESTS_UNIT_CLI_FAKE_DAEMON_H

#include "broker/tools/ibacmctl/health.h"
#include "fake_node.h"
#include "support.h"

enum {
	FAKE_LIDS = 64
};

struct fake_daemon {
	const char *text; /* every name, problem and note */
	struct admin_provider provider;
	bool port_has_problem;
	struct acm_cache_entry cache[FAKE_LIDS];
	size_t cache_count;
	bool cursor_never_ends;
	bool can_search; /* otherwise it sends the whole cache, whatever is asked */
	struct admin_answer sa[FAKE_LIDS]; /* by the destination GID's last byte */
	struct admin_answer resolved;	   /* through the one endpoint, whatever is asked */
	struct acm_path_status paths;
	struct invocation options; /* but for the argument */
	int errors[ADMIN_VERB_COUNT];

	unsigned asked[ADMIN_VERB_COUNT];
	struct admin_command by_path; /* the last such look-up */
	size_t entries_sent;
	struct acm_key flushed[FAKE_LIDS];
};
extern struct fake_daemon fake;

/* Also gives the SA the same path. */
struct acm_cache_entry *fake_add_path(uint16_t lid, enum acm_origin origin);
void fake_add_address(const char *text, uint16_t lid);

/* Runs a command, checks its outcome, and returns what it printed. */
const char *run(command_fn *command, const char *argument, enum outcome expected);
/* The same with --json. The result lives until the next call. */
json_object *run_json(command_fn *command, const char *argument, enum outcome expected);
/* The value at a JSON pointer, as text. */
const char *member(json_object *object, const char *pointer);

#endif
