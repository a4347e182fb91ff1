/* The bridge's sockets and its one loop. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <time.h>

#include "bridge.h"

enum {
	TICK_MS = 5,
	REFRESH_MS = 100
};

static struct pollfd watched[FD_LIMIT];
static fd_handler *handlers[FD_LIMIT];
static fd_handler *servers[FD_LIMIT]; /* by listening fd */
static nfds_t watched_count;

void fd_watch(int fd, fd_handler *handler)
{
	nfds_t slot = 0;

	while (slot < watched_count && watched[slot].fd >= 0)
		slot++;
	if (slot == FD_LIMIT)
		errx(1, "too many connections");
	watched[slot] = (struct pollfd){fd, POLLIN, 0};
	handlers[slot] = handler;
	watched_count = MAX(watched_count, slot + 1);
}

void fd_drop(int fd)
{
	ARRAY_FOREACH(slot, watched, watched_count)
		if (slot->fd == fd)
			*slot = (struct pollfd){.fd = -1};
	close(fd);
}

void socket_enlarge(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){4 << 20}, sizeof(int));
}

struct sockaddr_un socket_address(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	COPY_TEXT(address.sun_path, path);
	return address;
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void connection_admit(int listener)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);

	if (fd < 0)
		return;
	socket_enlarge(fd);
	fd_watch(fd, servers[listener]);
}

static void listen_on(const char *path, fd_handler *server)
{
	const struct sockaddr_un address = socket_address(path);
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	unlink(path);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(fd, SOMAXCONN))
		err(1, "%s", path);
	servers[fd] = server;
	fd_watch(fd, connection_admit);
}

int main(int argc, char **argv)
{
	const char *host = getenv("SIM_HOST");

	for (int i = 1; i < argc - 1; i++)
		control_tell(argv[i], argv[argc - 1]);
	if (argc > 2)
		return 0;
	if (argc != 2 || !host || chdir(argv[1]))
		errx(2, "usage: SIM_HOST=name bridge DIRECTORY, or: bridge DIRECTORY... ORDER");
	port_open(host);
	datagrams_open(host);
	listen_on(UMAD_SOCKET, mads_serve);
	listen_on(UVERBS_SOCKET, datagrams_serve);
	listen_on(CONTROL_SOCKET, control_serve);

	puts("ready");
	fflush(stdout);

	/* The rig asks for a refresh after all that it does, so an idle bridge sleeps. */
	for (int64_t next_refresh = 0;;) {
		if (port_is_changing() && now_ms() >= next_refresh) {
			port_refresh();
			next_refresh = now_ms() + REFRESH_MS;
		}

		const int idle_ms = port_is_changing() ? REFRESH_MS : -1;

		if (poll(watched, watched_count, mads_expire() ? TICK_MS : idle_ms) <= 0)
			continue;
		for (nfds_t i = 0; i < watched_count; i++)
			if (watched[i].revents)
				handlers[i](watched[i].fd);
	}
}
