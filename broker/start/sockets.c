#include "broker/start/sockets.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "ipc/admin_messages.h"
#include "ipc/paths.h"

enum {
	BACKLOG = 65535
};

static int fail(const char *action, const char *object)
{
	const int error = errno;

	log_error("cannot %s %s: %s", action, object, strerror(error));
	return -error;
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

int sockets_open(struct listening_sockets *sockets, const struct inheritance *inheritance)
{
	unlink(TCP_PORT_LINK);
	unlink(TCP_PORT_PATH);
	/* Only the options decide whether librdmacm finds a socket, so its name is always ours. */
	unlink(LIBRDMACM_SOCKET_PATH);
	*sockets = (struct listening_sockets){
		.administrators = listen_unix(ADMIN_SOCKET_PATH, SOCK_SEQPACKET, 0600),
		.librdmacm = -1,
		.librdmacm_from_unit = inheritance->librdmacm_listener};
	if (sockets->administrators < 0)
		return sockets->administrators;
	sockets->observers = listen_unix(STATUS_SOCKET_PATH, SOCK_SEQPACKET, 0666);
	if (sockets->observers < 0)
		return sockets->observers;
	sockets->tools = listen_for_tools(inheritance->listener);
	if (sockets->tools < 0 || !config_offers_librdmacm_socket() ||
	    (!arguments.systemd && config.options.server_mode != SERVER_UNIX))
		return MIN(sockets->tools, 0);
	sockets->librdmacm = listen_unix(LIBRDMACM_SOCKET_PATH, SOCK_STREAM, 0666);
	return MIN(sockets->librdmacm, 0);
}
