/*
 * What this daemon offers providers beyond version 1: leases, an event loop, SA notices, IPoIB
 * neighbours, checked options and preload files. A provider that uses any of it does not load in
 * rdma-core's ibacm. Functions return 0 or a negative errno unless they say otherwise.
 */
#ifndef ACM_EXT_H
#define ACM_EXT_H

#include <stdbool.h>

#include <infiniband/acm_prov.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Two more entry types that a destination may have. A LID is big-endian. */
#define ACM_EP_INFO_GID 0x0004
#define ACM_EP_INFO_LID 0x0005

/* An address in normal form: zero after its real length, and a name in lower case. */
struct acm_key {
	uint16_t type; /* ACM_EP_INFO_*, or 0 for none */
	uint8_t bytes[ACM_MAX_ADDRESS];
};

enum acm_origin {
	ACM_ORIGIN_LOCAL,
	ACM_ORIGIN_FILE,
	ACM_ORIGIN_NEIGHBOUR,
	ACM_ORIGIN_PEER,
	ACM_ORIGIN_SA,
	ACM_ORIGIN_SA_TABLE,
	ACM_ORIGIN_COUNT
};

/* One row of `ibacmctl cache`. */
struct acm_cache_entry {
	struct acm_key key; /* a name or IP address; for a path, its destination GID */
	uint8_t origin;	    /* enum acm_origin */
	uint8_t has_path;   /* if 0, only path.dgid is set */
	uint32_t age_ms;
	struct ibv_path_record path;
	/* The fields that select this path from the SA. Zero if an address repeats another row's.
	 */
	struct ibv_path_record question;
};

/* In place of an age, from port_age_ms(). */
#define ACM_AGE_NONE UINT32_MAX	      /* nothing has vouched for the port */
#define ACM_AGE_MUTE (UINT32_MAX - 1) /* it answers no probes, so the SA is asked instead */

/* Any callback may be NULL. */
struct acm_provider_ext {
	size_t size; /* of this struct */
	/* The SA sent a Report, which the daemon has acknowledged. Subscribing is up to you. */
	void (*sa_report)(void *port_context, const struct umad_sa_packet *report);
	/* The kernel has just confirmed an IPoIB neighbour, whether you asked or not. */
	void (*neighbour)(void *ep_context, const struct acm_key *ip, const union ibv_gid *gid);
	/* Stores up to `room` entries and returns how many. `*cursor` is 0 first and last. */
	size_t (*cache_list)(void *ep_context, uint64_t *cursor, struct acm_cache_entry *entries,
			     size_t room);
	/* Forgets a destination, or all if NULL, and revokes their leases. Returns how many. */
	size_t (*cache_flush)(void *ep_context, const struct acm_key *destination);
	/*
	 * Takes every request by path, ACM_FLAGS_QUERY_SA included, in place of resolve() and
	 * query(). With it, an endpoint is opened for each partition, even one with no address.
	 */
	int (*resolve_path)(void *ep_context, struct acm_msg *msg, uint64_t id);
	/* As cache_list, for one destination: its address, and the paths to its port. */
	size_t (*cache_find)(void *ep_context, const struct acm_key *destination, uint64_t *cursor,
			     struct acm_cache_entry *entries, size_t room);
	/* A reload has changed the preload files. Without it, the worker is replaced instead. */
	void (*reload_files)(void);
	/* acm_find_neighbour() will not ask: `ip` is not on the link, or it is asked too often. */
	void (*neighbour_declined)(void *ep_context, const struct acm_key *ip);
	/* For a listed path: how long ago its far port was last known to be there. */
	uint32_t (*port_age_ms)(void *ep_context, const struct ibv_path_record *path);
	/* acm_sa_is_away() has become true. */
	void (*sa_went_away)(void *port_context);
};

/*
 * A provider that defines this needs no locks: its SA handlers, timers and watches all run on the
 * thread of its callbacks, and that is the only thread that may call the functions below.
 */
__attribute__((visibility("default"))) const struct acm_provider_ext *provider_query_ext(void);

/* The lease also covers questions that differ only in their service id. */
#define ACM_LEASE_ANY_SERVICE (1U << 0)

/*
 * As acm_resolve_response(), and lets the daemon repeat a successful answer to the same question
 * for `lease_ms`. Repeats count as resolves and route cache hits, and the provider never sees them.
 */
int acm_resolve_response_leased(uint64_t id, struct acm_msg *msg, uint32_t lease_ms,
				uint32_t flags);
/* The same, until `end_ms` on the clock of acm_now_ms(), however late the daemon reads it. */
int acm_resolve_response_until(uint64_t id, struct acm_msg *msg, uint64_t end_ms, uint32_t flags);
/* Ends the leases on paths to `dgid`. NULL means every destination, or every endpoint. */
void acm_revoke_leases(const struct acm_endpoint *endpoint, const union ibv_gid *dgid);

/* Why a look-up failed. */
enum acm_cause {
	ACM_CAUSE_NONE,		/* it did not, or the provider does not say */
	ACM_CAUSE_NO_HOLDER,	/* neither a peer nor the kernel knows the address */
	ACM_CAUSE_NOT_JOINED,	/* the same, and peers could not be asked */
	ACM_CAUSE_NO_PATH,	/* the SA has no such record */
	ACM_CAUSE_SA_SILENT,	/* it does not answer */
	ACM_CAUSE_SA_ABSENT,	/* the SM's host says that no SA runs there */
	ACM_CAUSE_SA_REFUSED,	/* any other MAD status */
	ACM_CAUSE_SA_BAD_REPLY, /* its record does not answer the question */
	ACM_CAUSE_LIMIT,	/* a queue, a table or the user's part of one is full */
	ACM_CAUSE_COUNT
};

/* How a look-up went, for `ibacmctl explain` and `ibacmctl events`. */
struct acm_trace {
	union ibv_gid gid;	/* of the destination, if it got that far */
	uint32_t address_us;	/* the time from the address to that GID */
	uint32_t path_us;	/* and from there to the end */
	uint16_t mad_status;	/* of the SA's reply, in host order */
	uint8_t cause;		/* enum acm_cause */
	uint8_t has_address;	/* address_origin is set */
	uint8_t address_origin; /* enum acm_origin */
	uint8_t path_origin;	/* likewise, on success */
	uint8_t is_contested;	/* ignored */
	uint8_t unused;
};

/* Call it just before the response to `id`. */
void acm_resolve_trace(uint64_t id, const struct acm_trace *trace);
/* Within resolve() or resolve_path(): an administrator wants caches and past failures ignored. */
bool acm_request_wants_fresh(void);
/* Likewise: the administrator also wants a table of paths fetched, to see that the SA gives one. */
bool acm_request_wants_table(void);

/* Bits of a PathRecord's component mask, in host order. */
#define ACM_COMPONENT_TRAFFIC_CLASS (1U << 10)
#define ACM_COMPONENT_QOS_CLASS (1U << 14)
/* Likewise: the components that the asker named although their value is zero. */
uint16_t acm_request_components(void);

/* A probe asks the port at the far end of a path whether it is still there. */
enum acm_probe {
	ACM_PROBE_NONE, /* none was called for */
	ACM_PROBE_ANSWERED,
	ACM_PROBE_SILENT,
	ACM_PROBE_UNSENT, /* there is no queue pair to send it from, or too many are out */
	ACM_PROBE_COUNT
};

/* Whom a look-up really asked, for `ibacmctl explain` and `ibacmctl selftest`. */
struct acm_steps {
	union ibv_gid holder; /* the port whose daemon claimed the address, or zero */
	uint32_t probe_us;    /* the round trip, or how long it was waited for */
	uint32_t table_paths; /* how many paths the wanted table had; 0 if none came */
	uint8_t probe;	      /* enum acm_probe */
	uint8_t asked_sa;
	uint8_t unused[6];
};

/* Call it just before the response to `id`. */
void acm_resolve_steps(uint64_t id, const struct acm_steps *steps);
/* Counts a probe that has ended, for `ibacmctl metrics`. */
void acm_count_probe(enum acm_probe outcome);

/* How far something that needs the SA's consent has got. */
enum acm_membership {
	ACM_MEMBERSHIP_UNWANTED,
	ACM_MEMBERSHIP_PENDING,
	ACM_MEMBERSHIP_ACTIVE,
	ACM_MEMBERSHIP_FAILED, /* and it may still be trying */
	ACM_MEMBERSHIP_COUNT
};

struct acm_endpoint_status {
	uint32_t paths; /* cache entries */
	uint32_t addresses;
	uint8_t join;	      /* enum acm_membership, of the peers' multicast group */
	uint8_t subscription; /* likewise, of the port's traps */
	/* QoS is on, or may be. librdmacm is then sent to the kernel, which asks in full. */
	uint8_t may_use_qos;
	uint8_t unused;
	char problem[160]; /* why the join or the subscription has failed */
};

/* Call it from open_endpoint on, whenever the status changes. The sizes may lag by a second. */
void acm_report_status(const struct acm_endpoint *endpoint,
		       const struct acm_endpoint_status *status);

enum acm_qkey {
	ACM_QKEY_UNTRIED, /* the endpoint has needed no queue pair yet */
	ACM_QKEY_SET,
	ACM_QKEY_WITHHELD,
	ACM_QKEY_NO_QP, /* making the queue pair failed for another reason */
	ACM_QKEY_COUNT
};

struct acm_path_status {
	uint32_t mute_ports; /* the SA knows them, but they answer no probes */
	/* Not zero if this many service ids have cost queries, and all gave the same paths. */
	uint32_t alike_service_ids;
	uint8_t no_port_answers; /* several ports are mute, and none has answered a probe */
	uint8_t qkey;		 /* enum acm_qkey */
	uint8_t unused[6];
};

/* As acm_report_status(), which has to be called first. */
void acm_report_path_status(const struct acm_endpoint *endpoint,
			    const struct acm_path_status *status);

enum acm_event {
	ACM_EVENT_ADDRESS_MOVED,
	ACM_EVENT_STALE_PATH, /* a check found that a cached path had changed */
	ACM_EVENT_COUNT
};

/* Adds a line to `ibacmctl events`. */
void acm_report_event(const struct acm_endpoint *endpoint, enum acm_event kind, const char *text);

/* A clock that never steps. */
uint64_t acm_now_ms(void);
uint64_t acm_now_us(void);

/* Timers fire once. Starting a running timer moves it. Constructors return NULL on failure. */
struct acm_timer;
struct acm_timer *acm_timer_new(void (*expired)(void *context), void *context);
void acm_timer_start(struct acm_timer *timer, uint64_t delay_ms);
void acm_timer_stop(struct acm_timer *timer);
void acm_timer_free(struct acm_timer *timer);

/* Calls `readable` for as long as `fd` is. Free the watch before closing the descriptor. */
struct acm_watch;
struct acm_watch *acm_watch_new(int fd, void (*readable)(void *context), void *context);
void acm_watch_free(struct acm_watch *watch);

/* False without `sa_report`, or when another program holds the port's one Report agent. */
bool acm_port_gets_reports(const struct acm_port *port);

/* Whether the port's SA has stopped answering, or none runs. Any reply ends that. */
bool acm_sa_is_away(const struct acm_port *port);

/*
 * Within an SA handler: all the records of the reply, of which sa_mad holds only the first 200
 * bytes. NULL if there was no reply.
 */
const void *acm_sa_mad_records(const struct acm_sa_mad *mad, size_t *length);

/*
 * The SA queue serves local users in turn, and charges a MAD to the user whose resolve() is
 * running. A provider that sends on a user's behalf later notes the user then, and names it here.
 * The daemon's users are below 2^30; larger numbers are free for the provider's own purposes.
 */
uint32_t acm_current_user(void);
int acm_send_sa_mad_for(struct acm_sa_mad *mad, uint32_t user);

/* Sends a MAD at once and drops any reply. It also works from close_endpoint and close_port. */
int acm_post_sa_mad(const struct acm_port *port, const struct umad_sa_packet *mad);

/*
 * Asks which port the kernel would give a program for an IPoIB neighbour. `neighbour` follows if it
 * knows or finds one. `rediscover` is ignored. Fails with -ENETUNREACH if the endpoint has no IPoIB
 * interface on which the address could be.
 */
int acm_find_neighbour(const struct acm_endpoint *endpoint, const struct acm_key *ip,
		       bool rediscover);

/*
 * The checked value of an option in ibacm_opts.cfg(5), or its default. A choice is its first
 * spelling, in lower case, and yes and no are also the numbers 1 and 0. Unknown names give "" and
 * 0.
 */
const char *acm_option_text(const char *name);
int64_t acm_option_number(const char *name);

struct acm_route {
	__be64 guid; /* of the destination port */
	uint16_t dlid;
	uint8_t sl;
	uint8_t mtu;  /* enum ibv_mtu */
	uint8_t rate; /* enum ibv_rate */
};

/*
 * Read addr_data_file, and one port's section of route_data_file. Faults are logged for you. The
 * second gives -ESTALE if the subnet changed before the port was opened and the file has not since.
 */
int acm_read_hosts(void (*each)(void *context, const struct acm_key *address,
				const union ibv_gid *gid),
		   void *context);
int acm_read_routes(__be64 port_guid, uint16_t lid,
		    void (*each)(void *context, const struct acm_route *route), void *context);

#ifdef __cplusplus
}
#endif

#endif
