/* Learns and confirms other ports' addresses, once for all who want one. */
#ifndef IBACMP_ADDRESS_LOOKUP_H
#define IBACMP_ADDRESS_LOOKUP_H

#include "../absences.h"
#include "../peer/pacer.h"
#include "../round_trip.h"
#include "cache.h"

enum {
	MAX_LOOKUPS = 65536 /* on an endpoint; above the requests that may wait */
};

/* A search's wait for a look-up. Once it is released, the rest is set. */
struct lookup_waiter {
	struct waiter waiter;
	struct outcome outcome;
	struct holder holder;
	int64_t asked_ms; /* when the look-up began */
	bool has_asked_all;
};

struct address_lookups {
	struct endpoint *endpoint;
	struct groups *groups;
	struct pacer pacer;
	struct address_cache wanted;	/* by clients */
	struct address_cache overheard; /* in peers' requests; these are never confirmed */
	struct absences absences;
	struct table by_key, by_tid;
	struct round_trip round_trip;
};

void address_lookups_init(struct address_lookups *lookups, struct groups *groups);
void address_lookups_destroy(struct address_lookups *lookups);

/* Until when an entry may be used without asking its source. */
int64_t address_good_until_ms(const struct address_entry *entry);
/* The error for an address that nobody has. */
struct outcome address_failure(const struct address_lookups *lookups);
/* Starts a look-up or joins one. `source` is our address, for peers to learn. False at a limit. */
bool address_lookup_wait(struct address_lookups *lookups, const struct acm_key *key,
			 const struct acm_key *source, const struct asker *asker,
			 struct lookup_waiter *waiter);

/* What the sources say: a daemon in answer to us, a daemon in a request, and the kernel. */
void address_lookups_hear_answer(struct address_lookups *lookups, uint64_t tid,
				 const struct holder *holder);
void address_lookups_overhear(struct address_lookups *lookups, const struct acm_key *key,
			      const struct holder *holder);
/* `gid` is NULL if the kernel will not ask. */
void address_lookups_hear_kernel(struct address_lookups *lookups, const struct acm_key *ip,
				 const union ibv_gid *gid);

#endif
