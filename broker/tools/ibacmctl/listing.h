/* A copy of the providers' caches, and the part of it that concerns one destination. */
#ifndef BROKER_TOOLS_IBACMCTL_LISTING_H
#define BROKER_TOOLS_IBACMCTL_LISTING_H

#include "broker/tools/ibacmctl/daemon.h"
#include "broker/tools/ibacmctl/output.h"

/* What a word may mean: an IPv6 address may be a GID, and a number a LID or a name. */
struct destination {
	struct acm_key keys[2];
	size_t key_count;
};

struct listing_row {
	const struct admin_endpoint *endpoint;
	struct acm_cache_entry entry;
	uint32_t port_age_ms; /* or ACM_AGE_* */
};

struct listing {
	struct report report; /* the endpoints */
	struct listing_row *rows;
	size_t row_count;
	struct text gaps;	      /* why endpoints were left out, each reason once */
	struct acm_key neighbour_gid; /* what the kernel has for the IP address that was sought */
};

/* Exits for a word that no address could be. */
struct destination destination_parse(const char *text);

/* Reads the caches of the open endpoints in `report`: addresses first, then paths by LID. */
void listing_read(struct listing *listing);
/*
 * Reads only a destination's entries: an address with its paths, or a port with its addresses. An
 * IP address also stands for the port in the kernel's neighbour entry.
 */
void listing_find(struct listing *listing, const struct destination *destination);
/* Flushes one key, or with NULL everything, and returns the number of entries that went. */
uint64_t listing_flush(struct listing *listing, const struct admin_endpoint *endpoint,
		       const struct acm_key *key);
PRINTF_LIKE(2) void listing_add_gap(struct listing *listing, const char *format, ...);
/* Turns gaps into the error of a command that has otherwise ended in `outcome`. */
enum outcome listing_outcome(const struct listing *listing, json_object *result,
			     enum outcome outcome);
void listing_free(struct listing *listing);
#define AUTO_LISTING __attribute__((cleanup(listing_free)))

/* Whether it is a name or an IP address. */
bool entry_is_address(const struct acm_cache_entry *entry);
/* Whether it has a path, and does not just repeat another row's. */
bool entry_is_path(const struct acm_cache_entry *entry);
/* Fills `object` with the members that describe a row. */
void json_add_row(json_object *object, const struct listing_row *row);

#endif
