/*
 * The objects of grant_shared_memory. They belong to root, so that no other user can change what
 * jobs read. Any user can put a link or a file under such a name first; but the directory is
 * sticky, so one that is root's cannot be exchanged between the check and the open.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "broker/monitor/monitor.h"

enum {
	PATH_SIZE = sizeof(SHM_DIRECTORY) + SHM_NAME_SIZE
};

/* What each worker was granted at its start, and what it has made since. */
static struct holding {
	char prefix[SHM_NAME_SIZE];
	char names[SHM_MAX_OBJECTS][SHM_NAME_SIZE];
} holdings[MONITOR_SLOTS];

static bool make_path(uint32_t slot, const char name[SHM_NAME_SIZE], char path[PATH_SIZE])
{
	return slot < MONITOR_SLOTS && memchr(name, 0, SHM_NAME_SIZE) &&
	       shm_name_is_under(name, holdings[slot].prefix) &&
	       snprintf(path, PATH_SIZE, SHM_DIRECTORY "%s", name) > 0;
}

/* The entry with this name, or else a free one, or else NULL. */
static char *entry_for(struct holding *holding, const char *name)
{
	char *unused = NULL;

	ARRAY_FOREACH(entry, holding->names, SHM_MAX_OBJECTS) {
		if (!strcmp(*entry, name))
			return *entry;
		unused = **entry ? unused : *entry;
	}
	return unused;
}

int open_shm(const struct monitor_shm *request, struct call *call)
{
	const int flags = (int)(request->flags & (O_RDWR | O_CREAT | O_EXCL | O_TRUNC)) |
			  O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	char path[PATH_SIZE], *entry;
	struct stat old;
	bool is_roots;
	int fd;

	if (!make_path(request->slot, request->name, path))
		return -EACCES;
	is_roots = !lstat(path, &old) && S_ISREG(old.st_mode) && !old.st_uid && old.st_nlink == 1 &&
		   !(old.st_mode & (S_IWGRP | S_IWOTH));
	entry = entry_for(&holdings[request->slot], request->name);
	if (flags & O_CREAT ? !entry : !is_roots)
		return flags & O_CREAT ? -EDQUOT : -ENOENT;
	if (!is_roots && unlink(path) && errno != ENOENT)
		return -errno;
	fd = or_errno(open(path, is_roots ? flags : flags | O_EXCL, 0600));
	if (fd >= 0 && (flags & O_CREAT))
		copy_text(entry, SHM_NAME_SIZE, request->name);
	if (fd >= 0 && !is_roots)
		fchmod(fd, 0600U | (request->mode & 0044U));
	return reply_with(call, fd);
}

int unlink_shm(const struct monitor_shm *request, struct call *call UNUSED)
{
	char path[PATH_SIZE], *entry;

	if (!make_path(request->slot, request->name, path))
		return -EACCES;
	entry = entry_for(&holdings[request->slot], request->name);
	if (entry)
		*entry = '\0';
	return or_errno(unlink(path));
}

/* The object named as the prefix stays: jobs keep it mapped, and learn of new tables from it. */
void shm_reassign(uint32_t slot, const char *prefix)
{
	struct holding *holding = &holdings[slot];
	char path[PATH_SIZE];

	ARRAY_FOREACH(name, holding->names, SHM_MAX_OBJECTS)
		if (make_path(slot, *name, path) && strcmp(*name, holding->prefix))
			unlink(path);
	*holding = (struct holding){0};
	COPY_TEXT(holding->prefix, prefix);
}
