/*
 * Takes one request from a name or IP address to a GID. The sources have one order: our own
 * addresses, the hosts file, the holder's daemon, and the kernel's neighbour.
 */
#ifndef IBACMP_ADDRESS_SEARCH_H
#define IBACMP_ADDRESS_SEARCH_H

#include "lookup.h"

/* An endpoint's own addresses, and the ways to those of others. */
struct addresses {
	struct groups groups;
	struct address_lookups lookups;
	struct address_cache own;
};

enum address_state {
	ADDRESS_LOOKING,
	ADDRESS_AWAITING_LOOKUP,
	ADDRESS_DONE,
};

struct address_search {
	struct addresses *addresses;
	const struct asker *asker;
	const struct acm_key *key, *source;
	enum address_state state;
	int64_t began_ms, end_ms;
	struct lookup_waiter for_lookup;

	/* The results. */
	struct outcome outcome;
	struct holder holder;
	union ibv_gid claimant; /* the port whose daemon answered, even if the hosts file won */
};

void addresses_init(struct addresses *addresses, struct peer_qp *qp);
void addresses_destroy(struct addresses *addresses);
void addresses_add_own(struct addresses *addresses, const struct acm_key *key);
void addresses_remove_own(struct addresses *addresses, const struct acm_key *key);
/* What the first source that knows the address has said, however long ago. */
const struct address_entry *addresses_find(struct addresses *addresses, const struct acm_key *key);
/* Forgets a learnt address, or all if `key` is NULL. Returns how many. */
size_t addresses_forget(struct addresses *addresses, const struct acm_key *key);
/* Under a new SM, peers may have other LIDs. */
void addresses_end_confirmations(struct addresses *addresses);
/* Answers a peer's request and learns from it, or takes its answer to ours. */
void addresses_receive(struct addresses *addresses, const struct datagram *datagram);

/* The keys must last as long as the search. */
void address_search_start(struct address_search *search, struct addresses *addresses,
			  const struct asker *asker, const struct acm_key *key,
			  const struct acm_key *source);
/* Goes as far as it can. Unless it is then ADDRESS_DONE, the asker's task is woken to go on. */
void address_search_run(struct address_search *search);
/* Also safe on a zeroed search. */
void address_search_stop(struct address_search *search);

#endif
