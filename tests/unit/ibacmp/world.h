/*
 * Everything around the default provider, simulated on a clock that the test moves: the daemon with
 * its leases (daemon.c), the adapter (verbs.c), the SA (sa.c), and other nodes (subnet.c). A
 * broken rule, such as a second answer or a leaked object, aborts. The fuzz target uses this too.
 */
#ifndef TESTS_IBACMP_WORLD_H
#define TESTS_IBACMP_WORLD_H

#include "prov/ibacmp/resolver.h"

#define MUST(condition)                                                                 \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			abort();                                                        \
		}                                                                       \
	} while (0)

enum {
	SELF = 2,	/* the node that runs the provider; node N starts with LID N */
	NODES = 64,	/* those that can change; higher ones, up to world.size, are always there */
	PENDING = 0xff, /* the status of a request with no answer yet */
	SA_TIMEOUT_MS = 6000,
	SA_SILENCE_MS = 1200,
	SA_LATENCY_MS = 1,
	PORT_LATENCY_MS = 1,
	PEER_LATENCY_MS = 2,
};

struct node {
	uint16_t lid; /* 0 while it is unplugged */
	bool has_daemon;
	bool is_mute;
	bool has_ipoib;
	unsigned int arp_rail; /* the node that answers ARP for it, if another */
	uint8_t sl;
	struct acm_key extra; /* an address beside nodeN and 10.0.0.N */
};

struct answer {
	uint8_t status;
	bool is_from_lease, serves_any_service;
	uint32_t lease_ms;
	uint64_t asked_ms, answered_ms;
	struct ibv_path_record path;
	struct acm_trace trace;
	struct acm_steps steps;
	struct acm_msg *question;
};

extern struct world {
	uint64_t now_ms;
	uint64_t drift_ms; /* passes whenever the provider reads the clock or calls out */
	unsigned int seed;
	unsigned int size;
	uint32_t user;
	uint8_t lmc;
	bool is_mute; /* no port answers probes */
	uint64_t port_latency_ms, peer_latency_ms;
	bool has_ipoib;
	struct node nodes[NODES];
	uint64_t totals[ACM_MAX_COUNTER];
	size_t unanswered;
	size_t wakeups;
	size_t warnings;
	size_t revocations;
	size_t events[ACM_EVENT_COUNT];
	struct acm_endpoint_status status;
	struct acm_path_status path_status;
	size_t probe_outcomes[ACM_PROBE_COUNT];
	bool wants_fresh, wants_table;
	uint16_t components;
	uint16_t pkey;
	uint64_t subnet_prefix;
	unsigned int hosts_file_shift; /* fileN is listed as being on node N + this */
	size_t hosts_file_reads;
	int file_error;
	uint8_t route_file_sl;
	struct {
		bool is_down;
		bool has_qos; /* the SL is then the service id or QoS class, modulo 16 */
		bool refuses_joins;
		bool is_away;	/* as the worker has found */
		bool picks_sls; /* at random, as under dfsssp */
		uint8_t sl;	/* is added to every path's */
		unsigned int seed;
		bool is_joined;
		uint16_t mlid;
		uint64_t latency_ms;
		size_t path_queries, table_queries, joins, requests;
		size_t packets; /* that it sends for paths, RMPP segments included */
		uint64_t last_mask;
		uint64_t first_request_ms;
		uint32_t last_user;
		/* May change a reply on its way. */
		void (*tamper)(struct acm_sa_mad *reply);
	} sa;
	struct {
		int qp_error;
		size_t lockable_bytes; /* 0 for any */
		bool refuses_handles, refuses_groups;
		bool holds_sends;
		size_t objects, mads;
		size_t posted_sends;
		uint16_t attached_mlid;
		size_t multicasts, unicasts, probes, neighbour_requests;
		uint32_t recv_depth;
		struct peer_message last;
		struct ibv_ah_attr last_target;
	} adapter;
	struct acm_provider *provider;
	const struct acm_provider_ext *extensions;
	void *port;
	struct resolver *endpoint;
} world;

/* daemon.c */
void world_reset(void);
/* Opens the endpoint with the addresses node2 and 10.0.0.2. No time passes. */
void world_open(const char *options);
/* Opens, and lets the join finish. */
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
const struct acm_msg *by_service(unsigned int node, uint64_t service_id);
const struct acm_msg *by_address(const char *text, uint32_t flags);

/* verbs.c */
extern struct ibv_context mock_verbs;
void adapter_receive(const struct sender *sender, const void *packet, size_t length);
void adapter_fail(void);
bool adapter_has_event(void);

/* sa.c */
void sa_cancel_mads(void);
/* With ClientReregister. */
void sa_restart(void);

/* subnet.c */
union ibv_gid node_gid(unsigned int node);
/* These give 0 for none. */
uint16_t node_lid(unsigned int node);
unsigned int node_with_gid(const union ibv_gid *gid);
unsigned int node_with_lid(uint16_t lid);
void subnet_carry(const struct ibv_ah_attr *target, uint32_t qpn, const void *packet);
void node_send(unsigned int node, struct peer_message message);
/* That node's daemon multicasts a request, in which it gives `source` as its own address. */
void node_ask(unsigned int node, const char *source, const char *destination);
/* To no node if that is 0. */
void address_move(const char *address, unsigned int to);
void kernel_says(const char *address, unsigned int node);

#endif
