#include <criterion/criterion.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "broker/clients/stall_guard.h"
#include "ipc/message.h"

/* Far beyond the test's own limit, so that an unguarded call fails it. */
enum {
	LINGER_S = 3600
};

static int ends[2];

/* Leaves the only reference to a socket that is slow to close on its way to ends[1]. */
static void attach_slow_descriptor(void)
{
	static const char filler[1 << 16];
	const struct linger linger = {1, LINGER_S};
	const struct ipc_empty body = {0};
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	const int listener = socket(AF_INET, SOCK_STREAM, 0),
		  slow = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	cr_assert(!bind(listener, (struct sockaddr *)&address, size) && !listen(listener, 1) &&
		  !getsockname(listener, (struct sockaddr *)&address, &size) &&
		  !connect(slow, (struct sockaddr *)&address, size) &&
		  !setsockopt(slow, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	while (send(slow, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		continue;
	cr_assert_eq(ipc_send(ends[0], IPC(PING, &body), slow), 0);
	close(slow);
}

static void start(void)
{
	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	cr_assert_eq(stall_guard_start(), 0);
}

TestSuite(stall_guard, .init = start, .timeout = 60);

Test(stall_guard, reading_returns_with_the_bytes)
{
	char bytes[64];

	for (int i = 0; i < 3; i++) {
		attach_slow_descriptor();
		cr_assert_eq(guarded_receive(ends[1], bytes, sizeof(bytes)), 16);
	}
}

Test(stall_guard, closing_returns_with_the_socket_closed)
{
	attach_slow_descriptor();
	guarded_close(ends[1], false);
	cr_assert_eq(send(ends[0], "", 1, MSG_NOSIGNAL), -1);
}

Test(stall_guard, the_timer_stops_when_clients_are_quiet)
{
	int ticks = 0;
	char byte;

	cr_assert_lt(guarded_receive(ends[1], &byte, 1), 0);
	while (usleep(300000))
		cr_assert_leq(++ticks, 2);
}
