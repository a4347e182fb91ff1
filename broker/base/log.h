/* The log. It never waits, and escapes everything that it is given. */
#ifndef BROKER_BASE_LOG_H
#define BROKER_BASE_LOG_H

#include <syslog.h>

#include <util/rate_limit.h>

/* One to each source of messages, so that a noisy source silences only itself. */
struct log_source {
	struct rate_limit limit;
	unsigned dropped;
};

extern unsigned log_level;

/* A path, "stdout", "stderr" or "journal". On failure the log stays where it was. */
int log_open(const char *destination);
/* Takes over a file that the monitor has opened. */
void log_adopt(int fd);
const char *log_open_failure(int error);
/* Until this call, errors also go to stderr, where whoever started the daemon is looking. */
void log_started(void);
int log_fd(void);

/* A NULL source is the broker itself. LOG_INFO needs log_level 1, and LOG_DEBUG 2. */
PRINTF_LIKE(3) void log_from(struct log_source *source, int priority, const char *format, ...);

#define log_error(...) log_from(NULL, LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_from(NULL, LOG_WARNING, __VA_ARGS__)
#define log_notice(...) log_from(NULL, LOG_NOTICE, __VA_ARGS__)
#define log_info(...) log_from(NULL, LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_from(NULL, LOG_DEBUG, __VA_ARGS__)

#endif
