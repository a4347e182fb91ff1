/*
 * One endpoint's paths, by destination GID and by LID. Each has two stamps: the SA's word on its
 * attributes, which is its own, and the port's word, which it shares with all paths to that port.
 * Whatever changes or removes a path also revokes the leases on its destination.
 */
#ifndef IBACMP_PATH_CACHE_H
#define IBACMP_PATH_CACHE_H

#include "../peer/probe.h"
#include "../sa/capabilities.h"
#include "../sa/messages.h"

enum {
	MAX_PATHS = 131072,
	MAX_PATHS_PER_GID = 256,
	/* From this age, the SA's word is checked as far as the budget allows. */
	CHECK_AFTER_MS = 5000,
};

/* All the questions that differ only in their destination. One table answers a whole class. */
struct path_class {
	struct table_link link;
	struct path_question question; /* with no destination */
	uint32_t holders;	       /* its paths and queries, and a table */
	uint32_t queries;
	int64_t idle_since_ms; /* when the last query ended */
	int64_t burst;	       /* see path_table_replaces_query() */
};

/* When the SA was asked. Only a word from the cache's present epoch stands. */
struct sa_word {
	int64_t asked_ms;
	uint32_t epoch;
	enum acm_origin origin;
};

/* It stores only the fields that neither its class nor its far port has. */
struct path_entry {
	struct table_link gid_link;
	struct table_link lid_link; /* if serves_lid */
	struct path_class *class;
	struct far_port *far;
	struct sa_word word;
	__be32 flowlabel_hoplimit;
	__be16 pkey;
	__be16 qosclass_sl;
	uint8_t tclass;
	uint8_t reversible_numpath;
	uint8_t mtu;
	uint8_t rate;
	uint8_t packetlifetime;
	uint8_t preference;
	bool serves_gid : 1;
	bool serves_lid : 1;
	bool is_used : 1; /* since it was stored, or eviction last passed it over */
};

struct path_cache {
	struct endpoint *endpoint;
	const struct sa_capabilities *capabilities;
	struct prober *prober;
	struct table by_gid, by_lid, classes;
	size_t hand;
	uint32_t epoch;
	uint16_t largest_lid;
};

/* Leaves out of a question what this SA cannot answer differently. Paths are found by the rest. */
struct path_question path_cache_key(const struct path_cache *cache,
				    const struct path_question *question);
bool path_key_is_plain(const struct path_cache *cache, const struct path_question *key);
/* The largest LID seen is a free estimate of the number of ports. */
uint32_t path_cache_subnet_size(const struct path_cache *cache);

struct path_class *path_class_hold(struct path_cache *cache, const struct path_question *key);
void path_class_release(struct path_cache *cache, struct path_class *class);

/* Never gives a path that has outlived route_timeout. */
struct path_entry *path_cache_find(struct path_cache *cache, const struct path_question *key);
struct path_entry *path_cache_any_to_lid(struct path_cache *cache, __be16 lid);
/* A path to the same port, from a question that differed only in its service id. */
const struct path_entry *path_cache_find_sibling(struct path_cache *cache,
						 const struct path_entry *entry);

struct ibv_path_record path_entry_record(const struct path_entry *entry);
struct path_question path_entry_key(const struct path_entry *entry);
bool path_entry_is_expired(const struct path_entry *entry);
/* From when the SA must be asked again, if it answers. */
int64_t path_entry_recheck_ms(const struct path_cache *cache, const struct path_entry *entry);
/* When the port's word runs out. */
int64_t path_entry_port_end_ms(const struct path_cache *cache, const struct path_entry *entry);
/* Until when the path can be repeated without a look at either stamp. */
int64_t path_entry_good_until_ms(const struct path_cache *cache, const struct path_entry *entry);

/* Also removes what `path` proves wrong. NULL if it is not cached, as when a newer word is. */
struct path_entry *path_cache_store(struct path_cache *cache, const struct path_question *key,
				    const struct ibv_path_record *path, struct sa_word word);
/* Every path from the SA has to be asked for again, and is kept in case the SA is away. */
void path_cache_end_sa_words(struct path_cache *cache);

void path_cache_remove(struct path_cache *cache, struct path_entry *entry);
/* These return how many paths went. `origins` has one bit for each enum acm_origin. */
size_t path_cache_remove_gid(struct path_cache *cache, union ibv_gid gid);
size_t path_cache_remove_origins(struct path_cache *cache, unsigned int origins);
void path_cache_destroy(struct path_cache *cache);

#endif
