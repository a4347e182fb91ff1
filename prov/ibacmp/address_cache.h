/* One endpoint's names and IP addresses of other ports, each with its GID. */
#ifndef IBACMP_ADDRESS_CACHE_H
#define IBACMP_ADDRESS_CACHE_H

#include "common.h"

enum {
	ADDRESSES_MAX_WANTED = 262144, /* five for each LID of a subnet */
	ADDRESSES_MAX_HEARSAY = 16384, /* counted apart, since a peer can invent any number */
};

/* What a peer, the kernel or the hosts file says about an address. */
struct claim {
	enum acm_origin origin;
	union ibv_gid gid;
	/* The rest comes from peers only. */
	uint16_t lid;
	uint8_t group; /* 1 + the index of the best group that we share; 0 for none */
	bool announces;
	bool is_beyond_kernel; /* the kernel was given the chance to find it, and did not */
	uint32_t news;	       /* how much the port had heard from the SA by then */
};

struct address_entry {
	struct table_link link;
	union ibv_gid gid;
	stamp_t checked;
	uint32_t news;
	uint16_t lid;
	uint8_t type : 3;
	uint8_t origin : 3;
	uint8_t group : 2;
	bool announces : 1;
	bool is_beyond_kernel : 1;
	bool is_wanted : 1;   /* by a client or the hosts file; else it was only overheard */
	bool is_used : 1;     /* since eviction last passed it over */
	bool is_disputed : 1; /* another port claims it */
	uint8_t bytes[];      /* a name ends with a zero byte */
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
void address_cache_dispute(struct address_cache *cache, struct address_entry *entry);
void address_cache_remove(struct address_cache *cache, struct address_entry *entry);
size_t address_cache_clear(struct address_cache *cache);

/* A client is being answered from the entry, so hearsay can no longer push it out. */
void address_cache_use(struct address_cache *cache, struct address_entry *entry);

#endif
