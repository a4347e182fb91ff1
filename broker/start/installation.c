#include "broker/start/installation.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

#include "broker/base/broker.h"
#include "build-config.h"

static char program_directory[PATH_MAX], provider_directory[PATH_MAX];

/* A build has all its programs in one directory. An installed tree may have been moved whole. */
static void find_directories(void)
{
	AUTO_FREE char *self = *program_directory ? NULL : realpath("/proc/self/exe", NULL);
	const char *home = self ? dirname(self) : "/usr/sbin";
	char path[PATH_MAX];
	bool is_build;

	if (*program_directory)
		return;
	snprintf(path, sizeof(path), "%s/ibacm-worker", home);
	is_build = !access(path, F_OK);
	snprintf(program_directory, sizeof(program_directory), "%s%s", home,
		 is_build ? "" : "/" IBACM_PROGRAMS_FROM_SBIN);
	snprintf(path, sizeof(path), "%s/%s", home, is_build ? "prov" : IBACM_PROVIDERS_FROM_SBIN);
	if (!realpath(path, provider_directory))
		COPY_TEXT(provider_directory, IBACM_PROVIDER_DIR);
}

const char *bundled_provider_directory(void)
{
	find_directories();
	return provider_directory;
}

int installation_open_program(const char *name)
{
	char path[PATH_MAX + NAME_MAX];
	int fd;

	find_directories();
	snprintf(path, sizeof(path), "%s/%s", program_directory, name);
	fd = open(path, O_PATH | O_CLOEXEC);
	if (fd < 0)
		log_error("cannot find %s; the installation is incomplete", path);
	return fd < 0 ? -ENOENT : fd;
}
