#include "broker/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <time.h>

#include <util/escape.h>

#include "ipc/lib/loop.h"
#include "ipc/options/options.h"

enum {
	FILE_MODE = 0640,
	LINE_SIZE = 1024,
	BURST = 200,
	QUIET_PER_SECOND = 10,
	VERBOSE_PER_SECOND = 1000
};

unsigned log_level;
static int output = STDERR_FILENO;
static bool to_journal, started;

void log_adopt(int fd)
{
	if (output > STDERR_FILENO)
		close(output);
	output = fd;
	to_journal = false;
}

int log_open(const char *destination)
{
	const int flags =
		O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	int fd = strcmp(destination, "stdout") != 0 ? STDERR_FILENO : STDOUT_FILENO;

	if (log_is_file(destination) && (fd = open(destination, flags, FILE_MODE)) < 0)
		return -errno;
	log_adopt(fd);
	to_journal = !strcmp(destination, "journal");
	return 0;
}

const char *log_open_failure(int error)
{
	return error == -ELOOP ? "it is a symbolic link, so give log_file its target"
			       : strerror(-error);
}

void log_started(void)
{
	started = true;
}

int log_fd(void)
{
	return output;
}

/* An inherited pipe cannot be made non-blocking without changing it for its other users. */
static bool write_line(int priority, const char *text)
{
	struct pollfd room = {.fd = output, .events = POLLOUT};
	char line[LINE_SIZE + 64], stamp[32];
	const time_t now = time(NULL);
	struct tm calendar;
	int length;

	if (to_journal)
		snprintf(stamp, sizeof(stamp), "<%d>", priority);
	else
		strftime(stamp, sizeof(stamp), "%FT%T%z ", localtime_r(&now, &calendar));
	length = snprintf(line, sizeof(line), "%s%s\n", stamp, text);
	return poll(&room, 1, 0) > 0 && write(output, line, (size_t)length) == length;
}

void log_from(struct log_source *source, int priority, const char *format, ...)
{
	static struct log_source own[2];
	const unsigned needed = priority > LOG_NOTICE ? (unsigned)(priority - LOG_NOTICE) : 0;
	const struct rate rate = {log_level ? VERBOSE_PER_SECOND : QUIET_PER_SECOND, 1000, BURST};
	char raw[LINE_SIZE], text[LINE_SIZE];
	va_list arguments;

	if (needed > log_level)
		return;
	/* Clients can cause verbose messages, which must not crowd out the warnings. */
	if (!source)
		source = &own[needed > 0];
	if (!rate_limit_allows(&source->limit, rate, now_ms())) {
		source->dropped++;
		return;
	}
	if (source->dropped) {
		snprintf(text, sizeof(text), "(%u messages left out)", source->dropped);
		if (write_line(LOG_NOTICE, text))
			source->dropped = 0;
	}
	va_start(arguments, format);
	vsnprintf(raw, sizeof(raw), format, arguments);
	va_end(arguments);
	source->dropped += !write_line(priority, escape_text(text, sizeof(text), raw));
	if (!started && priority == LOG_ERR && output != STDERR_FILENO)
		fprintf(stderr, "ibacm: %s\n", text);
}
