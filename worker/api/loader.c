#include "worker/api/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "worker/base/worker.h"

_Static_assert(WORKER_FD_PROVIDER == 5, "the path names the descriptor");
#define PROVIDER_BY_DESCRIPTOR "/proc/self/fd/5"

static int replace_with_copy(int fd)
{
	AUTO_CLOSE int copy = memfd_create("provider", MFD_CLOEXEC);
	off_t offset = 0;
	ssize_t sent;

	if (copy < 0)
		return -errno;
	do
		sent = sendfile(copy, fd, &offset, 1 << 24);
	while (sent > 0);
	return sent < 0 || dup2(copy, fd) < 0 ? -errno : 0;
}

/* The real path comes first: it keeps $ORIGIN, the file's label and its name in a debugger. */
const char *provider_locate(const char *path)
{
	int error;

	if (strchr(path, '/') && !access(path, R_OK))
		return path;
	/* This gets past a private directory, but not past the file's own mode. */
	if (!access(PROVIDER_BY_DESCRIPTOR, R_OK))
		return PROVIDER_BY_DESCRIPTOR;
	error = errno == EACCES ? replace_with_copy(WORKER_FD_PROVIDER) : -errno;
	if (error)
		worker_fail(
			"cannot reach %s, even through /proc: %s; let the worker's user read it",
			path, strerror(-error));
	return PROVIDER_BY_DESCRIPTOR;
}

static void read_table(void *library, const char *path)
{
	int (*query)(struct acm_provider **, uint32_t *) = dlsym(library, "provider_query");
	struct acm_provider *table = NULL;
	uint32_t version = 0;

	if (!query)
		worker_fail("%s is not a provider: it has no provider_query()", path);
	if (query(&table, &version) || !table)
		worker_fail("provider_query() failed in %s", path);
	if (version != ACM_PROV_VERSION || table->size < sizeof(*table))
		worker_fail(
			"%s has interface version %u and a table of %zu bytes; expected %d and %zu",
			path, version, table->size, ACM_PROV_VERSION, sizeof(*table));
	if (!table->name || !table->name[0] || strlen(table->name) >= ACM_MAX_PROV_NAME)
		worker_fail("%s needs a name of 1 to %d bytes", path, ACM_MAX_PROV_NAME - 1);
	if (!table->resolve)
		worker_fail("%s has no resolve callback", path);
	worker.provider = *table;
}

static void read_extensions(void *library)
{
	const struct acm_provider_ext *(*query)(void) = dlsym(library, "provider_query_ext");
	const struct acm_provider_ext *table = query ? query() : NULL;

	worker.has_ext = query;
	if (table)
		memcpy(&worker.ext, table, MIN(table->size, sizeof(worker.ext)));
}

void provider_load(const char *location, const char *path)
{
	/* Binding everything now turns a missing symbol into a message, not a later crash. */
	void *library = dlopen(location, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		worker_fail("cannot load %s: %s", path, dlerror());
	close(WORKER_FD_PROVIDER);
	read_table(library, path);
	read_extensions(library);
}
