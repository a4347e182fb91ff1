/*
 * Opens the files that root's options name, and no others. At a reload the reader lists them
 * afresh, and its list is staged until the broker accepts the new options.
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

int file_find(const struct configuration *from, uint64_t index, struct listed_file *file)
{
	const uint64_t offset = offsetof(struct file_list, files) + index * sizeof(*file);

	if (pread(from->file_list, file, sizeof(*file), (off_t)offset) != sizeof(*file))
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

static int preload_errand(struct call *call)
{
	struct listed_file file;
	const int error = file_find(&in_force, call->request.number, &file);

	return error ? error : give_to_worker(call, file_open_regular(file.path));
}

int open_preload(struct call *call)
{
	const uint32_t index = call->request.number;

	if (!call->worker || (index != FILE_HOSTS && index != FILE_ROUTES))
		return -EPERM;
	return errand_start(call, preload_errand);
}

static int log_errand(struct call *call)
{
	const struct monitor_reply opened = {.kind = MONITOR_CHILD_OPENED, .id = call->request.id};
	const int flags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | NEVER_WAIT;
	struct listed_file file;
	int fd = file_find(call->request.number ? &staged : &in_force, FILE_LOG, &file);

	if (fd < 0 || (fd = or_errno(open(file.path, flags, LOG_MODE))) < 0)
		return fd;
	return message_send(BROKER_SOCKET, &opened, sizeof(opened), &fd, 1) < 0 ? -ENOBUFS : 0;
}

int open_log(struct call *call)
{
	if (call->request.number && !is_staged_complete)
		return -ENOENT;
	return errand_start(call, log_errand);
}

static int memory_file(const char *name)
{
	return or_errno(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
}

/* Only the latest reader counts, so one that hangs holds nothing up. */
int read_config(struct call *call)
{
	int error;

	close_fd(&staged.file_list);
	close_fd(&staged.worker_options);
	is_staged_complete = false;
	staged = (struct configuration){memory_file("ibacm-files"), memory_file("ibacm_opts.cfg")};
	error = give_to_broker(call, memory_file("ibacm-configuration"));
	error = MIN(error, MIN(staged.file_list, staged.worker_options));
	if (!error) {
		const int fds[] = {staged.file_list, staged.worker_options, call->reply_fds[0]};

		error = reader_start(call, fds);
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
int swap_config(struct call *call UNUSED)
{
	const struct configuration replaced = in_force;

	if (!is_staged_complete)
		return -ENOENT;
	in_force = staged;
	staged = replaced;
	return 0;
}
