/*
 * What all of the broker shares. Functions return 0 or a negative errno, and a `status` is an
 * ACM_STATUS_* for a client.
 */
#ifndef BROKER_BASE_BROKER_H
#define BROKER_BASE_BROKER_H

#include <errno.h>
#include <sys/ioctl.h>

#include "broker/base/log.h"
#include "ipc/lib/loop.h"

extern struct loop loop;

/*
 * For state whose size the host and its configuration decide. Half of that state could give wrong
 * answers, so running out ends the daemon. What clients and workers cause uses plain calloc().
 */
static inline void *must(void *allocation)
{
	if (!allocation) {
		log_error("out of memory");
		_exit(EXIT_FAILURE);
	}
	return allocation;
}

/* The filter refuses F_SETFL, with which the log could be made to overwrite itself. */
static inline int set_nonblocking(int fd)
{
	const int on = 1;

	return ioctl(fd, FIONBIO, &on) ? -errno : 0;
}

#endif
