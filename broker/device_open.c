/*
 * libibverbs opens an adapter's node itself, which the confined broker may not. This open() takes
 * the place of libc's, and gets such a file from the monitor.
 */
#undef _FORTIFY_SOURCE /* which would define open() itself */

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "broker/privileged.h"

/* Named by label, since the headers may rename the real functions. */
int broker_open(const char *path, int flags, ...) __asm__("open");
#define ALSO_NAMED(symbol) __asm__(symbol) __attribute__((alias("open")))
int broker_open64(const char *path, int flags, ...) ALSO_NAMED("open64");
int broker_open_2(const char *path, int flags, ...) ALSO_NAMED("__open_2");
int broker_open64_2(const char *path, int flags, ...) ALSO_NAMED("__open64_2");

int broker_open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;
	int fd;

	if (strncmp(path, UVERBS_NODE_PREFIX, strlen(UVERBS_NODE_PREFIX)) != 0) {
		va_start(arguments, flags);
		mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
		va_end(arguments);
		return openat(AT_FDCWD, path, flags, mode);
	}
	fd = privileged_open_uverbs(path);
	if (fd < 0)
		errno = -fd;
	return MAX(fd, -1);
}
