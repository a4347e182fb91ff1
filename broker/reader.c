#include "broker/reader.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "broker/broker.h"
#include "broker/config.h"
#include "broker/confinement.h"
#include "broker/installation.h"
#include "broker/monitor/messages.h"
#include "ipc/paths.h"

/* The daemon leaves its working directory, and an upgrade may replace its program. */
#define START_DIRECTORY_VARIABLE "IBACM_START_DIRECTORY"
#define PROVIDER_DIRECTORY_VARIABLE "IBACM_PROVIDER_DIRECTORY"

int reader_prepare(void)
{
	AUTO_FREE char *directory = getcwd(NULL, 0);

	if (setenv(START_DIRECTORY_VARIABLE, directory ? directory : "/", true) ||
	    setenv(PROVIDER_DIRECTORY_VARIABLE, bundled_provider_directory(), true))
		return -errno;
	return 0;
}

static off_t file_offset(size_t index)
{
	return (off_t)(offsetof(struct file_list, files) + index * sizeof(struct listed_file));
}

static bool write_at(int fd, const void *bytes, size_t size, off_t offset)
{
	return pwrite(fd, bytes, size, offset) == (ssize_t)size;
}

/* A NULL path, or one that is too long, leaves the entry empty. */
static bool list_file(int file_list, size_t index, const char *path, const struct options *options)
{
	AUTO_FREE char *directory = path && *path != '/' ? getcwd(NULL, 0) : NULL;
	struct listed_file file = {0};
	struct provider_grants grants;

	if (path && snprintf(file.path, sizeof(file.path), "%s%s%s", directory ? directory : "",
			     directory ? "/" : "", path) >= (int)sizeof(file.path))
		file.path[0] = '\0';
	grants = grantees_find(&options->grantees, file.path);
	COPY_TEXT(file.shm_prefix, grants.shm_prefix);
	return write_at(file_list, &file, sizeof(file), file_offset(index));
}

static bool seal(int fd)
{
	return !fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
}

int reader_write_for_monitor(const struct config_snapshot *snapshot, int file_list,
			     int worker_options)
{
	const struct options *options = &snapshot->options;
	const struct file_list settings = {.umad_debug_level = (int32_t)options->umad_debug_level};
	const char *log = config_log_destination(options);
	bool done = write_at(file_list, &settings, sizeof(settings), 0) &&
		    list_file(file_list, FILE_LOG, log_is_file(log) ? log : NULL, options) &&
		    list_file(file_list, FILE_HOSTS, options_hosts_file(options), options) &&
		    list_file(file_list, FILE_ROUTES, options_route_file(options), options);

	for (size_t i = 0; done && i < snapshot->providers.count; i++)
		done = list_file(file_list, FILE_PROVIDERS + i, snapshot->providers.files[i].path,
				 options);
	done = done &&
	       write_at(worker_options, options->clean_text, strlen(options->clean_text), 0) &&
	       seal(file_list) && seal(worker_options);
	return done ? 0 : -errno;
}

bool reader_has_private_files(int file_list)
{
	struct listed_file file;

	for (size_t i = 0; pread(file_list, &file, sizeof(file), file_offset(i)) > 0; i++)
		if (path_is_private(file.path))
			return true;
	return path_is_private(arguments.options_path ? arguments.options_path
						      : OPTIONS_FILE_PATH) ||
	       path_is_private(arguments.address_path ? arguments.address_path : ADDRESS_FILE_PATH);
}

void reader_main(void)
{
	const struct config_sources sources = {
		.options_path = arguments.options_path,
		.address_path = arguments.address_path,
		.provider_directory = getenv(PROVIDER_DIRECTORY_VARIABLE),
		.purpose = CONFIG_FOR_RELOAD,
	};
	const char *directory = getenv(START_DIRECTORY_VARIABLE);
	struct config_snapshot snapshot;
	int error;

	prctl(PR_SET_NAME, READER_NAME, 0, 0, 0);
	/* Only a relative path needs the directory, and the complaint about that one will tell. */
	if (!directory || (chdir(directory) && chdir("/")))
		_exit(EINVAL);
	error = config_snapshot_take(&snapshot, &sources);
	if (!error)
		error = reader_write_for_monitor(&snapshot, READER_FD_FILE_LIST,
						 READER_FD_WORKER_OPTIONS);
	_exit(-(error ? error : config_snapshot_write(&snapshot, READER_FD_SNAPSHOT)));
}
