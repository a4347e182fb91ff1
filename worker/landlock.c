/*
 * Lets the worker read libraries, sysfs and its configuration, and do nothing else to any file. The
 * kernel's interface is spelled out here, since the running kernel may be newer than the headers.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "ipc/paths.h"
#include "worker/files.h"
#include "worker/sandbox.h"
#include "worker/worker.h"

struct handled_rights {
	uint64_t files, network, scopes;
};

/* Each version of the interface adds rights at the top of a mask. All are withheld. */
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

/* What cannot be allowed stays forbidden, which the part that needs it will report. */
static void allow_fd(int ruleset, int fd, bool may_be_directory)
{
	struct landlock_path_beneath_attr rule = {LANDLOCK_ACCESS_FS_READ_FILE, fd};
	struct stat status;

	if (fstat(fd, &status))
		return;
	if (S_ISDIR(status.st_mode) && may_be_directory)
		rule.allowed_access |= LANDLOCK_ACCESS_FS_READ_DIR;
	else if (!S_ISREG(status.st_mode))
		return;
	syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_path(int ruleset, const char *path, bool may_be_directory)
{
	AUTO_CLOSE int fd = path ? openat(AT_FDCWD, path, O_PATH | O_CLOEXEC) : -1;

	if (fd >= 0)
		allow_fd(ruleset, fd, may_be_directory);
}

/* Whether a directory holds much more than a provider and the libraries that came with it. */
static bool is_broad(const char *directory)
{
	static const char *const shared[] = {"/etc/", "/home/", "/run/",
					     "/var/", "/dev/",	"/proc/"};
	const char *second = strchr(directory + 1, '/');

	if (!second)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(shared); i++)
		if (!strncmp(directory, shared[i], strlen(shared[i])))
			return !strchr(second + 1, '/');
	return false;
}

static void allow_provider(int ruleset, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);
	const char *directory = real ? dirname(real) : "/";

	allow_fd(ruleset, WORKER_FD_PROVIDER, false);
	allow_path(ruleset, path, false);
	if (!is_broad(directory))
		allow_path(ruleset, directory, true);
}

int landlock_apply(const char *provider_path)
{
	static const char *const readable[] = {
		"/usr",
		"/lib",
		"/lib64",
		"/sys",
		"/etc/ld.so.cache",
		"/etc/localtime",
		"/etc/libibverbs.d",
		IBACM_CONFIG_DIR,
		"/proc/cpuinfo",
	};
	const long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	struct handled_rights rights;
	AUTO_CLOSE int ruleset = -1;

	/* Not built in, not enabled, or hidden by a container's own filter. */
	if (version < 1)
		return -EOPNOTSUPP;
	rights = rights_of_version(version);
	ruleset = (int)syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);
	if (ruleset < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(readable); i++)
		allow_path(ruleset, readable[i], true);
	allow_path(ruleset, data_file_path(DATA_FILE_HOSTS), false);
	allow_path(ruleset, data_file_path(DATA_FILE_ROUTES), false);
	allow_provider(ruleset, provider_path);
	return syscall(SYS_landlock_restrict_self, ruleset, 0) ? -errno : 0;
}
