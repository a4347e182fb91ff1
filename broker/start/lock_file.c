/*
 * Each half of the daemon locks a byte. The monitor's lock keeps other daemons out until it has
 * cleaned up. The broker's tells a daemon that runs from one that is ending, and is on a read-only
 * descriptor, as the pid in the file is one that root will signal.
 */
#include "broker/start/lock_file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "broker/base/broker.h"

enum {
	BROKER_BYTE,
	MONITOR_BYTE
};

enum {
	FILE_MODE = 0640,
	FLAGS = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY,
	CLEAN_UP_WAIT_MS = 5000,
	PAUSE_MS = 10
};

static bool lock_byte(int fd, off_t byte, short type)
{
	const struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};

	return !fcntl(fd, F_OFD_SETLK, &lock);
}

/* Other versions of ibacm lock the whole file, so they count as a broker. */
static bool has_broker(int fd)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = BROKER_BYTE, .l_len = 1};

	return fcntl(fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

static int fail(const char *action, const char *path)
{
	const int error = errno;

	log_error("cannot %s the lock file %s: %s", action, path, strerror(error));
	return -error;
}

int lock_file_take(const char *path)
{
	const uint64_t deadline = now_ms() + CLEAN_UP_WAIT_MS;
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | FLAGS, FILE_MODE);

	if (fd < 0)
		return fail("open", path);
	while (!lock_byte(fd, MONITOR_BYTE, F_WRLCK)) {
		if (has_broker(fd) || now_ms() > deadline) {
			log_error("another ibacm is already running: it holds the lock on %s",
				  path);
			return -EBUSY;
		}
		poll(NULL, 0, PAUSE_MS);
	}
	if (!lock_byte(open(path, O_RDONLY | FLAGS), BROKER_BYTE, F_RDLCK))
		return fail("lock", path);
	if (ftruncate(fd, 0) || dprintf(fd, "%d\n", getpid()) < 0)
		return fail("write", path);
	return take_fd(&fd);
}
