/* Small tools that every part uses. */
#ifndef UTIL_BASE_H
#define UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define UNUSED __attribute__((unused))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define ARRAY_FOREACH(item, array, count) \
	for (__typeof__((array)[0]) *item = (array); item && item < (array) + (count); item++)

/* Walks a TAILQ whose current item may be removed. */
#define QUEUE_FOREACH_SAFE(item, head, link)                                      \
	for (__typeof__(TAILQ_FIRST(head)) item = TAILQ_FIRST(head), item##_next; \
	     item && (item##_next = TAILQ_NEXT(item, link), true); item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Variables that release what they hold when they leave scope. */
#define AUTO_CLOSE __attribute__((cleanup(close_fd)))
#define AUTO_FREE __attribute__((cleanup(free_pointer)))

/* Moves a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

/* Copies as much as fits with a terminator, and zeroes the rest of the field. */
static inline void copy_text(char *field, size_t size, const char *text)
{
	const size_t length = strnlen(text, size - 1);

	memcpy(field, text, length);
	memset(field + length, 0, size - length);
}
#define COPY_TEXT(field, text) copy_text(field, sizeof(field), text)

static inline bool is_zero(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)bytes)[i])
			return false;
	return true;
}

#endif
