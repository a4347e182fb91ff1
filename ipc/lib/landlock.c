/*
 * The kernel's interface is spelled out here, since the running kernel may have Landlock where the
 * headers have none, or a later version than theirs.
 */
#include "ipc/lib/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <util/base.h>

#ifndef SYS_landlock_create_ruleset
#define SYS_landlock_create_ruleset 444
#define SYS_landlock_add_rule 445
#define SYS_landlock_restrict_self 446
#endif

enum {
	ASK_VERSION = 1,
	RULE_PATH_BENEATH = 1,
	FILE_RIGHTS = LANDLOCK_READ_FILE | LANDLOCK_WRITE_FILE
};

struct handled_rights {
	uint64_t files, network, scopes;
};

struct path_rule {
	uint64_t rights;
	int32_t fd;
} __attribute__((packed));

/* Each version of the interface adds rights at the top of a mask. */
static struct handled_rights rights_of_version(long version)
{
	/* 2 adds linking, 3 truncation, 5 device ioctls, and 9 connecting to named sockets. */
	static const unsigned file_rights[] = {0, 13, 14, 15, 15, 16, 16, 16, 16, 17};
	const size_t known = MIN((size_t)version, ARRAY_SIZE(file_rights) - 1);

	return (struct handled_rights){
		.files = (UINT64_C(1) << file_rights[known]) - 1,
		.network = version >= 4 ? 3 : 0, /* TCP bind and connect */
		.scopes = version >= 6 ? 3 : 0,	 /* abstract sockets and signals */
	};
}

int landlock_open(void)
{
	const long version = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
	struct handled_rights rights;
	int ruleset;

	/* Not built in, not enabled, or hidden by a container's own filter. */
	if (version < 1)
		return -EOPNOTSUPP;
	rights = rights_of_version(version);
	ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);
	return ruleset < 0 ? -errno : ruleset;
}

void landlock_allow_fd(int ruleset, int fd, uint64_t rights)
{
	struct path_rule rule = {rights, fd};
	struct stat status;

	if (fstat(fd, &status))
		return;
	if (S_ISREG(status.st_mode) || (S_ISCHR(status.st_mode) && (rights & LANDLOCK_WRITE_FILE)))
		rule.rights &= FILE_RIGHTS;
	else if (!S_ISDIR(status.st_mode) || !(rights & ~(uint64_t)FILE_RIGHTS))
		return;
	syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

void landlock_allow(int ruleset, const char *path, uint64_t rights)
{
	AUTO_CLOSE int fd = path ? openat(AT_FDCWD, path, O_PATH | O_CLOEXEC) : -1;

	if (fd >= 0)
		landlock_allow_fd(ruleset, fd, rights);
}

/* Whether a directory holds much more than a library and those that came with it. */
static bool is_broad(const char *directory)
{
	static const char *const shared[] = {"/etc/", "/home/", "/run/",
					     "/var/", "/dev/",	"/proc/"};
	const char *second = *directory ? strchr(directory + 1, '/') : NULL;

	if (!second)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (!strncmp(directory, shared[i], strlen(shared[i])))
			return !strchr(second + 1, '/');
	return false;
}

/* Cuts an absolute path at its last slash, or returns false if it is empty. */
static bool go_up(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		*slash = '\0';
	return slash;
}

void landlock_allow_beside(int ruleset, const char *library)
{
	AUTO_FREE char *directory = realpath(library, NULL);

	if (directory && go_up(directory) && !is_broad(directory))
		landlock_allow(ruleset, directory, LANDLOCK_READ_TREE);
}

/*
 * libibverbs loads its drivers only when it first sees an adapter, which may be much later. They
 * are under its own directory, and listed in etc/libibverbs.d under its prefix.
 */
static int allow_verbs_drivers(struct dl_phdr_info *library, size_t size UNUSED, void *context)
{
	const int ruleset = *(const int *)context;
	AUTO_FREE char *prefix = NULL;
	char list[PATH_MAX];

	if (!strstr(library->dlpi_name, "/libibverbs.so"))
		return 0;
	landlock_allow_beside(ruleset, library->dlpi_name);
	prefix = realpath(library->dlpi_name, NULL);
	while (prefix && go_up(prefix)) {
		snprintf(list, sizeof(list), "%s/etc/libibverbs.d", prefix);
		landlock_allow(ruleset, list, LANDLOCK_READ_TREE);
	}
	return 0;
}

void landlock_allow_system(int ruleset)
{
	static const char *const readable[] = {
		"/usr",
		"/lib",
		"/lib64",
		"/sys",
		"/etc/ld.so.cache",
		"/etc/localtime",
		"/etc/libibverbs.d",
		"/proc/cpuinfo",
	};

	for (size_t i = 0; i < ARRAY_SIZE(readable); i++)
		landlock_allow(ruleset, readable[i], LANDLOCK_READ_TREE);
	dl_iterate_phdr(allow_verbs_drivers, &ruleset);
}

int landlock_enter(int ruleset)
{
	return syscall(SYS_landlock_restrict_self, ruleset, 0) ? -errno : 0;
}
