/* Lists of names such as `node[01-03,7]-ib`, for -s, -d and -S. */
#ifndef BROKER_TOOLS_IB_ACME_RANGE_H
#define BROKER_TOOLS_IB_ACME_RANGE_H

#include <stddef.h>

enum {
	/* Twice as many as a subnet has LIDs. */
	RANGE_MAX_NAMES = 100000,
	RANGE_MAX_NAME_LENGTH = 255
};

struct names {
	char **items;
	size_t count;
};

/*
 * Text without a bracket is one name, commas and all. Otherwise commas outside brackets separate
 * patterns, and in each the last range varies fastest. Fails with -EINVAL for bad syntax, -E2BIG
 * for too many names and -ENAMETOOLONG, leaving nothing to free.
 */
int range_expand(struct names *names, const char *text);
void names_free(struct names *names);

#endif
