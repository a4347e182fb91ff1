/* What `ibacmctl explain` has found out so far, and the steps and verdict that it prints. */
#ifndef IPC_CLI_CTL_EXPLANATION_H
#define IPC_CLI_CTL_EXPLANATION_H

#include "ipc/cli/ctl/commands.h"

enum verdict {
	VERDICT_RESOLVED,
	VERDICT_LEFT_TO_KERNEL,
	VERDICT_PEER_DOWN,
	VERDICT_NO_SHARED_PARTITION,
	VERDICT_NO_SUCH_CLASS,
	VERDICT_NO_PATH,
	VERDICT_SM_DOWN,
	VERDICT_SA_SILENT,
	VERDICT_SA_ERROR,
	VERDICT_UNKNOWN_NAME,
	VERDICT_NO_PEER_DAEMON,
	VERDICT_NO_IPOIB_ADDRESS,
	VERDICT_NO_ANSWER,
	VERDICT_NOT_JOINED,
	VERDICT_NO_SOURCE,
	VERDICT_NOT_SERVED,
	VERDICT_FAILED,
};

struct explanation {
	const char *word; /* the destination, as it was typed */
	struct acm_key destination;
	struct report daemon; /* its ports and endpoints */

	struct admin_command request;
	struct admin_answer answer;
	/* Those that the request went through, or NULL. */
	const struct endpoint_report *endpoint;
	const struct admin_port *port;
	/* Where the cache or the kernel last saw the destination, or zero. */
	union ibv_gid last_gid;

	json_object *steps;
	enum verdict verdict;
	struct text message;
	struct text next; /* what to check */
};

/* Prints a step at once. `time_us` is 0 for one that is not timed. */
PRINTF_LIKE(5)
void explanation_step(struct explanation *explanation, const char *name, bool is_ok,
		      uint64_t time_us, const char *format, ...);
PRINTF_LIKE(3)
void explanation_conclude(struct explanation *explanation, enum verdict verdict, const char *format,
			  ...);
PRINTF_LIKE(2) void explanation_advise(struct explanation *explanation, const char *format, ...);
/* Prints the verdict, and frees `result`. */
enum outcome explanation_finish(const struct explanation *explanation, json_object *result);

/* For ADMIN_RESOLVE and ADMIN_ASK_SA. */
struct admin_answer explanation_ask(const struct admin_command *command);

#endif
