#include "worker/preload/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "ipc/options/preload.h"
#include "worker/base/objects.h"

enum {
	PROGRESS_INTERVAL_MS = 200
};

static char *options_text_in_force = "\n";
static size_t options_size = 1;

FILE *files_open_options(void)
{
	return fmemopen(options_text_in_force, options_size, "r");
}

int files_read_options(void)
{
	struct diagnostics already_made = {0};
	const off_t size = lseek(WORKER_FD_OPTIONS, 0, SEEK_END);
	FILE *file;
	int error;

	if (size < 0)
		return -errno;
	if (size) {
		options_size = (size_t)size;
		options_text_in_force = malloc(options_size);
		if (!options_text_in_force)
			return -ENOMEM;
		if (pread(WORKER_FD_OPTIONS, options_text_in_force, options_size, 0) != size)
			return -EIO;
	}
	file = files_open_options();
	if (!file)
		return -errno;
	error = options_read(&worker.options, file, "options", &already_made);
	fclose(file);
	return error;
}

/* Our fopen() knows this path, and any other way of opening it works where /proc is mounted. */
const char *acm_get_opts_file(void)
{
	_Static_assert(WORKER_FD_OPTIONS == 6, "the path names the descriptor");
	return "/proc/self/fd/6";
}

const char *acm_option_text(const char *name)
{
	return options_text(&worker.options, name);
}

int64_t acm_option_number(const char *name)
{
	return options_number(&worker.options, name);
}

const char *data_file_path(enum data_file which)
{
	return which == DATA_FILE_HOSTS ? options_hosts_file(&worker.options)
					: options_route_file(&worker.options);
}

/* The monitor helps with a file that only root may read, or that was replaced since we started. */
static int data_file_open_kind(enum data_file which)
{
	const char *path = data_file_path(which);
	const struct ipc_number call = {which};
	struct stat status;
	int fd;

	if (!path)
		return -ENOENT;
	fd = openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
		return fd;
	close_fd(&fd);
	return broker_open(IPC(OPEN_DATA_FILE, &call), NULL);
}

int data_file_open(const char *path)
{
	for (enum data_file which = DATA_FILE_HOSTS; which <= DATA_FILE_ROUTES; which++) {
		const char *known = data_file_path(which);

		if (known && !strcmp(known, path))
			return data_file_open_kind(which);
	}
	return -ESRCH;
}

static void log_diagnostic(void *context UNUSED, const char *text)
{
	acm_write(0, "%s", text);
}

struct stream {
	int fd;
	uint64_t progress_ms; /* when the broker last heard of it */
};

static ssize_t stream_read(void *cookie, char *buffer, size_t size)
{
	struct stream *stream = cookie;
	const ssize_t count = read(stream->fd, buffer, size);
	const uint64_t now = now_ms();

	if (count > 0 && now - stream->progress_ms >= PROGRESS_INTERVAL_MS) {
		stream->progress_ms = now;
		broker_send(IPC(PROGRESS, &(struct ipc_empty){0}));
	}
	return count;
}

static int stream_seek(void *cookie, off64_t *offset, int whence)
{
	*offset = lseek(((struct stream *)cookie)->fd, *offset, whence);
	return *offset < 0 ? -1 : 0;
}

static int stream_close(void *cookie)
{
	close(((struct stream *)cookie)->fd);
	free(cookie);
	return 0;
}

FILE *data_file_stream(int fd)
{
	static const cookie_io_functions_t calls = {
		.read = stream_read, .seek = stream_seek, .close = stream_close};
	struct stream *stream = malloc(sizeof(*stream));
	FILE *file = stream ? fopencookie(stream, "r", calls) : NULL;

	if (file) {
		*stream = (struct stream){.fd = fd};
		return file;
	}
	close(fd);
	free(stream);
	return NULL;
}

static int data_file_start(enum data_file which, FILE **file)
{
	const int fd = data_file_open_kind(which);

	*file = fd < 0 ? NULL : data_file_stream(fd);
	if (*file)
		return 0;
	return fd < 0 ? fd : -ENOMEM;
}

static int data_file_finish(enum data_file which, FILE *file, int error)
{
	const char *path = data_file_path(which);

	if (file && error == -ENOENT)
		acm_write(0, "%s has no section for this port; dump it again from the SM", path);
	else if (path && error)
		acm_write(0, "cannot read %s: %s; going on without it", path, strerror(-error));
	if (file)
		fclose(file);
	return error;
}

int acm_read_hosts(host_fn *each, void *context)
{
	struct diagnostics diagnostics = {.say = log_diagnostic};
	FILE *file;
	int error = data_file_start(DATA_FILE_HOSTS, &file);

	if (!error)
		error = hosts_file_read(file, worker.options.addr_data_file, each, context,
					&diagnostics);
	return data_file_finish(DATA_FILE_HOSTS, file, error);
}

int acm_read_routes(__be64 port_guid, uint16_t lid, route_fn *each, void *context)
{
	struct diagnostics diagnostics = {.say = log_diagnostic};
	FILE *file;
	int error;

	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		if (port->has_outdated_routes && port->gid.global.interface_id == port_guid)
			return -ESTALE;
	error = data_file_start(DATA_FILE_ROUTES, &file);
	if (!error)
		error = route_file_read(file, worker.options.route_data_file, port_guid, lid, each,
					context, &diagnostics);
	return data_file_finish(DATA_FILE_ROUTES, file, error);
}
