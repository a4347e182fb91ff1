/*
 * One endpoint's paths, by destination GID and by LID. A question is a path record with one of the
 * two set; the rest of it, which picks among the paths to a destination, is its selector.
 * Whatever changes or removes an entry also revokes the leases on its destination.
 */
#ifndef IBACMP_PATH_CACHE_H
#define IBACMP_PATH_CACHE_H

#include "common.h"

enum {
	PATHS_MAX_PLAIN = 65536,   /* above the 49,151 unicast LIDs of a subnet */
	PATHS_MAX_SPECIAL = 65536, /* counted apart, since a client can invent any number */
	PATHS_MAX_SPECIAL_PER_GID = 256,
};

/* Only what differs between destinations is stored: a plain entry takes 56 bytes. */
struct path_entry {
	struct table_link gid_link;
	struct table_link lid_link; /* if serves_lid */
	union ibv_gid dgid;
	stamp_t checked;
	__be32 flowlabel_hoplimit;
	__be16 dlid;
	__be16 pkey;
	__be16 qosclass_sl;
	uint8_t tclass;
	uint8_t reversible_numpath;
	uint8_t mtu;
	uint8_t rate;
	uint8_t packetlifetime;
	uint8_t preference;
	uint8_t origin; /* enum acm_origin */
	bool serves_gid : 1;
	bool serves_lid : 1;
	bool is_suspect : 1;  /* something hints that it has changed */
	bool is_used : 1;     /* since eviction last passed it over */
	bool wants_check : 1; /* it has been used since it became due for one */
	bool is_special : 1;  /* it has a selector of its own, or leads to another subnet */
	struct ibv_path_record selector[];
};

struct path_cache {
	const struct acm_endpoint *endpoint;
	struct ibv_path_record plain; /* the selector of a caller who asks for nothing special */
	uint16_t lmc_mask;
	struct table by_gid;
	struct table by_lid;
	size_t special_count;
	size_t hand;
};

bool path_cache_is_plain(const struct path_cache *cache, const struct ibv_path_record *question);
struct path_entry *path_cache_find(struct path_cache *cache,
				   const struct ibv_path_record *question);
struct path_entry *path_cache_any_to_lid(struct path_cache *cache, __be16 lid);
bool path_cache_has_gid(struct path_cache *cache, const union ibv_gid *gid);
struct ibv_path_record path_entry_record(const struct path_cache *cache,
					 const struct path_entry *entry);
struct ibv_path_record path_entry_question(const struct path_cache *cache,
					   const struct path_entry *entry);

/* Also removes what `path` proves wrong. NULL if such a path is not cached, or memory is short. */
struct path_entry *path_cache_store(struct path_cache *cache,
				    const struct ibv_path_record *question,
				    const struct ibv_path_record *path, enum acm_origin origin);

/* Marks the paths that do not fit a port having `gid` and `lid`; with `all`, any path to it. */
void path_cache_suspect(struct path_cache *cache, const union ibv_gid *gid, uint16_t lid, bool all);
/* Marks the paths that the SA has not confirmed since `stamp`. */
void path_cache_suspect_older(struct path_cache *cache, stamp_t stamp, bool only_plain);

void path_cache_remove(struct path_cache *cache, struct path_entry *entry);
/* These return how many entries went. */
size_t path_cache_remove_gid(struct path_cache *cache, union ibv_gid gid);
/* The same, but a path from the route file is only marked as suspect. */
size_t path_cache_flush_gid(struct path_cache *cache, union ibv_gid gid);
/* `origins` has one bit for each enum acm_origin. */
size_t path_cache_remove_origins(struct path_cache *cache, unsigned int origins);
size_t path_cache_clear(struct path_cache *cache);

#endif
