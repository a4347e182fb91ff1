/*
 * Stands in for an attacker's code in one of the daemon's processes. It is preloaded into the real
 * programs, and the environment says what it does:
 *
 * INTRUDE=PROGRAM   That program connects to the test's socket before it is confined. On SIGUSR1 it
 *                   obeys the test until that hangs up: "monitor" passes out the broker's socket to
 *                   the monitor, and any other order is one of tests/providers/acts.c.
 * UNFILTER=PROGRAM  That program loads no seccomp filter, so that its Landlock is tried alone.
 *
 * In any program, reading the line `#try ORDER` from a file carries the order out, as a fault in a
 * parser might. The parser then sees a line of which it complains, with the errno in it.
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/fabric/wire.h"
#include "tests/providers/acts.h"

#define TRY "#try "

enum {
	FD_LIMIT = 256
};

static int orders = -1;

static bool is_named_by(const char *variable)
{
	const char *name = getenv(variable);

	return name && !strcmp(name, program_invocation_short_name);
}

int seccomp_load(void *filter);
int seccomp_load(void *filter)
{
	int (*real)(void *) = dlsym(RTLD_NEXT, "seccomp_load");

	return is_named_by("UNFILTER") ? 0 : real(filter);
}

/* Named by label, since the header may define getline() as a call of the second. */
ssize_t read_line(char **line, size_t *size, FILE *file) __asm__("getline");
ssize_t read_until(char **line, size_t *size, int end, FILE *file) __asm__("__getdelim");

ssize_t read_until(char **line, size_t *size, int end, FILE *file)
{
	const ssize_t length = getdelim(line, size, end, file);

	if (length < 0 || strncmp(*line, TRY, strlen(TRY)) != 0)
		return length;
	(*line)[strcspn(*line, "\n")] = '\0';
	return snprintf(*line, *size, "\"outcome %d\n", act_try(*line + strlen(TRY)));
}

ssize_t read_line(char **line, size_t *size, FILE *file)
{
	return read_until(line, size, '\n', file);
}

/* The first pair of sockets that the daemon made while it was root. */
static int monitor_socket(void)
{
	for (int fd = 0; fd < FD_LIMIT; fd++) {
		struct sockaddr_un name;
		socklen_t name_size = sizeof(name);
		struct ucred maker;
		socklen_t size = sizeof(maker);

		if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &size) &&
		    maker.pid == getpid() && !maker.uid &&
		    !getsockname(fd, (struct sockaddr *)&name, &name_size) &&
		    name_size == sizeof(name.sun_family))
			return fd;
	}
	return -1;
}

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the process is idle when the signal comes
static void take_over(UNUSED int signal)
{
	char order[256];
	ssize_t size;

	while ((size = recv(orders, order, sizeof(order) - 1, 0)) > 0) {
		int outcome = 0, fd = -1;

		order[size] = '\0';
		if (!strcmp(order, "monitor"))
			fd = monitor_socket();
		else
			outcome = act_try(order);
		wire_send(orders, &outcome, sizeof(outcome), fd, 0);
	}
}
// NOLINTEND(bugprone-signal-handler,cert-sig30-c)

static __attribute__((constructor)) void intrude(void)
{
	const struct sigaction action = {.sa_handler = take_over, .sa_flags = SA_RESTART};
	const struct sockaddr_un test = {AF_UNIX, "/run/intruder.sock"};

	if (!is_named_by("INTRUDE"))
		return;
	orders = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (connect(orders, (const struct sockaddr *)&test, sizeof(test)) ||
	    sigaction(SIGUSR1, &action, NULL))
		abort();
}
