#include "broker/clients/listener.h"

#include <sys/socket.h>

#include "broker/base/broker.h"
#include "broker/clients/stall_guard.h"

enum {
	ACCEPT_BATCH = 16,
	PAUSE_MS = 100
};

struct listener {
	struct watch watch;
	struct timer pause;
	void (*adopt)(int fd);
};

static struct listener listeners[MAX_LISTENERS];
static size_t count;

static void pause_over(struct timer *timer)
{
	loop_change(&loop, &CONTAINER_OF(timer, struct listener, pause)->watch, EPOLLIN);
}

static int connection_accept(const struct listener *listener)
{
	return accept4(listener->watch.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void listener_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct listener *listener = CONTAINER_OF(watch, struct listener, watch);

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		const int fd = connection_accept(listener);

		if (fd >= 0) {
			listener->adopt(fd);
			continue;
		}
		/* The whole system is short of something, and trying again at once would spin. */
		if (errno != EAGAIN && errno != ECONNABORTED) {
			log_warning("cannot accept a connection: %s", strerror(errno));
			loop_change(&loop, watch, 0);
			timer_start(&loop, &listener->pause, PAUSE_MS);
		}
		return;
	}
}

int listener_start(int fd, void (*adopt)(int fd))
{
	struct listener *listener = &listeners[count];
	const int off = 0;

	if (fd < 0)
		return 0;
	*listener =
		(struct listener){{fd, EPOLLIN, listener_ready}, {.expired = pause_over}, adopt};
	count++;
	set_nonblocking(fd);
	/* Even discarding a descriptor that a client has sent can block, so have them refused. */
	setsockopt(fd, SOL_SOCKET, SO_PASSRIGHTS, &off, sizeof(off));
	return loop_add(&loop, &listener->watch);
}

void listeners_accept_rest(void (*adopt)(int fd))
{
	ARRAY_FOREACH(listener, listeners, count)
		for (int fd; listener->adopt == adopt && (fd = connection_accept(listener)) >= 0;)
			adopt(fd);
}
