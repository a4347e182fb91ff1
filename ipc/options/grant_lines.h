/*
 * The options grant_umad and grant_shared_memory. They name a provider by the path of its file,
 * since a provider chooses its own name.
 */
#ifndef IPC_OPTIONS_GRANT_LINES_H
#define IPC_OPTIONS_GRANT_LINES_H

#include "ipc/grants.h"

enum {
	GRANTEES_MAX = 32
};

struct grantee {
	char *file;
	struct provider_grants grants;
};

struct grantees {
	struct grantee items[GRANTEES_MAX];
	size_t count;
};

struct line_reader;

/* These read a line of `count` words, and return how many values they took: 0 if it is invalid. */
int grantees_read_umad(struct grantees *grantees, struct line_reader *reader, size_t count);
int grantees_read_shared_memory(struct grantees *grantees, struct line_reader *reader,
				size_t count);
void grantees_free(struct grantees *grantees);

/* Compares paths as text, so that processes which see different files agree. */
struct provider_grants grantees_find(const struct grantees *grantees, const char *file);

#endif
