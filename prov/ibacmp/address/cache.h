/* Names and IP addresses, each with the port that has it. */
#ifndef IBACMP_ADDRESS_CACHE_H
#define IBACMP_ADDRESS_CACHE_H

#include "../peer/qp.h"

enum {
	MAX_WANTED_ADDRESSES = 262144,	 /* five for each LID of a subnet */
	MAX_OVERHEARD_ADDRESSES = 16384, /* counted apart, since a peer can invent any number */
};

/* Who has an address, and who says so. Only a peer gives more than the GID. */
struct holder {
	struct sender port;
	uint8_t origin; /* enum acm_origin */
	uint8_t group;	/* under route_prot acm, 1 + the index of the best group that we share */
};

struct address_entry {
	struct table_link link;
	struct holder holder;
	int64_t learnt_ms;
	int64_t confirmed_ms;
	uint32_t own_uses; /* two interfaces can have one address */
	uint8_t type;
	bool is_used;	 /* since eviction last passed it over */
	uint8_t bytes[]; /* a name ends with a zero byte */
};

/* Zeroed, it is empty. */
struct address_cache {
	struct table table;
	size_t hand;
};

uint64_t address_hash(const struct acm_key *key);
struct acm_key address_entry_key(const struct address_entry *entry);
struct address_entry *address_cache_find(struct address_cache *cache, const struct acm_key *key);

/* The entry is new and unconfirmed, unless there was one for the same port. */
struct address_entry *address_cache_store(struct address_cache *cache, const struct acm_key *key,
					  const struct holder *holder, size_t limit);
/* These return how many entries went. */
size_t address_cache_remove(struct address_cache *cache, const struct acm_key *key);
size_t address_cache_clear(struct address_cache *cache);

#endif
