#include "broker/pinned_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "broker/broker.h"

enum {
	MAX_PINS = 64,
	NEW_FILE_MODE = 0640
};

static struct pin {
	char *directory; /* with its final slash */
	int fd;
} pins[MAX_PINS];
static size_t pin_count;

static size_t directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash - path) + 1 : 0;
}

static const struct pin *find_pin(const char *path)
{
	const size_t length = directory_length(path);

	for (size_t i = 0; i < pin_count; i++)
		if (strlen(pins[i].directory) == length && !memcmp(pins[i].directory, path, length))
			return &pins[i];
	return NULL;
}

void path_pin(const char *path)
{
	struct pin pin;

	if (pin_count == MAX_PINS || find_pin(path))
		return;
	pin.directory = must(strndup(path, directory_length(path)));
	pin.fd = open(pin.directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (pin.fd < 0)
		free(pin.directory);
	else
		pins[pin_count++] = pin;
}

int path_open(const char *path, int flags)
{
	const struct pin *pin = find_pin(path);
	int fd;

	flags |= O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	fd = open(path, flags, NEW_FILE_MODE);
	if (fd < 0 && errno == EACCES && pin)
		fd = openat(pin->fd, path + directory_length(path), flags, NEW_FILE_MODE);
	return fd < 0 ? -errno : fd;
}

int path_open_regular(const char *path)
{
	AUTO_CLOSE int fd = path_open(path, O_RDONLY);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
	return take_fd(&fd);
}
