/*
 * Stands in for an attacker's code in the broker. It is preloaded into the real daemon and connects
 * to the test's socket before that is confined. On SIGUSR1 it takes over the broker's only thread,
 * and obeys the test until that hangs up: "monitor" passes out the broker's socket to the monitor,
 * and any other order is one of tests/providers/acts.c.
 */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/fabric/wire.h"
#include "tests/providers/acts.h"

enum {
	FD_LIMIT = 256
};

static int orders = -1;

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

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the broker is idle when the signal comes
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

	unsetenv("LD_PRELOAD");
	orders = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (connect(orders, (const struct sockaddr *)&test, sizeof(test)) ||
	    sigaction(SIGUSR1, &action, NULL))
		abort();
}
