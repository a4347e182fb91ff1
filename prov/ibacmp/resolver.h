/* All that serves one endpoint, put together. */
#ifndef IBACMP_RESOLVER_H
#define IBACMP_RESOLVER_H

#include "request.h"
#include "status.h"

struct resolver {
	TAILQ_ENTRY(resolver) sibling;
	struct endpoint endpoint;
	struct peer_qp qp;
	struct task reader; /* of the queue pair */
	struct addresses addresses;
	struct paths paths;
	struct requests requests;
	struct status status;
	bool has_preloaded;
};

/* It costs the fabric nothing until it has an address or a request. */
struct resolver *resolver_new(const struct acm_endpoint *acm, const struct port *port,
			      struct sa_capabilities *capabilities);
void resolver_free(struct resolver *resolver);
/* Forgets what was kept of endpoints that have closed. */
void resolvers_forget_history(void);

/* Each takes the time for which what nobody waits for is held back, to spare the SA a crowd. */
void resolver_preload(struct resolver *resolver, int64_t delay_ms);
void resolver_add_address(struct resolver *resolver, const struct acm_key *key, int64_t delay_ms);
void resolver_meet_new_sm(struct resolver *resolver, int64_t delay_ms);

#endif
