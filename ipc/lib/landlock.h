/* Landlock for the broker and the workers: every right is withheld unless a rule allows it. */
#ifndef IPC_LIB_LANDLOCK_H
#define IPC_LIB_LANDLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* The kernel's bits. All are in its first version of the interface. */
enum landlock_right {
	LANDLOCK_WRITE_FILE = 1 << 1,
	LANDLOCK_READ_FILE = 1 << 2,
	LANDLOCK_READ_DIRECTORY = 1 << 3,
	LANDLOCK_REMOVE_FILE = 1 << 5,
	LANDLOCK_READ_TREE = LANDLOCK_READ_FILE | LANDLOCK_READ_DIRECTORY,
};

/* Returns a ruleset for the caller to close, or -EOPNOTSUPP where the kernel has no Landlock. */
int landlock_open(void);

/*
 * A rule is for a regular file, for a device that is to be written, or for all beneath a directory
 * if `rights` has one that only directories have. What cannot be allowed stays forbidden, which the
 * part that needs it reports.
 */
void landlock_allow_fd(int ruleset, int fd, uint64_t rights);
void landlock_allow(int ruleset, const char *path, uint64_t rights);
/* Allows reading a library's directory, unless that is as broad as /opt or /home/NAME. */
void landlock_allow_beside(int ruleset, const char *library);
/* Allows what libc and libibverbs read: libraries, drivers and sysfs. */
void landlock_allow_system(int ruleset);

/* Binds the calling thread and its later children. Needs no_new_privs. */
int landlock_enter(int ruleset);

#endif
