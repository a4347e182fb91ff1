/* The bodies of the messages between the broker and a worker. ipc/message.h has the table. */
#ifndef IPC_WORKER_MESSAGES_H
#define IPC_WORKER_MESSAGES_H

#include <net/if.h>

#include <infiniband/acm_ext.h>

#include "ipc/grants.h"

#include "ipc/worker_start.h"

enum {
	IPC_NAME_SIZE = 64,
	IPC_TEXT_SIZE = 400,
	IPC_CACHE_PAGE_SIZE = 8,
	IPC_MAX_REQUESTS = 16384 + 8192, /* in flight at once, from clients and the kernel */
};

struct ipc_empty {
	uint64_t unused;
};

struct ipc_number {
	uint64_t value;
};

struct ipc_text {
	uint32_t level;
	char text[IPC_TEXT_SIZE];
};

enum sandbox_layer {
	SANDBOX_OWN_USER = 1 << 0,
	SANDBOX_NO_CAPABILITIES = 1 << 1,
	SANDBOX_NO_NEW_PRIVS = 1 << 2,
	SANDBOX_RLIMITS = 1 << 3,
	SANDBOX_SECCOMP = 1 << 4,
	SANDBOX_LANDLOCK = 1 << 5,
};

struct ipc_hello {
	char name[IPC_NAME_SIZE];
	uint32_t layers;	  /* enum sandbox_layer */
	uint8_t wants_reports;	  /* the provider has sa_report */
	uint8_t wants_neighbours; /* the provider has neighbour */
	uint8_t has_cache_calls;  /* the provider has cache_list and cache_flush */
	uint8_t resolves_paths;	  /* the provider has resolve_path */
	uint8_t reloads_files;	  /* the provider has reload_files */
};

/*
 * Lifecycle calls. Object ids count up from 1 and are never reused, so an id is its own
 * generation. The broker does not wait between calls: the worker answers each, in order, with
 * IPC_DONE. An open under a parent that failed to open fails, and closing it succeeds.
 */
struct ipc_open_device {
	uint64_t id;
	__be64 guid;
	char name[IPC_NAME_SIZE];
	char node[IPC_NAME_SIZE]; /* the path at which libibverbs will try to open it */
};

/* Where SA requests go. */
struct ipc_sm {
	uint16_t lid;
	uint16_t pkey_index;
	uint8_t sl;
	uint8_t needs_grh; /* as on a virtual function */
};

/* The worker then asks for the port's umad file. */
struct ipc_open_port {
	uint64_t id;
	uint64_t device;
	struct ipc_sm sm;
	uint8_t number;
	uint8_t has_outdated_routes; /* so that a new worker does not go back to the route file */
};

struct ipc_open_endpoint {
	uint64_t id;
	uint64_t port;
	uint16_t pkey;
};

struct ipc_add_address {
	uint64_t id;
	uint64_t endpoint;
	struct acm_key key;
	char text[ACM_MAX_ADDRESS];  /* as the administrator spelled it */
	char interface[IF_NAMESIZE]; /* empty unless it comes from IPoIB */
};

/* The SM asked for re-registration, or is another one. */
struct ipc_reregister {
	uint64_t port;
	struct ipc_sm sm;
};

struct ipc_done {
	uint64_t id;
	uint32_t error; /* an errno, or 0 */
};

enum question_form {
	QUESTION_BY_ADDRESS = 1,
	QUESTION_BY_PATH,
	QUESTION_ASK_SA
};

/* A request with everything that cannot change the answer taken out. */
struct question {
	uint16_t form;		    /* enum question_form */
	uint16_t has_hint;	    /* by address: `path` is the caller's hint */
	uint16_t components;	    /* ACM_COMPONENT_*: named by the asker, although zero */
	struct acm_key destination; /* by address only */
	struct ibv_path_record path;
};

struct ipc_resolve {
	uint64_t id;
	uint64_t endpoint;
	uint64_t address; /* the source; by path, the endpoint's first, or 0 with resolve_path */
	uint32_t user;	  /* who is asking, for fair shares; 0 is the daemon itself */
	uint8_t no_delay;
	uint8_t source_picked;
	uint8_t wants_fresh; /* ibacmp then asks the SA, and probes the port that it names */
	uint8_t wants_table; /* with wants_fresh; steps.table_paths tells what came */
	struct question question;
};

struct ipc_answer {
	uint64_t id;
	uint64_t lease_end_ms; /* by now_ms(), which broker and worker share; 0 for no lease */
	uint8_t any_service;
	uint8_t status;
	struct ibv_path_record path;
	struct acm_trace trace;
	/* If the provider does not say, asked_sa tells whether its endpoint sent a MAD meanwhile.
	 */
	struct acm_steps steps;
	/* Sums so far, in host order. They ride along so that a crash loses none. */
	uint64_t endpoint; /* whose counters these are, or 0 */
	uint64_t endpoint_counters[ACM_MAX_COUNTER];
	uint64_t worker_counters[ACM_MAX_COUNTER];
};

struct ipc_revoke {
	uint64_t endpoint;  /* 0 for all of the worker's */
	union ibv_gid dgid; /* zero for all */
};

struct ipc_neighbour {
	uint64_t endpoint;
	union ibv_gid gid; /* in IPC_NEIGHBOUR */
	struct acm_key ip;
	uint8_t rediscover; /* in IPC_FIND_NEIGHBOUR */
};

struct ipc_endpoint_status {
	uint64_t endpoint;
	struct acm_endpoint_status status;
	struct acm_path_status path_status; /* zero if the provider does not say */
};

struct ipc_event {
	uint64_t endpoint;
	uint32_t kind; /* enum acm_event */
	char text[IPC_TEXT_SIZE];
};

/* As the worker's SA queue sees it, whatever the provider. */
enum sa_state {
	SA_UNKNOWN, /* nothing has been asked of this SM yet */
	SA_ANSWERING,
	SA_SILENT,
	SA_ABSENT, /* the SM's host says that no SA runs there */
	SA_STATE_COUNT
};

/* Replies that were not a success: UMAD_SA_STATUS_* is its own index, and these follow. */
enum sa_error {
	SA_ERROR_OTHER = 9,
	SA_ERROR_BUSY,
	SA_ERROR_ABSENT,
	SA_ERROR_TIMEOUT,
	SA_ERROR_COUNT
};

/* Sent at once when the state changes, within a second of errors, and after IPC_PROBE_SA. */
struct ipc_sa_status {
	uint64_t port;
	uint64_t errors[SA_ERROR_COUNT]; /* since the last such message */
	uint8_t state;			 /* enum sa_state */
	uint8_t ends_probe;
};

/* The upper bounds of the latency buckets, in microseconds. One more bucket holds the rest. */
#define SA_LATENCY_BOUNDS_US                                                         \
	{                                                                            \
		100, 250, 1000, 2500, 10000, 25000, 100000, 250000, 1000000, 2500000 \
	}
enum {
	SA_LATENCY_BUCKETS = 11
};

/* From a worker, what has happened since its last such message. */
struct sa_statistics {
	uint64_t sent;	  /* retries included */
	uint64_t packets; /* one for each of those, and for each further RMPP segment of a reply */
	uint64_t probes[ACM_PROBE_COUNT]; /* of far ports, by outcome; these cost the SA nothing */
	uint64_t timeouts;
	uint64_t busy;
	uint64_t reports;
	uint64_t latency_sum_us;
	uint64_t latency[SA_LATENCY_BUCKETS]; /* replies in each bucket, not cumulative */
};

/* Each gets one IPC_CACHE_PAGE, even for an endpoint that is gone. */
struct ipc_cache_request {
	uint64_t tag;
	uint64_t endpoint;	    /* to flush: 0 for all */
	uint64_t cursor;	    /* to list */
	struct acm_key destination; /* type 0 for all */
};

struct ipc_cache_page {
	uint64_t tag;
	uint64_t cursor;  /* for the next page, or 0 after the last */
	uint64_t flushed; /* in answer to a flush */
	uint32_t count;
	struct acm_cache_entry entries[IPC_CACHE_PAGE_SIZE];
	uint32_t port_ages_ms[IPC_CACHE_PAGE_SIZE]; /* of each entry's port's word, or ACM_AGE_* */
};

#endif
