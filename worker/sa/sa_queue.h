/*
 * One port's conversation with the SA. It has no clock, lock or thread of its own: the caller says
 * what time it is, in microseconds, and collects the requests that have finished.
 */
#ifndef WORKER_SA_SA_QUEUE_H
#define WORKER_SA_SA_QUEUE_H

#include <util/ledger.h>

#include "worker/sa/umad_message.h"

enum {
	/* Users take turns, and one can have more waiting than the broker forwards. */
	SA_BACKLOG_MAX = 3 * IPC_MAX_REQUESTS,
	/* How long the kernel gets to report a timeout before we assume one. */
	SA_TIMEOUT_GRACE_US = 250000,
	/* The most requests that the kernel is given at once, unless sa_depth is set. */
	SA_MAX_SLOTS = 64,
	/* While the SA answers others, a request may take this many times its usual limit. */
	SA_MAX_LIFETIMES = 4
};

struct sa_request {
	struct acm_sa_mad mad; /* the request, and then its reply or a non-zero umad.status */
	uint64_t owner;
	void *long_records; /* those of a reply that does not fit in `mad`; the caller frees them */
	size_t records_length;

	TAILQ_ENTRY(sa_request) link; /* in `waiting`, then `in_flight`, then `finished` */
	struct ticket ticket;
	uint64_t submitted_us, sent_us;
	uint64_t deadline_us; /* once it is in flight */
	uint64_t due_us;      /* when the try or the pause ends */
	uint32_t tid;
	unsigned timeouts, pauses;
	bool is_paused;
};
TAILQ_HEAD(sa_requests, sa_request);

struct sa_queue {
	/* Set by the owner before sa_queue_init(). */
	int fd;
	ssize_t (*read)(int fd, void *buffer, size_t size); /* as on a umad file */
	uint32_t agent;
	struct ipc_sm sm;
	__be64 subnet_prefix;
	unsigned depth; /* 0 adapts */
	unsigned slots; /* how many requests the kernel sends at once; 2 to SA_MAX_SLOTS */
	uint32_t timeout_ms;
	unsigned retries;
	struct sa_requests *finished;
	struct sa_statistics *statistics;

	/* For the owner to report. It zeroes the last two. */
	enum sa_state state;
	int send_error; /* the errno of the last write */
	uint64_t errors[SA_ERROR_COUNT];
	unsigned pings_ended;

	uint64_t answered_us;	 /* when the SA last did */
	uint64_t quiet_since_us; /* that, or when it was first asked after being idle */
	uint64_t pinged_us;
	struct sa_request ping;
	bool is_pinging;
	uint64_t due_us; /* nothing expires earlier; UINT64_MAX for never */
	struct sa_requests waiting, in_flight;
	unsigned flying, paused;
	struct ledger backlog;
	/* Tries that we have given up, and that keep their slot until the kernel does too. */
	struct sa_abandoned {
		uint32_t tid;
		uint64_t until_us;
	} abandoned[SA_MAX_SLOTS];
	unsigned window;       /* how many requests may be in flight */
	unsigned good_replies; /* since it last changed */
	uint64_t narrowed_us;
	uint32_t next_tid;
};

void sa_queue_init(struct sa_queue *queue);

/*
 * After a success, the request reaches `finished`. It has (retries + 1) * timeout_ms, not counting
 * time in the backlog while the SA answers others.
 */
int sa_queue_submit(struct sa_queue *queue, struct sa_request *request, uint32_t user,
		    uint64_t now);

/*
 * Handles one packet. Returns 1 if it was a Report, now acknowledged and in `report`, else 0;
 * -EAGAIN if there was none; and another negative errno if the file is of no more use.
 */
int sa_queue_receive(struct sa_queue *queue, struct umad_sa_packet *report, uint64_t now);

/* Asks the SA something cheap, once and ahead of the backlog, to bring `state` up to date. */
void sa_queue_ping(struct sa_queue *queue, uint64_t now);
/* Sends a MAD at once, and expects no reply. */
int sa_queue_post(struct sa_queue *queue, const struct umad_sa_packet *mad);

void sa_queue_expire(struct sa_queue *queue, uint64_t now);
/* Sends what is in flight again, to this SM, which has forgotten it or never saw it. */
void sa_queue_redirect(struct sa_queue *queue, const struct ipc_sm *sm, uint64_t now);
/* Finishes an owner's requests with ECANCELED. */
void sa_queue_cancel(struct sa_queue *queue, uint64_t owner, uint64_t now);

#endif
