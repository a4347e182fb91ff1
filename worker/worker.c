/*
 * The two sockets to the broker. Both block: the broker never waits for a worker, so a slow broker
 * slows the provider down instead of making a queue grow.
 */
#include "worker/worker.h"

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

int broker_call(enum ipc_type type, const void *body, int fd)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct ipc_message result;
	int file, error;

	pthread_mutex_lock(&one_at_a_time);
	error = ipc_send(WORKER_FD_CALLS, type, body, fd);
	if (!error)
		error = ipc_receive(WORKER_FD_CALLS, CALL_RESULT, &result, &file);
	pthread_mutex_unlock(&one_at_a_time);
	if (error == -EPIPE)
		_exit(EXIT_SUCCESS);
	if (error)
		return error;
	if (result.header.type == IPC_RESULT_FILE)
		return file;
	return -(int)MIN(result.RESULT.value, (uint64_t)INT_MAX);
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
