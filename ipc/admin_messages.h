/*
 * The bodies of the messages between ibacmctl and the broker. A command is answered by any number
 * of records and then one IPC_ADMIN_DONE; only then may the next be sent.
 */
#ifndef IPC_ADMIN_MESSAGES_H
#define IPC_ADMIN_MESSAGES_H

#include "ipc/worker_messages.h"

/* SOCK_SEQPACKET, for root only. */
#define ADMIN_SOCKET_PATH "/run/ibacm-admin.sock"
/* Likewise, for anyone. It takes no command: a connection gets the answer to one ADMIN_HEALTH. */
#define STATUS_SOCKET_PATH "/run/ibacm-status.sock"

enum admin_verb {
	/* DAEMON, each PROVIDER and PORT, a NOTE for each problem, each ENDPOINT with its ADDRESSes
	 */
	ADMIN_STATUS,
	ADMIN_CACHE,	 /* `destination` of `endpoint`, from `number` on: one CACHE_PAGE */
	ADMIN_FLUSH,	 /* `destination` of `endpoint`: DONE counts the entries */
	ADMIN_ASK_SA,	 /* `path` through the port of `endpoint`: one ANSWER */
	ADMIN_LOG_LEVEL, /* `number` */
	ADMIN_RESTART,	 /* `name`; done when the new worker is ready, or has failed */
	ADMIN_STOP,
	ADMIN_START,
	ADMIN_RELOAD, /* a NOTE for each complaint, and for each option that needs a restart */
	ADMIN_HEALTH, /* probes the ports that are due; then as STATUS, without addresses */
	/* `destination` from `source`, or else as ASK_SA, past every cache: one ANSWER */
	ADMIN_RESOLVE,
	ADMIN_CLIENTS,	    /* a CLIENT for each user */
	ADMIN_EVENTS,	    /* each EVENT whose serial is above `number` */
	ADMIN_AWAIT_EVENTS, /* likewise, once there is one or ADMIN_EVENT_WAIT_MS have passed */
	ADMIN_CONFIG,	    /* a SETTING for each option */
	ADMIN_VERB_COUNT
};

struct admin_command {
	uint32_t verb;
	uint64_t endpoint; /* admin_endpoint.id */
	uint64_t number;   /* for RESOLVE and ASK_SA, how many ms to wait at most, or 0 */
	char name[IPC_NAME_SIZE];
	struct acm_key destination; /* type 0 for all */
	struct acm_key source;	    /* type 0 has the routing table pick */
	struct ibv_path_record path;
	uint16_t components; /* as in struct question */
	uint8_t wants_table;
};

struct admin_done {
	uint32_t error; /* an errno, or 0. ENOENT: no such object. ENOTSUP: the provider cannot */
	uint8_t refuses_session; /* no command was read, and the connection ends */
	uint64_t count;
	char text[IPC_TEXT_SIZE]; /* what went wrong, for a person */
};

enum {
	ADMIN_STATUS_CODES = ACM_STATUS_EDESTTYPE + 1,
	/* How long ADMIN_HEALTH waits for its probes. */
	ADMIN_PROBE_WAIT_MS = 1000,
	ADMIN_EVENT_WAIT_MS = 60000,
	EVENT_TEXT_SIZE = 256
};

struct admin_reload {
	uint64_t age_ms;
	uint8_t has_happened;
	uint8_t was_refused;
	char reason[IPC_TEXT_SIZE];
};

struct admin_process {
	uint32_t pid;
	uint32_t uid;
	uint32_t layers;       /* enum sandbox_layer */
	uint64_t capabilities; /* a bit for each CAP_* that it keeps */
};

enum kernel_state {
	KERNEL_NOT_LISTENING,	/* starting or stopping, or the kernel has no RDMA netlink */
	KERNEL_OTHER_NAMESPACE, /* it asks only in the first network namespace */
	KERNEL_MONITOR_STALLED,
	KERNEL_SERVED
};

struct admin_daemon {
	char version[IPC_NAME_SIZE];
	uint32_t pid;
	uint32_t log_level;
	uint64_t uptime_ms;
	uint64_t clients;
	uint64_t client_limit;
	uint64_t clients_refused;
	uint64_t requests_in_flight;
	uint64_t served, served_without_sa;
	uint64_t leases;
	uint64_t lease_hits;
	uint64_t kernel_requests;
	uint64_t left_to_kernel;
	/* How long clients waited, in the buckets of SA_LATENCY_BOUNDS_US. */
	uint64_t waits[SA_LATENCY_BUCKETS];
	uint64_t wait_sum_us;
	uint64_t results[ADMIN_STATUS_CODES]; /* replies to resolves, by ACM_STATUS_* */
	uint64_t counters[ACM_MAX_COUNTER];   /* the totals of PERF_QUERY */
	struct admin_process monitor, broker;
	struct admin_reload reload; /* the last one */
	uint8_t kernel;		    /* enum kernel_state */
	uint8_t monitor_is_stalled;
};

enum provider_state {
	PROVIDER_STARTING,
	PROVIDER_RUNNING,
	PROVIDER_BACKOFF,
	PROVIDER_STOPPED
};

enum grant_kind {
	GRANT_UMAD,
	GRANT_SHM,
	GRANT_KINDS
};

struct admin_provider {
	char name[IPC_NAME_SIZE];
	char file[IPC_TEXT_SIZE];
	char last_failure[IPC_TEXT_SIZE]; /* empty if there was none */
	uint32_t state;			  /* enum provider_state */
	uint32_t pid;			  /* 0 without a worker */
	uint32_t uid;
	uint32_t layers; /* enum sandbox_layer */
	uint64_t uptime_ms;
	uint64_t restarts; /* for any reason */
	uint64_t failures;
	uint64_t last_failure_age_ms;
	uint64_t retry_in_ms;
	struct provider_grants grants;
	/* What this worker was first refused, to follow "provider NAME"; or empty. */
	char refusals[GRANT_KINDS][IPC_TEXT_SIZE];
	struct sa_statistics sa;
};

struct admin_port {
	char device[IPC_NAME_SIZE];
	char provider[IPC_NAME_SIZE];
	char problem[IPC_TEXT_SIZE]; /* why it is not served; empty if it is */
	union ibv_gid gid;
	uint16_t lid;
	uint16_t sm_lid;
	uint8_t number;
	uint8_t state; /* enum ibv_port_state */
	uint8_t is_infiniband;
	uint8_t is_gone; /* it was reported earlier, and its adapter has been removed since */
	uint8_t gets_reports;
	uint8_t has_failed;	  /* it is active and wanted, but could not be served */
	uint8_t failed_self_test; /* the ACM_STATUS_* of a look-up that must succeed, or 0 */
	uint8_t sa_state;	  /* enum sa_state */
	uint64_t sa_age_ms;	  /* since that state was last seen */
	uint64_t probe_age_ms;	  /* of a probe that is still unanswered, or 0 */
	uint64_t sm_changes;
	uint64_t sa_errors[SA_ERROR_COUNT];
};

struct admin_endpoint {
	uint64_t id; /* 0 unless it is open in a provider */
	char device[IPC_NAME_SIZE];
	char provider[IPC_NAME_SIZE];
	char problem[IPC_TEXT_SIZE];
	uint64_t counters[ACM_MAX_COUNTER];
	struct acm_endpoint_status status; /* zero unless `has_status` */
	struct acm_path_status paths;	   /* likewise */
	uint16_t pkey;
	uint8_t port;
	uint8_t is_gone; /* it was reported earlier, and its port or P_Key has been lost since */
	uint8_t has_status;
	uint8_t has_failed; /* its provider could not open it, or one of its addresses */
};

struct admin_address {
	uint16_t type;
	char text[ACM_MAX_ADDRESS];
	char interface[IF_NAMESIZE]; /* empty unless it comes from IPoIB */
};

struct admin_answer {
	uint64_t time_us;
	struct ibv_path_record path;
	struct acm_trace trace;
	struct acm_steps steps;
	uint8_t status; /* ACM_STATUS_* */
	uint8_t from_provider;
	char refusal[IPC_TEXT_SIZE]; /* otherwise, the broker's reason */

	/* What it was served from. `port` is 0 if nothing fitted. */
	struct acm_key source;
	char device[IPC_NAME_SIZE];
	uint16_t pkey;
	uint8_t port;
};

enum admin_user_kind {
	ADMIN_USER_NONE,
	ADMIN_USER_LOCAL,
	ADMIN_USER_TCP,
	ADMIN_USER_KERNEL
};

struct admin_user {
	uint32_t kind;
	uint32_t number; /* a uid, or an IPv4 address in network order */
};

struct admin_client {
	struct admin_user user;
	uint64_t connections;
	uint64_t connections_refused;
	uint64_t requests_in_flight;
	uint64_t requests;
	uint64_t failures;
};

enum event_kind {
	EVENT_LOOKUP_FAILED,
	EVENT_PORT,
	EVENT_SM,
	EVENT_ADDRESS_MOVED,
	EVENT_STALE_PATH,
	EVENT_PROVIDER,
	EVENT_RELOAD,
	EVENT_KIND_COUNT
};

struct admin_event {
	uint64_t serial;
	uint64_t time_ms; /* since 1970 */
	struct admin_user user;
	uint32_t kind;
	char text[EVENT_TEXT_SIZE];
};

enum setting_source {
	SETTING_DEFAULT,
	SETTING_FILE,
	SETTING_COMMAND
};

struct admin_setting {
	char name[IPC_NAME_SIZE];
	char value[IPC_TEXT_SIZE];
	char origin[IPC_TEXT_SIZE];	   /* the file or the command */
	char after_restart[IPC_TEXT_SIZE]; /* the files' value, if that is not yet in force */
	uint64_t line;
	uint8_t source; /* enum setting_source */
	uint8_t is_known;
};

#endif
