/* What the options may give one provider beyond the sandbox. docs/providers.md has the risks. */
#ifndef IPC_GRANTS_H
#define IPC_GRANTS_H

#include <util/base.h>

#define SHM_DIRECTORY "/dev/shm/"

enum {
	SHM_NAME_SIZE = 64,
	SHM_MAX_OBJECTS = 32 /* that one worker has made and not removed */
};

struct provider_grants {
	uint64_t shm_size;		/* the most bytes in each object */
	char shm_prefix[SHM_NAME_SIZE]; /* empty without grant_shared_memory */
	uint8_t umad;
};

/* Such a name cannot lead out of SHM_DIRECTORY, and is one word in the options file. */
static inline bool shm_name_is_valid(const char *name)
{
	const size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

	return length && length < SHM_NAME_SIZE && !name[length] && *name != '.';
}

static inline bool shm_name_is_under(const char *name, const char *prefix)
{
	return *prefix && shm_name_is_valid(name) && !strncmp(name, prefix, strlen(prefix));
}

#endif
