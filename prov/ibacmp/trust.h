/* How far each cache entry is trusted, and whose word on an address counts most. */
#ifndef IBACMP_TRUST_H
#define IBACMP_TRUST_H

#include "address_cache.h"
#include "path_cache.h"

enum {
	/* With the SA's time to answer, this keeps a path within 2 s of the truth without traps. */
	RATIONED_TRUST_MS = 1500
};

enum trust {
	TRUST_NONE,    /* it has expired */
	TRUST_DOUBTED, /* check it before it is used */
	TRUST_AGED,    /* usable, and due for a routine check */
	TRUST_FRESH,
};

/* From the lowest to the highest. The endpoint's own addresses are above them all. */
enum authority {
	AUTHORITY_NONE,
	AUTHORITY_NEIGHBOUR,
	AUTHORITY_STOCK_PEER, /* rdma-core's ibacm claims addresses on interfaces that are down */
	AUTHORITY_ANNOUNCING_PEER,
	AUTHORITY_HOSTS_FILE,
};

/* Both set `*lease_ms`: how long the daemon may repeat an answer from the entry. */
enum trust path_trust(const struct endpoint *endpoint, const struct path_entry *entry,
		      uint64_t *lease_ms);
enum trust address_trust(const struct endpoint *endpoint, const struct address_entry *entry,
			 uint64_t *lease_ms);
enum authority authority_of(enum acm_origin origin, bool announces);
bool port_looks_virtual(const struct port *port);
/* The time between a port's routine checks of paths. */
uint32_t path_check_interval_ms(const struct port *port);

#endif
