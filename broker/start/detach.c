#include "broker/start/detach.h"

#include <fcntl.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"

/* Opened early, as the confined broker could not. */
static int null = -1;
static int to_parent = -1;

void detach_begin(void)
{
	int ends[2];
	char byte;
	pid_t child;

	null = open("/dev/null", O_RDWR | O_CLOEXEC);
	child = null < 0 || pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (child < 0) {
		log_error("cannot detach: %s", strerror(errno));
		exit(EXIT_FAILURE);
	}
	close(ends[child ? 1 : 0]);
	if (child)
		_exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
	setsid();
	to_parent = ends[1];
}

void detach_finish(void)
{
	const bool logs_to_stream = !log_is_file(config_log_destination(&config.options));

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (!logs_to_stream || fd != log_fd())
			dup2(null, fd);
	if (write(to_parent, "", 1) != 1)
		log_info("the process that started the daemon has gone");
	close_fd(&to_parent);
	close_fd(&null);
}
