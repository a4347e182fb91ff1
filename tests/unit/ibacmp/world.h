/*
 * Everything around the default provider, simulated on a clock that the test moves: the daemon with
 * its leases (daemon.c), the adapter (verbs.c), and the SA, peers and neighbours (subnet.c). A
 * broken rule, such as a second answer or a leaked object, aborts. The fuzz target uses this too.
 */
#ifndef TESTS_IBACMP_WORLD_H
#define TESTS_IBACMP_WORLD_H

#include "prov/ibacmp/endpoint.h"
#include "prov/ibacmp/sa_messages.h"

#define MUST(condition)                                                                 \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                        \
		}                                                                       \
	} while (0)

enum {
	SELF = 2,   /* the node that runs the provider; node N starts with LID N */
	NODES = 64, /* those that can change; any higher one is always there */
	LAST_LID = 0x9000,
	PENDING = 0xff, /* the status of a request with no answer yet */
	SA_TIMEOUT_MS = 6000,
	SA_LATENCY_MS = 1,
};

enum daemon_kind {
	NO_DAEMON,
	STOCK_DAEMON,
	OUR_DAEMON,
};

struct node {
	uint16_t lid; /* 0 while it is unplugged */
	enum daemon_kind daemon;
	bool has_ipoib;
	unsigned int arp_rail; /* the node that answers ARP for it, if another */
	uint8_t sl;
	struct acm_key extra; /* an address beside nodeN and 10.0.0.N */
};

struct answer {
	uint8_t status;
	bool is_from_lease;
	uint32_t lease_ms;
	uint64_t answered_ms;
	struct ibv_path_record path;
	struct acm_trace trace;
	struct acm_msg *question;
};

extern struct world {
	uint64_t now_ms;
	uint32_t user;
	uint8_t lmc;
	bool has_no_report_agent;
	bool has_ipoib;
	bool needs_rediscovery; /* the kernel remembers the wrong port for every address */
	struct node nodes[NODES];
	uint64_t totals[ACM_MAX_COUNTER];
	size_t unanswered;
	size_t wakeups;
	size_t warnings;
	size_t revocations;
	size_t events[ACM_EVENT_COUNT];
	struct acm_endpoint_status status;
	bool wants_fresh;
	bool needs_grh;
	uint16_t pkey;
	uint64_t subnet_prefix;
	unsigned int hosts_file_shift; /* fileN is listed as being on node N + this */
	size_t hosts_file_reads;
	uint8_t route_file_sl;
	struct {
		bool is_down;
		bool has_qos; /* the SL is then the service id or QoS class, modulo 16 */
		bool refuses_joins;
		unsigned int subscribed; /* a bit for each trap */
		bool is_joined;
		uint16_t mlid;
		uint64_t latency_ms;
		size_t table_length; /* of the nodes below NODES */
		int known_nodes;     /* it has a NodeRecord for the LIDs up to this */
		size_t more_rows;    /* of those from 1024 on */
		size_t path_queries, table_queries, joins, requests, needless_unsubscribes;
		uint64_t first_request_ms;
		uint32_t last_user;
		/* May change a reply on its way. */
		void (*tamper)(struct acm_sa_mad *reply);
	} sa;
	struct {
		int qp_error;
		size_t lockable_bytes; /* 0 for any */
		bool refuses_handles;
		bool holds_sends;
		size_t objects, mads;
		size_t posted_sends;
		uint16_t attached_mlid;
		size_t multicasts, unicasts, announcements, withdrawals, probes;
		uint32_t recv_depth;
		struct peer_message last;
		struct ibv_ah_attr last_target;
	} adapter;
	struct acm_provider *provider;
	const struct acm_provider_ext *extensions;
	struct port *port;
	struct endpoint *endpoint;
} world;

/* daemon.c */
void world_reset(void);
/* Opens the endpoint with the addresses node2 and 10.0.0.2. No time passes. */
void world_open(const char *options);
/* Opens, and lets the joins and announcements finish. */
void world_start(const char *options);
/* Closes the port and opens it again, as when its link flaps. */
void world_flap(void);
void world_close(void);
void world_pass(uint64_t ms);
void world_later(uint64_t delay_ms, void (*run)(void *data), const void *data, size_t size);
void *world_add_address(const char *text);
/* The answer lives until world_close(). */
struct answer *ask(const struct acm_msg *message);
struct answer *await(struct answer *answer);
struct answer *resolve(const struct acm_msg *message);

const struct acm_msg *by_path(struct ibv_path_record path, uint32_t flags);
const struct acm_msg *by_lid(uint16_t lid);
const struct acm_msg *by_gid(unsigned int node);
const struct acm_msg *by_address(const char *text, uint32_t flags);

/* verbs.c */
extern struct ibv_context mock_verbs;
void adapter_receive(const struct sender *sender, const void *packet, size_t length);
void adapter_fail(void);
bool adapter_has_event(void);

/* subnet.c */
union ibv_gid node_gid(unsigned int node);
uint16_t node_lid(unsigned int node);
void subnet_cancel_mads(void);
void subnet_carry(const struct ibv_ah_attr *target, const void *packet);
struct umad_sa_packet sa_report_of(uint16_t trap, unsigned int node);
void sa_restart(void);
void node_unplug(unsigned int node);
void node_plug(unsigned int node, uint16_t lid);
void node_send(unsigned int node, struct peer_message message);
/* Says, as that node's daemon would, that it has the address or has it no more. */
void node_claim(unsigned int node, const char *address);
void node_withdraw(unsigned int node, const char *address);
void kernel_says(const char *address, unsigned int node);

#endif
