/*
 * The multicast groups in which daemons ask each other for addresses. An endpoint joins once it has
 * an address. The first group carries requests. The second, under route_prot acm, only lends its
 * rate and MTU to paths.
 */
#ifndef IBACMP_PEER_GROUPS_H
#define IBACMP_PEER_GROUPS_H

#include "../sa/errand.h"
#include "../sa/messages.h"
#include "qp.h"

enum {
	MAX_GROUPS = 2
};

struct group {
	struct groups *groups;
	struct sa_errand join;
	struct umad_sa_mcmember_record asked;
	struct umad_sa_mcmember_record record; /* from the last join that worked, if any */
};

struct groups {
	struct peer_qp *qp;
	struct group list[MAX_GROUPS];
	size_t count;
	enum acm_membership state;
	char problem[128];	/* if it has failed */
	struct waiters waiters; /* are released when a join has ended, well or not */
};

void groups_init(struct groups *groups, struct peer_qp *qp);
void groups_destroy(struct groups *groups);
void groups_join(struct groups *groups, int64_t delay_ms);
/* Whether a multicast can be sent. If not, the joins are hurried. */
bool groups_get_ready(struct groups *groups);

/* Sends a request to one daemon, or to all if `peer` is NULL. False if it cannot be sent. */
bool groups_ask(struct groups *groups, const struct sender *peer, struct peer_message *request);
/* Goes back the way that the request came, so it costs the SA nothing. */
void groups_answer(struct groups *groups, const struct sender *peer, uint64_t tid,
		   const struct group *group);
/* The sender's most preferred group that we are in too, or NULL. */
const struct group *groups_find_shared(const struct groups *groups,
				       const struct peer_message *message);
/* The path to a peer under route_prot acm. */
struct ibv_path_record group_path(const struct group *group, const struct sender *peer);

#endif
