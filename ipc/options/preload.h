/* The two preload formats, acm_hosts and opensm_full_v1. Both fail only as options_read() does. */
#ifndef IPC_OPTIONS_PRELOAD_H
#define IPC_OPTIONS_PRELOAD_H

#include <stdio.h>

#include <infiniband/acm_ext.h>

#include "ipc/options/diagnostics.h"

enum {
	HOSTS_FILE_MAX_LINES = 262144 /* as many as the default provider keeps */
};

typedef void host_fn(void *context, const struct acm_key *address, const union ibv_gid *gid);
typedef void route_fn(void *context, const struct acm_route *route);

/* Gives each address once, in the file's order. A NULL `each` only checks. */
int hosts_file_read(FILE *file, const char *name, host_fn *each, void *context,
		    struct diagnostics *diagnostics);

/*
 * Gives the reachable destinations in the section of one port, or -ENOENT if it has none. With a
 * NULL `each`, it checks the rows of every section instead.
 */
int route_file_read(FILE *file, const char *name, __be64 port_guid, uint16_t lid, route_fn *each,
		    void *context, struct diagnostics *diagnostics);

#endif
