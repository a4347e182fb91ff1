/*
 * One look-up, step by step. explain.c or program_way.c has the daemon make it, and explanation.c
 * shows the answer. After a failure, diagnosis.c asks further questions to find the cause.
 */
#ifndef BROKER_TOOLS_IBACMCTL_EXPLANATION_H
#define BROKER_TOOLS_IBACMCTL_EXPLANATION_H

#include "broker/tools/ibacmctl/commands.h"
#include "broker/tools/ibacmctl/listing.h"

/* ibacmctl(8) promises these words. */
#define VERDICT_RESOLVED "resolved"
#define VERDICT_SOURCES_DISAGREE "sources_disagree"
#define VERDICT_PEER_DOWN "peer_down"
#define VERDICT_NO_SHARED_PARTITION "no_shared_partition"
#define VERDICT_NO_SUCH_CLASS "no_such_class"
#define VERDICT_NO_PATH "no_path"
#define VERDICT_SM_DOWN "sm_down"
#define VERDICT_SA_SILENT "sa_silent"
#define VERDICT_SA_ERROR "sa_error"
#define VERDICT_UNKNOWN_NAME "unknown_name"
#define VERDICT_NO_PEER_DAEMON "no_peer_daemon"
#define VERDICT_NO_IPOIB_ADDRESS "no_ipoib_address"
#define VERDICT_NO_ANSWER "no_answer"
#define VERDICT_INTERFACE_DOWN "interface_down"
#define VERDICT_NOT_JOINED "not_joined"
#define VERDICT_NO_SOURCE "no_source"
#define VERDICT_NOT_SERVED "not_served"
#define VERDICT_FAILED "failed"

struct explanation {
	const char *word; /* the destination, as it was typed */
	const struct invocation *options;
	const struct report *daemon; /* its ports and endpoints */
	json_object *steps;	     /* NULL if they are not to be shown */
	unsigned wait_ms; /* for each of the daemon's answers; 0 for as long as it tries */

	const char *type; /* what the word was taken for */
	struct acm_key destination;
	struct acm_key ip;	/* the destination, or what the resolver makes of it, or type 0 */
	struct acm_key source;	/* type 0 unless it is known */
	union ibv_gid last_gid; /* where the cache or the kernel last saw it, or zero */
	struct admin_command request;
	struct admin_answer answer;
	/* Those that the request went through, or NULL. */
	const struct endpoint_report *endpoint;
	const struct admin_port *port;

	const char *verdict;
	struct text message;
	const char *next; /* what to check, or "" */
};

/* Takes the first five members, and fills in the rest. */
void explain(struct explanation *explanation);

/* Prints a step at once. `time_us` is 0 for one that is not timed. */
PRINTF_LIKE(5)
void explanation_step(struct explanation *explanation, const char *name, bool is_ok,
		      uint64_t time_us, const char *format, ...);
PRINTF_LIKE(4)
void explanation_conclude(struct explanation *explanation, const char *verdict, const char *next,
			  const char *format, ...);
/* For ADMIN_RESOLVE and ADMIN_ASK_SA. */
struct admin_answer explanation_ask(const struct explanation *explanation,
				    struct admin_command command);

/* What clients were being given, which the look-up itself ignores. */
void explanation_show_cache(struct explanation *explanation, const struct listing *listing);
void explanation_show_answer(struct explanation *explanation);
/* Adds a step for a source that names another port than the one that the path leads to. */
void explanation_check_claim(struct explanation *explanation, const union ibv_gid *gid,
			     const char *claimant, const char *believed);

/* For a request that the provider failed. Adds the remaining steps, and concludes. */
void diagnose_answer(struct explanation *explanation);
/* Likewise, for an IP address for which the kernel's ARP got no answer. */
void diagnose_arp(struct explanation *explanation);

#endif
