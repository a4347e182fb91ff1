/*
 * Opens the files that root's options name, and no others. The monitor parses nothing: at a reload
 * the reader lists them afresh, and its list is staged until the broker accepts the new options.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "broker/monitor/monitor.h"

enum {
	LOG_MODE = 0640,
	NEVER_WAIT = O_CLOEXEC | O_NONBLOCK | O_NOCTTY, /* for a FIFO or a terminal */
};

struct configuration in_force;
static struct configuration staged = {-1, -1};
static bool is_staged_complete;
static pid_t reader;

int file_find(uint64_t index, struct listed_file *file)
{
	const uint64_t offset = offsetof(struct file_list, files) + index * sizeof(*file);

	if (pread(in_force.file_list, file, sizeof(*file), (off_t)offset) != sizeof(*file))
		return -EPERM;
	return *file->path == '/' && memchr(file->path, 0, sizeof(file->path)) ? 0 : -EPERM;
}

int file_open_regular(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | NEVER_WAIT);
	struct stat file;

	if (fd < 0 || fstat(fd, &file))
		return -errno;
	if (!S_ISREG(file.st_mode))
		return S_ISDIR(file.st_mode) ? -EISDIR : -EINVAL;
	return take_fd(&fd);
}

int open_file(const struct monitor_number *index, struct call *call)
{
	const int append = O_WRONLY | O_APPEND | O_CREAT | NEVER_WAIT;
	struct listed_file file;

	if (index->value >= FILE_PROVIDERS || file_find(index->value, &file))
		return -EPERM;
	if (index->value == FILE_LOG)
		return reply_with(call, or_errno(open(file.path, append, LOG_MODE)));
	return reply_with(call, file_open_regular(file.path));
}

static int memory_file(const char *name)
{
	return or_errno(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

/* A reader that is still at work, or hangs, gives way to the new one. */
int read_config(const struct monitor_number *unused UNUSED, struct call *call)
{
	int error;

	child_kill(reader);
	close_fd(&staged.file_list);
	close_fd(&staged.worker_options);
	is_staged_complete = false;
	staged = (struct configuration){memory_file("ibacm-files"), memory_file("ibacm_opts.cfg")};
	error = reply_with(call, memory_file("ibacm-configuration"));
	error = MIN(error, MIN(staged.file_list, staged.worker_options));
	if (!error) {
		const int fds[] = {staged.file_list, staged.worker_options, call->reply_fds[0]};

		error = reader_start(fds, call);
	}
	reader = call->reply.pid;
	return error;
}

void configuration_child_ended(pid_t pid, int status)
{
	if (pid == reader) {
		is_staged_complete = !status;
		reader = 0;
	}
}

/* A second swap goes back to the configuration before. */
int swap_config(const struct monitor_number *unused UNUSED, struct call *call UNUSED)
{
	const struct configuration replaced = in_force;

	if (!is_staged_complete)
		return -ENOENT;
	in_force = staged;
	staged = replaced;
	return 0;
}
