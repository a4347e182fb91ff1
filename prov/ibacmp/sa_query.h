/* One request to the SA, whose owner may lose interest before the reply. */
#ifndef IBACMP_SA_QUERY_H
#define IBACMP_SA_QUERY_H

#include "common.h"

/* What all of a port's queries show about its SA. */
struct sa_activity {
	size_t awaited;		 /* queries for paths that are out */
	uint64_t quiet_since_ms; /* while there are any: the last reply, or the first of them */
	bool is_silent;		 /* any reply clears it */
};

struct sa_query {
	struct sa_activity *activity;
	/* May free the query, or send it again. */
	void (*done)(struct sa_query *query, const struct acm_sa_mad *reply);
	struct acm_sa_mad *mad; /* while it is out */
	bool is_awaited;
};

int sa_query_send(struct sa_query *query, const struct acm_endpoint *endpoint,
		  const struct umad_sa_packet *packet, uint32_t user);
/* `done` is not called. Also safe on a query that is not out. */
void sa_query_cancel(struct sa_query *query);

#endif
