/* Names and IP addresses of other ports, each with its GID. */
#ifndef IBACMP_ADDRESS_CACHE_H
#define IBACMP_ADDRESS_CACHE_H

#include "common.h"

enum {
	ADDRESSES_MAX_WANTED = 262144,	 /* five for each LID of a subnet */
	ADDRESSES_MAX_OVERHEARD = 16384, /* counted apart, since a peer can invent any number */
};

/* What a peer, the kernel or the hosts file says about an address. */
struct claim {
	enum acm_origin origin;
	union ibv_gid gid;
	uint32_t serial; /* of the port's address_changes when it was made */
	/* The rest comes from peers only. */
	uint32_t qpn;
	uint16_t lid;
	uint8_t group; /* under route_prot acm, 1 + the index of the best group that we share */
	bool announces;
	bool is_contested; /* the kernel was asked too, and did not agree */
};

/* Who has to be asked before an entry is used again. */
enum doubt {
	DOUBT_NONE,
	DOUBT_ASK_SOURCE,
	DOUBT_ASK_EVERYONE,
};

struct address_entry {
	struct table_link link;
	union ibv_gid gid;
	stamp_t checked;
	uint32_t serial;
	uint32_t qpn;
	uint16_t lid;
	uint8_t type : 3;
	uint8_t origin : 3;
	uint8_t group : 2;
	uint8_t doubt : 2;
	bool announces : 1;
	bool is_contested : 1;
	bool is_wanted : 1; /* by a client or the hosts file; else it was only overheard */
	bool is_used : 1;   /* since eviction last passed it over */
	uint8_t bytes[];    /* a name ends with a zero byte */
};

struct address_cache {
	const struct acm_endpoint *endpoint;
	struct table table;
	size_t wanted_count;
	size_t hand;
};

uint64_t address_hash(const struct acm_key *key);
struct acm_key address_entry_key(const struct address_entry *entry);
struct address_entry *address_cache_find(struct address_cache *cache, const struct acm_key *key);

/* These revoke the leases that they make wrong. Storing gives NULL if memory is short. */
struct address_entry *address_cache_store(struct address_cache *cache, const struct acm_key *key,
					  const struct claim *claim, bool is_wanted);
void address_cache_doubt(struct address_cache *cache, struct address_entry *entry,
			 enum doubt doubt);
void address_cache_remove(struct address_cache *cache, struct address_entry *entry);
size_t address_cache_clear(struct address_cache *cache);

/* A client is being answered from the entry, so overheard ones can no longer push it out. */
void address_cache_use(struct address_cache *cache, struct address_entry *entry);

#endif
