/*
 * The objects of grant_shared_memory. They belong to root, so that no other user can change what
 * jobs read. Any user can put a link or a file under such a name first; but the directory is
 * sticky, so one that is root's cannot be exchanged between the check and the open. A worker that
 * writes to an object holds its lock, so errands do the opening and unlinking.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "broker/monitor/monitor.h"

/* It lasts until the next call. */
static const char *path_of(const char *name)
{
	static char path[sizeof(SHM_DIRECTORY) + SHM_NAME_SIZE];

	snprintf(path, sizeof(path), SHM_DIRECTORY "%s", name);
	return path;
}

static bool is_granted(const struct call *call)
{
	return call->worker &&
	       shm_name_is_under(call->request.name, call->worker->grants.shm_prefix);
}

/* The entry with the request's name, or else a free one, or else NULL. */
static char *entry_for(const struct call *call)
{
	char *unused = NULL;

	ARRAY_FOREACH(entry, call->worker->shm_names, SHM_MAX_OBJECTS) {
		if (!strcmp(*entry, call->request.name))
			return *entry;
		unused = **entry ? unused : *entry;
	}
	return unused;
}

static int open_errand(struct call *call)
{
	const int flags = (int)(call->request.shm_flags & (O_RDWR | O_CREAT | O_EXCL | O_TRUNC));
	const char *path = path_of(call->request.name);
	struct stat old;
	int fd;

	if (!lstat(path, &old) && S_ISREG(old.st_mode) && !old.st_uid && old.st_nlink == 1 &&
	    !(old.st_mode & (S_IWGRP | S_IWOTH)))
		return give_to_worker(call, or_errno(open(path, flags | O_NOFOLLOW, 0600)));
	if (!(flags & O_CREAT))
		return -ENOENT;
	if (unlink(path) && errno != ENOENT)
		return -errno;
	fd = or_errno(open(path, flags | O_EXCL, 0600));
	if (fd >= 0)
		fchmod(fd, 0600U | (call->request.shm_mode & 0044U));
	return give_to_worker(call, fd);
}

int open_shm(struct call *call)
{
	if (!is_granted(call))
		return -EACCES;
	if (call->request.shm_flags & O_CREAT) {
		char *entry = entry_for(call);

		if (!entry)
			return -EDQUOT;
		copy_text(entry, SHM_NAME_SIZE, call->request.name);
	}
	return errand_start(call, open_errand);
}

static int unlink_errand(struct call *call)
{
	return or_errno(unlink(path_of(call->request.name)));
}

int unlink_shm(struct call *call)
{
	char *entry;

	if (!is_granted(call))
		return -EACCES;
	entry = entry_for(call);
	if (entry)
		*entry = '\0';
	return errand_start(call, unlink_errand);
}

/* A predecessor that is slow to die must not take with it the names that this one uses by then. */
void shm_inherit(struct child *worker)
{
	ARRAY_FOREACH(old, children, MAX_CHILDREN)
		if (old != worker && *old->grants.shm_prefix &&
		    !strcmp(old->grants.shm_prefix, worker->grants.shm_prefix)) {
			memcpy(worker->shm_names, old->shm_names, sizeof(old->shm_names));
			old->grants.shm_prefix[0] = '\0';
		}
}

/* The object named as the prefix stays: jobs keep it mapped, and learn of new tables from it. */
void shm_remove(const struct child *worker)
{
	const char *prefix = worker->grants.shm_prefix;

	ARRAY_FOREACH(name, worker->shm_names, SHM_MAX_OBJECTS)
		if (shm_name_is_under(*name, prefix) && strcmp(*name, prefix))
			unlink(path_of(*name));
}
