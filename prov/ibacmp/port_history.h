/* What is remembered of a port while it is closed, as during a flap of its link. */
#ifndef IBACMP_PORT_HISTORY_H
#define IBACMP_PORT_HISTORY_H

#include "common.h"

struct port_history {
	union ibv_gid gid;
	uint16_t largest_lid;
	bool size_is_known;	  /* the SA has no node at the next step above it */
	bool has_no_subscription; /* the SA has said so */
	bool has_read_routes;
	uint64_t routes_digest;			  /* of the route file's rows for the port */
	uint8_t used_table[PKEY_FULL_MEMBER / 8]; /* a bit for each partition */
};

/* Gives an empty history for a port that is new, or was closed too many ports ago. */
void port_history_recall(struct port_history *history, const union ibv_gid *gid);
void port_history_keep(const struct port_history *history);
void port_history_forget_all(void);

#endif
