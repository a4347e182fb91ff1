#include "broker/clients/listener.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "broker/broker.h"
#include "broker/clients/client.h"
#include "broker/clients/stall_guard.h"
#include "broker/config.h"
#include "ipc/admin_messages.h"
#include "ipc/paths.h"

enum {
	BACKLOG = 65535,
	ACCEPT_BATCH = 16,
	PAUSE_MS = 100
};

struct listener {
	struct watch watch;
	struct timer pause;
	void (*adopt)(int fd);
};

static int fail(const char *action, const char *object)
{
	const int error = errno;

	log_error("cannot %s %s: %s", action, object, strerror(error));
	return -error;
}

static void pause_over(struct timer *timer)
{
	loop_change(&loop, &CONTAINER_OF(timer, struct listener, pause)->watch, EPOLLIN);
}

static void listener_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct listener *listener = CONTAINER_OF(watch, struct listener, watch);

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		const int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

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

/* Passes on the error if `fd` is negative. */
static int listener_start(struct listener *listener, int fd, void (*adopt)(int fd))
{
	const int off = 0;

	*listener =
		(struct listener){{fd, EPOLLIN, listener_ready}, {.expired = pause_over}, adopt};
	if (fd < 0)
		return fd;
	fcntl(fd, F_SETFL, O_NONBLOCK);
	/* Even discarding a descriptor that a client has sent can block, so have them refused. */
	setsockopt(fd, SOL_SOCKET, SO_PASSRIGHTS, &off, sizeof(off));
	return loop_add(&loop, &listener->watch);
}

static int listen_unix(const char *path, int type, mode_t mode)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	const mode_t saved = umask(~mode & ACCESSPERMS);
	bool failed;

	COPY_TEXT(address.sun_path, path);
	unlink(path);
	failed =
		bind(fd, (const struct sockaddr *)&address, sizeof(address)) || listen(fd, BACKLOG);
	umask(saved);
	return failed ? fail("listen on", path) : take_fd(&fd);
}

static int listen_tcp(void)
{
	const bool is_open = config.options.server_mode == SERVER_OPEN;
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_port = htons((uint16_t)config.options.server_port),
				      .sin_addr.s_addr =
					      htonl(is_open ? INADDR_ANY : INADDR_LOOPBACK)};
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), port_file = -1;
	socklen_t size = sizeof(address);
	const int on = 1;

	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(fd, (const struct sockaddr *)&address, size) || listen(fd, BACKLOG) ||
	    getsockname(fd, (struct sockaddr *)&address, &size))
		return fail("listen on TCP port", options_text(&config.options, "server_port"));
	port_file = open(TCP_PORT_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (port_file < 0 || dprintf(port_file, "%d\n", ntohs(address.sin_port)) < 0)
		return fail("write", TCP_PORT_PATH);
	if (is_open)
		log_warning("server_mode open has no authentication: any host that can reach TCP "
			    "port %d may use this daemon",
			    ntohs(address.sin_port));
	return take_fd(&fd);
}

static int listen_for_tools(int inherited)
{
	const struct options *options = &config.options;
	int fd;

	if (inherited >= 0)
		return inherited;
	if (arguments.systemd || options->server_mode == SERVER_UNIX)
		return listen_unix(UNIX_SOCKET_PATH, SOCK_STREAM, 0666);
	unlink(UNIX_SOCKET_PATH);
	fd = listen_tcp();
	if (fd >= 0 && !options->acme_plus_kernel_only && options->librdmacm_socket != SWITCH_NO &&
	    symlink(TCP_PORT_PATH, TCP_PORT_LINK))
		log_warning("librdmacm will not find the daemon: cannot create %s: %s",
			    TCP_PORT_LINK, strerror(errno));
	return fd;
}

/*
 * Only the options decide whether librdmacm finds a socket, so its name is always made here. A unit
 * that lists it too has programs waiting there, which are taken over.
 */
static int listen_for_librdmacm(int inherited)
{
	static struct listener own, from_unit;
	int error = 0;

	if (inherited >= 0)
		error = listener_start(&from_unit, inherited, client_adopt_librdmacm);
	if (!error && config_offers_librdmacm_socket() &&
	    (arguments.systemd || config.options.server_mode == SERVER_UNIX))
		error = listener_start(&own, listen_unix(LIBRDMACM_SOCKET_PATH, SOCK_STREAM, 0666),
				       client_adopt_librdmacm);
	return error;
}

int listeners_open(const struct inheritance *inheritance, void (*adopt_admin)(int fd),
		   void (*adopt_observer)(int fd))
{
	static struct listener administrators, observers, tools;
	int error;

	unlink(TCP_PORT_LINK);
	unlink(TCP_PORT_PATH);
	unlink(LIBRDMACM_SOCKET_PATH);
	error = listener_start(&administrators,
			       listen_unix(ADMIN_SOCKET_PATH, SOCK_SEQPACKET, 0600), adopt_admin);
	if (!error)
		error = listener_start(&observers,
				       listen_unix(STATUS_SOCKET_PATH, SOCK_SEQPACKET, 0666),
				       adopt_observer);
	if (!error)
		error = listener_start(&tools, listen_for_tools(inheritance->listener),
				       client_adopt);
	return error ? error : listen_for_librdmacm(inheritance->librdmacm_listener);
}
