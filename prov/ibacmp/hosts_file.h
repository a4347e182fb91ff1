/*
 * The hosts file, read and kept once for all endpoints. An endpoint copies an address into its own
 * cache when it first needs it, so a flush or an eviction loses nothing.
 */
#ifndef IBACMP_HOSTS_FILE_H
#define IBACMP_HOSTS_FILE_H

#include "address_cache.h"

/* Reads it on the first call. Empty unless addr_preload is on. */
struct address_cache *hosts_file(void);
/* Keeps the old contents if the new cannot be read. */
void hosts_file_reload(void);
/* After a reload, drops what an endpoint had from the old file, and what the new one overrules. */
void hosts_file_apply(struct endpoint *endpoint);
void hosts_file_forget(void);

/* An address in the endpoint's cache, or else in the hosts file. */
struct address_entry *address_find(struct endpoint *endpoint, const struct acm_key *key);

#endif
