/* Asks the SA for a path, once for all who want it, and caches the answer. */
#ifndef IBACMP_PATH_LOOKUP_H
#define IBACMP_PATH_LOOKUP_H

#include "path_cache.h"
#include "waiter.h"

struct path_lookup;

struct path_lookup *path_lookup_find(struct endpoint *endpoint,
				     const struct ibv_path_record *question);
/* NULL at a limit. */
struct path_lookup *path_lookup_start(struct endpoint *endpoint,
				      const struct ibv_path_record *question, uint32_t user);
void path_lookup_wait(struct path_lookup *lookup, struct waiter *waiter);
/* Whether the SA has lately said that there is no such path. */
bool path_is_absent(const struct endpoint *endpoint, const struct ibv_path_record *question);

/*
 * An aged path is in use. If the budget allows, checks the port's oldest such path, and returns
 * true if that is this one and the answer is worth a brief wait.
 */
bool path_check_routinely(struct endpoint *endpoint, struct path_entry *entry,
			  const struct ibv_path_record *question);

/* Lets go of all who can fall back. The queries stay out. */
void path_lookups_note_silence(struct port *port);
void path_lookups_close(struct endpoint *endpoint);

#endif
