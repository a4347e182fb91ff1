/* Allocation for the two tools, which have nothing better to do without memory than to exit. */
#ifndef BROKER_TOOLS_MEMORY_H
#define BROKER_TOOLS_MEMORY_H

#include <err.h>

#include <util/base.h>

static inline void *or_exit(void *allocated)
{
	if (!allocated)
		errx(EXIT_FAILURE, "out of memory");
	return allocated;
}

/* Makes room for one more item in an array that only this function has sized. */
static inline void *array_grow(void *items, size_t count, size_t item_size)
{
	const bool is_full = (count & (count - 1)) == 0;

	return is_full ? or_exit(reallocarray(items, count ? count * 2 : 1, item_size)) : items;
}

#define ARRAY_APPEND(items, count, item)                                          \
	do {                                                                      \
		(items) = array_grow(items, count, sizeof(__typeof__(*(items)))); \
		(items)[(count)++] = (item);                                      \
	} while (0)

#endif
