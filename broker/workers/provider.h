/* The providers, and the worker that runs each. */
#ifndef BROKER_WORKERS_PROVIDER_H
#define BROKER_WORKERS_PROVIDER_H

#include "broker/base/log.h"
#include "broker/base/monitor_link.h"
#include "broker/config/snapshot.h"
#include "ipc/channel.h"

enum {
	MAX_PROVIDERS = 32,
};

enum worker_phase {
	WORKER_ABSENT,	 /* backing off, or stopped */
	WORKER_STARTING, /* until it has said its name */
	WORKER_RUNNING,
	WORKER_RETIRING, /* closing what it has open */
	WORKER_DYING,	 /* killed, and not yet reaped */
};

/* What is to follow when the worker has ended. */
enum provider_goal {
	GOAL_RUN,
	GOAL_STOP,
	GOAL_REMOVE
};

struct provider {
	char *path; /* NULL in a free slot */
	unsigned slot;
	size_t file_index;	  /* in config.providers.files */
	char name[IPC_NAME_SIZE]; /* guessed from the path until a worker has reported it */
	bool is_named;
	char duplicate_name[IPC_NAME_SIZE]; /* if it was refused since another file has this one */
	bool is_listed;			    /* an option names its file */
	enum provider_goal goal;

	enum worker_phase phase;
	pid_t pid;		     /* 0 until the monitor has said */
	struct monitor_call process; /* open from the worker's start to its end */
	struct monitor_call call;    /* what the worker is waiting for */
	uint64_t call_binding;	     /* the device or port that it is for */
	struct channel channel, calls;
	struct ipc_hello hello;
	struct timer timer; /* the phase's deadline; when running, the heartbeat */
	struct log_source log;
	uint64_t worker_serial; /* differs for every worker, of any provider */
	uint64_t started_ms, pinged_ms, heard_ms;
	uint64_t calls_sent, calls_done;
	size_t requests_open;
	int exit_status;	/* once `process` has finished */
	bool is_on_last_chance; /* its time is up, but its pong may be unread */
	bool awaits_pong, has_answered, has_failed;
	bool has_settled; /* this worker has finished its first calls */
	uint64_t reported[ACM_MAX_COUNTER];
	char cause[IPC_TEXT_SIZE]; /* of this worker's end, if that is known yet */
	struct provider_grants grants;
	char refusals[GRANT_KINDS][IPC_TEXT_SIZE]; /* as in struct admin_provider */

	uint64_t starts, failures, failed_ms;
	uint64_t failed_worker;	 /* the serial of the last that failed */
	unsigned early_failures; /* in a row */
	char last_failure[IPC_TEXT_SIZE];
	struct sa_statistics sa;
};

static inline uint32_t provider_bit(const struct provider *provider)
{
	return 1U << provider->slot;
}

static inline bool provider_is_running(const struct provider *provider)
{
	return provider->phase == WORKER_RUNNING;
}

/* Workers report sums, and only what those have grown by is added. */
static inline void counters_add_growth(uint64_t *sums, uint64_t *reported, const uint64_t *now,
				       size_t first)
{
	for (size_t i = first; i < ACM_MAX_COUNTER; i++) {
		sums[i] += now[i] > reported[i] ? now[i] - reported[i] : 0;
		reported[i] = now[i];
	}
}

/* provider_set.c: which providers there are. */

/* Starts those of config.providers that are new, and removes the rest. Returns how many there are.
 */
size_t providers_discover(void);
/* NULL comes before the first and after the last. */
struct provider *provider_next(const struct provider *previous);
struct provider *provider_find(const char *name);
struct provider *provider_for_subnet(__be64 prefix);
/* True while a provider has yet to say its name for the first time. */
bool providers_are_unknown(void);
/* Pins the name that a worker reported, or ends the worker and returns false. */
bool provider_take_name(struct provider *provider, const char *name);
bool provider_is_denied_qkey(const struct provider *provider, const struct options *options);
/* Names the option lines that match no provider. The second logs them, once all are known. */
void providers_explain(void (*say)(void *context, const char *text), void *context);
void providers_log_explanation(void);

/* provider_reload.c: what another configuration means for them. */

/* Discovers them anew. Those that the change affects read their files again, or else are restarted.
 */
void providers_follow(const struct config_snapshot *old, void (*say)(const char *text));
/* Whether this configuration surely names, for some port, a provider that is not there. */
bool providers_would_lack(const struct config_snapshot *next, char reason[IPC_TEXT_SIZE]);

/* supervisor.c: starting, watching and ending workers. */

/* Set by whatever calls for a reconciliation, which then comes at the end of the turn. */
extern bool providers_have_changed;

/* Lets the worker close what it has open, ends it, and then does `goal`. Resets the back-off. */
void provider_retire(struct provider *provider, enum provider_goal goal);
/* Ends the worker at once, as a failure. */
PRINTF_LIKE(2) void provider_fail(struct provider *provider, const char *format, ...);
/* The monitor has gone, so no end will be reported. Every provider must be retiring. */
void providers_abandon(void);
/* True if a worker is about to be ready, so that a request had better wait than fail. */
bool provider_is_coming(const struct provider *provider);
/* True while a worker is coming, or has lifecycle calls to answer. */
bool providers_are_settling(void);
/* Sends a lifecycle call. */
void provider_call(struct provider *provider, enum ipc_type type, const void *call);
void provider_on_ready(struct provider *provider);
/* After a reconciliation: ends the retiring workers that have closed everything. */
void providers_end_retired(void);
void providers_send_log_level(void);

/* worker_calls.c: what a worker may ask for. */

void worker_call_received(struct channel *channel, struct ipc_message *message, int fd);

#endif
