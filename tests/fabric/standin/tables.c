/* Reading a table from a umad file. A socket would cut it short where the kernel says ENOSPC. */
#undef _FORTIFY_SOURCE
#include <infiniband/umad.h>
#include <poll.h>

#include "standin.h"

/* The C library's own read(). */
ssize_t __read(int fd, void *buffer, size_t size); // NOLINT(*-reserved-identifier,cert-dcl*)

/* A worker is handed its umad file, so the file is known only by what it delivers. */
ssize_t read(int fd, void *buffer, size_t size)
{
	const ssize_t length = __read(fd, buffer, size);
	struct ib_user_mad header;

	if (length != FIRST_SEGMENT_SIZE)
		return length;
	memcpy(&header, buffer, sizeof(header));
	if (header.status != TABLE_FOLLOWS || header.retries != TABLE_FOLLOWS)
		return length;
	poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1);
	if (header.length <= size)
		return __read(fd, buffer, size);
	header.status = header.retries = 0;
	memcpy(buffer, &header, sizeof(header));
	errno = ENOSPC;
	return -1;
}

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
	if (size > room)
		abort();
	return read(fd, buffer, size);
}
