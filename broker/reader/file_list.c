#include "broker/monitor/file_list.h"

#include <errno.h>
#include <fcntl.h>

#include "broker/reader/reader.h"

static bool write_at(int fd, const void *bytes, size_t size, size_t offset)
{
	return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* A NULL path, or one that is too long, leaves the entry empty. */
static bool list_file(int file_list, size_t index, const char *path, const struct options *options)
{
	AUTO_FREE char *directory = path && *path != '/' ? getcwd(NULL, 0) : NULL;
	struct listed_file file = {0};

	if (path && snprintf(file.path, sizeof(file.path), "%s%s%s", directory ? directory : "",
			     directory ? "/" : "", path) >= (int)sizeof(file.path))
		file.path[0] = '\0';
	file.grants = grantees_find(&options->grantees, file.path);
	file.may_have_qkey = !provider_file_is_denied_qkey(file.path, options);
	return write_at(file_list, &file, sizeof(file),
			offsetof(struct file_list, files) + index * sizeof(file));
}

static bool seal(int fd)
{
	return !fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL);
}

int file_list_write(const struct config_snapshot *snapshot, const char *default_log, int file_list,
		    int worker_options)
{
	const struct options *options = &snapshot->options;
	const struct file_list settings = {.umad_debug_level = (int32_t)options->umad_debug_level};
	const char *log = *options->log_file ? options->log_file : default_log;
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
