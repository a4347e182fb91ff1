/*
 * An endpoint's queue pair and multicast groups, which it keeps trying for once it has an address.
 * The first group carries requests. The second, under route_prot acm, only lends its rate and MTU
 * to paths.
 */
#ifndef IBACMP_GROUPS_H
#define IBACMP_GROUPS_H

#include <infiniband/umad_sa_mcm.h>

#include "address_cache.h"
#include "pacer.h"
#include "peer_qp.h"
#include "sa_task.h"

enum {
	MAX_GROUPS = 2
};

struct group {
	struct sa_task join;
	struct umad_sa_mcmember_record asked;
	struct umad_sa_mcmember_record record; /* from the last join that worked, if any */
	bool is_joined;
	bool has_failed;
};

struct groups {
	struct group list[MAX_GROUPS];
	size_t count;
	enum acm_membership state;
	char problem[128];  /* if it has failed */
	struct peer_qp *qp; /* NULL while there is none */
	int qp_error;	    /* why the last try to open one failed */
	struct pacer pacer; /* open while the groups are ready */
	peer_receive_fn *received;
	void (*became_ready)(void *endpoint_context);
};

int groups_init(struct endpoint *endpoint, peer_receive_fn *received,
		void (*became_ready)(void *endpoint_context));
void groups_destroy(struct endpoint *endpoint);
void groups_join(struct endpoint *endpoint, uint64_t delay_ms);
void groups_hurry(struct endpoint *endpoint);
bool groups_are_ready(const struct endpoint *endpoint);

/* Both add our groups to `message`. A multicast needs the groups to be ready. */
void groups_multicast(struct endpoint *endpoint, struct peer_message *message);
/* False if there is no way to send it. */
bool groups_ask_holder(struct endpoint *endpoint, const struct address_entry *entry,
		       struct peer_message *message);
/* Goes back the way that the request came, so it costs the SA nothing. */
void groups_answer(struct endpoint *endpoint, const struct sender *sender, uint64_t tid,
		   const struct group *group);
/* The sender's most preferred group that we are in too, or NULL. */
const struct group *groups_find_shared(const struct endpoint *endpoint,
				       const struct peer_message *message);
/* The path to a peer under route_prot acm. */
struct ibv_path_record group_path(const struct endpoint *endpoint,
				  const struct address_entry *entry);

#endif
