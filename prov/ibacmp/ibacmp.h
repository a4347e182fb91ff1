/*
 * The default provider's ports, endpoints and requests, and what each of its files offers the
 * others. Everything runs on one thread. docs/freshness.md explains the policy.
 */
#ifndef IBACMP_H
#define IBACMP_H

#include "negative_cache.h"
#include "address_cache.h"
#include "peer_qp.h"
#include "pacer.h"
#include "path_cache.h"
#include "sa_messages.h"
#include "sa_task.h"
#include "settings.h"

enum {
	NEWS_SLOTS = 2048,
	MAX_GROUPS = 2,
	MAX_WAITING_REQUESTS = 32768, /* three quarters of it exceeds what the daemon forwards */
	MAX_BACKGROUND_REQUESTS = 4096,
	MAX_LOOKUPS = 49152, /* of each kind on an endpoint; above the two limits together */
};

enum cover {
	COVER_NONE, /* this port gets no notices */
	COVER_GAP,  /* it does or soon will, but some may have been missed */
	COVER_FULL,
};

struct port {
	const struct acm_port *host;
	union ibv_gid gid;
	struct ibv_port_attr attributes;
	TAILQ_HEAD(, endpoint) endpoints;

	struct sa_task subscriptions[2];
	unsigned int subscribed_count;
	bool is_subscribing; /* notices are expected soon, but do not come yet */
	unsigned int refusals;
	uint64_t subscribed_ms;
	uint32_t subscribed_news;
	struct sa_task class_query;
	bool service_id_counts;
	bool may_use_qos;
	bool sa_is_silent;
	uint64_t sa_answered_ms;

	/* Each notice and re-registration takes the next number; GIDs may share a slot. */
	uint32_t news;
	uint32_t news_of_all;
	uint32_t news_of_gid[NEWS_SLOTS];
};

struct group {
	struct sa_task join;
	struct umad_sa_mcmember_record asked;
	struct umad_sa_mcmember_record record; /* from the last join that worked, if any */
	bool is_joined;
	bool has_failed;
};

TAILQ_HEAD(request_queue, request);

struct endpoint {
	const struct acm_endpoint *host;
	struct port *port;
	TAILQ_ENTRY(endpoint) sibling;
	char name[IBV_SYSFS_NAME_MAX + 32]; /* for the log */
	uint64_t counters[ACM_MAX_COUNTER];

	struct path_cache paths;
	struct table path_lookups;
	uint64_t path_tokens;
	struct address_cache addresses;
	struct table address_lookups;
	uint64_t address_tokens;
	struct pacer pacer;

	struct table own_by_key;
	TAILQ_HEAD(, own_address) own;
	size_t withdrawn_count;
	struct acm_timer *announcer;
	bool has_announced;
	bool has_started;

	struct link *link; /* NULL while there is none */
	int link_error;	   /* why the last try to open one failed */
	struct group groups[MAX_GROUPS];
	size_t group_count;

	struct sa_task table_query;
	uint32_t table_news;
	uint64_t table_fetched_ms;
	struct acm_timer *table_patience;
	bool table_is_awaited;
	struct request_queue table_waiters;

	struct absences absences;
};

struct own_address {
	struct table_link link;
	TAILQ_ENTRY(own_address) sibling;
	struct endpoint *endpoint;
	struct acm_key key;
	struct acm_key spelling; /* a name keeps its case on the wire */
	size_t uses;		 /* 0 once it is removed, until the peers have been told */
	unsigned int announcements_left;
	uint64_t announce_ms;
};

/* A client's request. It is in at most one queue of waiters, and is freed when it finishes. */
struct request {
	TAILQ_ENTRY(request) link;
	struct endpoint *endpoint;
	uint64_t id;
	struct acm_hdr header;
	uint32_t user;
	struct account *account; /* once it has had to wait */
	bool no_delay;
	bool is_answered; /* but goes on, to fill the cache */
	struct acm_key source;
	struct acm_key destination; /* type 0 if the caller gave a GID or LID */
	struct ibv_path_record question;
	union ibv_gid expected_gid; /* given beside a LID */
	__be64 service_id;
	bool any_service;
	uint8_t address_lookups; /* how many it has waited for */
	bool has_waited_for_path;
	bool has_waited_for_table;
};

/* provider.c */
void port_report_status(const struct port *port);
void endpoint_count(struct endpoint *endpoint, int counter);
void endpoint_count_status(struct endpoint *endpoint, uint8_t status);

/* notices.c: what the SA says about other ports and about itself. */
int notices_init(struct port *port);
void notices_destroy(struct port *port);
void notices_start(struct port *port, uint64_t delay_ms);
void notices_stop(struct port *port);
void notices_hurry(struct port *port);
void notices_report(void *port_context, const struct umad_sa_packet *report);
/* Whether any notice since something was learned `age_ms` ago would have reached us. */
enum cover notices_cover(const struct port *port, uint64_t age_ms);
/* Whether a notice for `gid`, or a re-registration, has come since port->news was `news`. */
bool notices_since(const struct port *port, const union ibv_gid *gid, uint32_t news);

/* request.c: takes a request from address to GID to path. */
int request_start(struct endpoint *endpoint, const struct acm_key *source, struct acm_msg *msg,
		  uint64_t id);
void request_advance(struct request *request);
void request_finish(struct request *request, uint8_t status);
/* Gives a request the outcome of its path look-up. `path` matters only on success. */
void request_take_path(struct request *request, uint8_t status, const struct ibv_path_record *path,
		       uint64_t lease_ms);
/* Empties `waiters`: each advances, or finishes if `status` is an error. */
void requests_resume(struct request_queue *waiters, uint8_t status);
/* Charges a user for something that waits. NULL if the user has too much already. */
struct account *request_charge(uint32_t user, bool is_background);
/* The user whose turn is used up by work for this request. */
uint32_t request_payer(const struct request *request);

/* question.c: fills in what a request asks for, and returns an ACM status. */
uint8_t question_read(struct request *request, const struct acm_msg *msg);

/* direct_query.c: ask-the-SA. */
int direct_query(struct endpoint *endpoint, struct acm_msg *msg, uint64_t id);

/* trust.c: how long entries are good for. Both set `*lease_ms` unless they return TRUST_NONE. */
enum trust path_trust(const struct endpoint *endpoint, const struct path_entry *entry,
		      uint64_t *lease_ms);
enum trust address_trust(const struct endpoint *endpoint, const struct address_entry *entry,
			 uint64_t *lease_ms);
/* Whether the LID that the peer itself gave can still be used, under route_prot acm. */
bool address_lid_is_current(const struct endpoint *endpoint, const struct address_entry *entry);

/* path_lookup.c: one SA query for each question, however many wait. */
struct path_lookup;
struct path_lookup *path_lookup_find(struct endpoint *endpoint,
				     const struct ibv_path_record *question);
struct path_lookup *path_lookup_start(struct endpoint *endpoint,
				      const struct ibv_path_record *question, uint32_t user);
/* With a `patience_ms`, waiters advance after that long even if the SA has not answered. */
void path_lookup_wait(struct path_lookup *lookup, struct request *request, uint64_t patience_ms);
bool path_lookup_is_overdue(const struct path_lookup *lookup);
bool path_is_absent(struct endpoint *endpoint, const struct ibv_path_record *question);
void path_lookups_close(struct endpoint *endpoint);

/* address_lookup.c: one search among peers and neighbours for each address. */
struct address_lookup;
struct address_lookup *address_lookup_find(struct endpoint *endpoint, const struct acm_key *key);
/* A brief look-up checks a cached entry: its waiters advance even if nobody answers. */
struct address_lookup *address_lookup_start(const struct request *request, bool is_brief,
					    uint32_t user);
void address_lookup_wait(struct address_lookup *lookup, struct request *request, bool is_brief);
bool address_is_absent(struct endpoint *endpoint, const struct acm_key *key, bool is_brief);
void address_lookup_send(struct ticket *ticket);
void address_lookups_close(struct endpoint *endpoint);
void address_answered(struct endpoint *endpoint, uint64_t tid, struct claim claim);
void address_overheard(struct endpoint *endpoint, const struct acm_key *key,
		       const struct claim *claim);
void address_withdrawn(struct endpoint *endpoint, const struct acm_key *key,
		       const union ibv_gid *gid);
void address_confirmed(void *endpoint_context, const struct acm_key *ip, const union ibv_gid *gid);
/* The address has become one of the endpoint's own. */
void address_adopted(struct endpoint *endpoint, const struct acm_key *key);

/* own_address.c: the endpoint's addresses, and telling peers of them. */
int own_addresses_init(struct endpoint *endpoint);
void own_addresses_destroy(struct endpoint *endpoint);
int own_address_add(const struct acm_address *address, void *endpoint_context, void **context);
void own_address_remove(void *context);
struct own_address *own_address_find(struct endpoint *endpoint, const struct acm_key *key);
void own_addresses_announce(void *endpoint_context);

/* groups.c: the link and its multicast groups. */
int groups_init(struct endpoint *endpoint);
void groups_destroy(struct endpoint *endpoint);
void groups_join(struct endpoint *endpoint, uint64_t delay_ms);
void groups_hurry(struct endpoint *endpoint);
bool groups_are_ready(const struct endpoint *endpoint);
struct ibv_ah_attr group_target(const struct endpoint *endpoint,
				const struct umad_sa_mcmember_record *record);
/* The path to a peer under route_prot acm. */
struct ibv_path_record group_path(const struct endpoint *endpoint,
				  const struct address_entry *entry);

/* peers.c: the conversation with other daemons. */
void peers_receive(void *endpoint_context, const struct sender *sender, const void *packet,
		   size_t length);
/* Adds our groups to `message`, and multicasts it. */
void peers_tell(struct endpoint *endpoint, struct peer_message *message);

/* preload.c */
int preload_init(struct endpoint *endpoint);
void preload_destroy(struct endpoint *endpoint);
void preload_files(struct endpoint *endpoint);
void preload_table(struct endpoint *endpoint, uint64_t delay_ms);
/* Notices have begun: fetches the table again if it came too early for them, or never came. */
void preload_renew(struct endpoint *endpoint);
/* Has a request wait for the table that endpoint->table_is_awaited promises. */
void preload_wait(struct endpoint *endpoint, struct request *request);

/* listing.c: `ibacmctl cache` and `ibacmctl flush`. */
size_t listing_read(void *endpoint_context, uint64_t *cursor, struct acm_cache_entry *entries,
		    size_t room);
size_t listing_flush(void *endpoint_context, const struct acm_key *destination);

#endif
