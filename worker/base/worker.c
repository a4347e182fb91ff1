/*
 * The two sockets to the broker. Both block: the broker never waits for a worker, so a slow broker
 * slows the provider down instead of making a queue grow.
 */
#include "worker/base/worker.h"

#include <errno.h>
#include <stdarg.h>

struct worker worker = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Always _exit(): a provider's destructors would race with its own threads. */
void broker_send(enum ipc_type type, const void *body)
{
	const int error = ipc_send(WORKER_FD_EVENTS, type, body, -1);

	if (error)
		_exit(error == -EPIPE || error == -ECONNRESET ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Returns the file that came for the call, or -ENOENT. */
static int exchange(enum ipc_type type, const void *body, int fd, struct ipc_result *result)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct ipc_message reply;
	int file, error;

	pthread_mutex_lock(&one_at_a_time);
	error = ipc_send(WORKER_FD_CALLS, type, body, fd);
	if (!error)
		error = ipc_receive(WORKER_FD_CALLS, CALL_RESULT, &reply, &file);
	file = ipc_receive_file(WORKER_FD_FILES);
	pthread_mutex_unlock(&one_at_a_time);
	if (error == -EPIPE)
		_exit(EXIT_SUCCESS);
	*result = error ? (struct ipc_result){.error = (uint32_t)-error} : reply.RESULT;
	return file;
}

static int error_of(const struct ipc_result *result)
{
	return -(int)MIN(result->error, (uint32_t)INT_MAX);
}

int broker_call(enum ipc_type type, const void *body, int fd)
{
	struct ipc_result result;
	int stray = exchange(type, body, fd, &result);

	close_fd(&stray);
	return error_of(&result);
}

int broker_open(enum ipc_type type, const void *body, struct ipc_result *details)
{
	struct ipc_result result;
	AUTO_CLOSE int file = exchange(type, body, -1, &result);

	if (details)
		*details = result;
	return result.error ? error_of(&result) : take_fd(&file);
}

void worker_fail(const char *format, ...)
{
	va_list arguments;

	IPC_BODY(FATAL, fatal);
	va_start(arguments, format);
	vsnprintf(fatal.text, sizeof(fatal.text), format, arguments);
	va_end(arguments);
	broker_send(IPC(FATAL, &fatal));
	_exit(EXIT_FAILURE);
}
