#include "broker/base/service.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "broker/base/broker.h"

enum {
	RETRY_MS = 50,
	START_WAIT_S = 5
};

static int notify_socket = -1;
static uint64_t watchdog_ms;
static const char *unannounced;

uint64_t environment_number(const char *name)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : 0;
}

bool socket_has_path(int fd, const char *path)
{
	struct sockaddr_un address = {0};
	socklen_t size = sizeof(address) - 1;

	return !getsockname(fd, (struct sockaddr *)&address, &size) &&
	       address.sun_family == AF_UNIX && !strcmp(address.sun_path, path);
}

bool service_is_managed(void)
{
	return notify_socket >= 0;
}

static int notify(const char *text, const int *fds, size_t count, int flags)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(SERVICE_MAX_FDS * sizeof(int))];
	} control = {.header = {.cmsg_len = CMSG_LEN(count * sizeof(int)),
				.cmsg_level = SOL_SOCKET,
				.cmsg_type = SCM_RIGHTS}};
	struct iovec body = {(void *)text, strlen(text)};
	struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};

	if (!service_is_managed())
		return 0;
	if (count) {
		memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(notify_socket, &message, MSG_NOSIGNAL | flags) < 0 ? -errno : 0;
}

static void announce_due(struct timer *timer)
{
	if (notify(unannounced, NULL, 0, MSG_DONTWAIT) == -EAGAIN)
		timer_start(&loop, timer, RETRY_MS);
}

void service_announce(const char *state)
{
	static struct timer retry = {.expired = announce_due};

	unannounced = state;
	timer_stop(&loop, &retry);
	announce_due(&retry);
}

/* Nothing is being served yet, so this may wait. */
void service_store_inboxes(int fd)
{
	notify("FDSTOREREMOVE=1\nFDNAME=inboxes", NULL, 0, 0);
	notify("FDSTORE=1\nFDNAME=inboxes", &fd, 1, 0);
}

/* The name is short because all of them come back in one environment variable. */
int service_store_connections(const int *fds, size_t count)
{
	return notify("FDSTORE=1\nFDNAME=c", fds, count, MSG_DONTWAIT);
}

static void watchdog_due(struct timer *timer)
{
	const bool busy = notify("WATCHDOG=1", NULL, 0, MSG_DONTWAIT) == -EAGAIN;

	timer_start(&loop, timer, busy ? RETRY_MS : watchdog_ms / 3);
}

void service_connect(void)
{
	static struct timer watchdog = {.expired = watchdog_due};
	const struct timeval limit = {.tv_sec = START_WAIT_S};
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un manager = {.sun_family = AF_UNIX};
	socklen_t manager_size;

	if (!path || !*path || strlen(path) >= sizeof(manager.sun_path))
		return;
	COPY_TEXT(manager.sun_path, path);
	if (*path == '@')
		manager.sun_path[0] = '\0';
	manager_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
	notify_socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	setsockopt(notify_socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	/* Now, as Landlock may later keep the broker from any socket that it reaches by name. */
	if (connect(notify_socket, (const struct sockaddr *)&manager, manager_size)) {
		log_warning("cannot reach systemd at %s: %s", path, strerror(errno));
		close_fd(&notify_socket);
		return;
	}
	watchdog_ms = environment_number("WATCHDOG_USEC") / 1000;
	if (watchdog_ms)
		watchdog_due(&watchdog);
}
