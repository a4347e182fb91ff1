/*
 * One port's conversation with the SA. It has no clock, lock or thread of its own: the caller says
 * what time it is, in microseconds, and collects the requests that have finished.
 */
#ifndef WORKER_SA_QUEUE_H
#define WORKER_SA_QUEUE_H

#include "worker/sa_backlog.h"
#include "worker/sa_window.h"
#include "worker/umad_packet.h"

enum {
	/* How long the kernel gets to report a timeout before we assume one. */
	SA_TIMEOUT_GRACE_US = 250000,
	/* Requests that look lost give up their place in an adaptive window, up to this many. */
	SA_MAX_OVERTAKEN = 192
};

struct sa_request {
	struct acm_sa_mad mad; /* the request, and then its reply or a non-zero umad.status */
	uint64_t owner;
	void *long_records; /* those of a reply that does not fit in `mad`; the caller frees them */
	size_t records_length;

	TAILQ_ENTRY(sa_request) link; /* in `by_age`, then in `finished` */
	TAILQ_ENTRY(sa_request) flight;
	struct sa_ticket ticket;
	uint64_t deadline_us, sent_us;
	uint64_t due_us; /* when the try or the pause ends */
	uint32_t tid;
	unsigned timeouts, pauses;
	bool is_paused, is_overtaken;
};
TAILQ_HEAD(sa_requests, sa_request);

struct sa_queue {
	/* Set by the owner before sa_queue_init(). */
	int fd;
	ssize_t (*read)(int fd, void *buffer, size_t size); /* as on a umad file */
	uint32_t agent;
	struct ipc_sm sm;
	unsigned depth; /* 0 adapts */
	uint32_t timeout_ms;
	unsigned retries;
	struct sa_requests *finished;
	struct sa_statistics *statistics;

	uint64_t due_us; /* nothing expires earlier; UINT64_MAX for never */
	struct sa_requests by_age, in_flight;
	unsigned flying, overtaken;
	struct sa_backlog backlog;
	struct sa_window window;
	uint32_t next_tid;
};

void sa_queue_init(struct sa_queue *queue);

/* After a success, the request reaches `finished` within (retries + 1) * timeout_ms. */
int sa_queue_submit(struct sa_queue *queue, struct sa_request *request, uint32_t user,
		    uint64_t now);

/*
 * Handles one packet. Returns 1 if it was a Report, now acknowledged and in `report`, else 0;
 * -EAGAIN if there was none; and another negative errno if the file is of no more use.
 */
int sa_queue_receive(struct sa_queue *queue, struct umad_sa_packet *report, uint64_t now);

void sa_queue_expire(struct sa_queue *queue, uint64_t now);
/* Sends what is in flight again, to this SM, which has forgotten it or never saw it. */
void sa_queue_redirect(struct sa_queue *queue, const struct ipc_sm *sm, uint64_t now);
/* Finishes an owner's requests with ECANCELED. */
void sa_queue_cancel(struct sa_queue *queue, uint64_t owner, uint64_t now);

#endif
