/*
 * The port's word: that a far port is alive, at this LID, in this partition. A probe asks for it
 * with one MAD to the port's QP 1, which any Linux kernel answers. An answer from the SA gives it
 * too. It dates from when the question was sent, however late the answer is read.
 */
#ifndef IBACMP_PEER_PROBE_H
#define IBACMP_PEER_PROBE_H

#include "../round_trip.h"
#include "qp.h"

/* One GID at one LID, shared by all the cached paths that lead there. */
struct far_port {
	struct table_link link;
	union ibv_gid gid;
	int64_t confirmed_ms;
	struct probe *probe; /* the one that is out, if any */
	uint32_t holders;
	__be16 lid;
	bool has_answered : 1; /* ever */
	bool is_silent : 1;    /* its last probe was not answered in good time */
	bool is_mute : 1;      /* it has never answered, though the SA knows it */
};

/* A search's wait for a probe, and what came of it. */
struct probe_waiter {
	struct waiter waiter;
	enum acm_probe outcome; /* ACM_PROBE_NONE while it waits */
	uint32_t round_trip_us;
};

struct prober {
	struct peer_qp *qp;
	struct table far_ports;
	struct table probes; /* by transaction id */
	TAILQ_HEAD(, probe) queued;
	size_t in_flight;
	uint64_t last_tid;
	struct round_trip round_trip;
	unsigned int silences_in_a_row;
	uint32_t mute_ports;
	bool has_had_answer;
};

void prober_init(struct prober *prober, struct peer_qp *qp);
/* Every far port must have been released, but by its probe. */
void prober_destroy(struct prober *prober);
/* Probes seem not to work on this hardware at all. */
bool prober_gets_no_answers(const struct prober *prober);
/* False if the packet is not the answer to a probe. */
bool prober_receive(struct prober *prober, const struct datagram *datagram);

struct far_port *far_port_find(struct prober *prober, const union ibv_gid *gid, __be16 lid);
struct far_port *far_port_hold(struct prober *prober, const union ibv_gid *gid, __be16 lid);
void far_port_release(struct prober *prober, struct far_port *far);

/*
 * Sends a probe along `path`, or joins the one that is out. Wakes `task` when it has ended, and
 * also when the port has been silent for long enough that the SA should be asked.
 */
void far_port_probe(struct prober *prober, struct far_port *far, const struct ibv_path_record *path,
		    struct probe_waiter *waiter, struct task *task);
/* Whether an answer is likely enough to be waited for. */
bool far_port_may_answer(const struct prober *prober, const struct far_port *far);
/* Whether its silence says nothing, since it would not answer if it were alive. */
bool far_port_is_mute(const struct prober *prober, const struct far_port *far);

#endif
