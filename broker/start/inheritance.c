#include "broker/start/inheritance.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "broker/base/broker.h"
#include "broker/base/service.h"
#include "ipc/paths.h"

enum {
	FIRST_PASSED_FD = 3
};

static int socket_option(int fd, int option)
{
	int value = -1;
	socklen_t size = sizeof(value);

	getsockopt(fd, SOL_SOCKET, option, &value, &size);
	return value;
}

static int passed_fds_end(void)
{
	if (environment_number("LISTEN_PID") != (uint64_t)getpid())
		return FIRST_PASSED_FD;
	return FIRST_PASSED_FD + (int)MIN(environment_number("LISTEN_FDS"), INT_MAX / 2);
}

/* systemd passes the unit's sockets before what was stored, so the first of each kind counts. */
static void take_if_first(int *place, int fd)
{
	if (*place < 0)
		*place = fd;
}

/* Names will not tell, as a broker can store a descriptor under any. */
static void take_if_of_the_unit(struct inheritance *inheritance, int fd)
{
	const int domain = socket_option(fd, SO_DOMAIN);
	struct stat socket;

	if (domain < 0 || fstat(fd, &socket) || socket.st_uid)
		return;
	if (domain == AF_NETLINK && socket_option(fd, SO_PROTOCOL) == NETLINK_RDMA)
		take_if_first(&inheritance->netlink, fd);
	else if (socket_option(fd, SO_ACCEPTCONN) == 1 && socket_option(fd, SO_TYPE) == SOCK_STREAM)
		take_if_first(socket_has_path(fd, LIBRDMACM_SOCKET_PATH)
				      ? &inheritance->librdmacm_listener
				      : &inheritance->listener,
			      fd);
}

void inherit_sockets(struct inheritance *inheritance)
{
	const int claimed_end = passed_fds_end();

	inheritance->end = FIRST_PASSED_FD;
	while (inheritance->end < claimed_end && !fcntl(inheritance->end, F_SETFD, FD_CLOEXEC))
		inheritance->end++;
	for (int fd = FIRST_PASSED_FD; fd < inheritance->end; fd++)
		take_if_of_the_unit(inheritance, fd);
}

void inherit_stored(struct inheritance *inheritance)
{
	inheritance->connections = must(calloc((size_t)inheritance->end, sizeof(int)));
	for (int fd = FIRST_PASSED_FD; fd < inheritance->end; fd++) {
		const bool is_memory_file = fcntl(fd, F_GET_SEALS) >= 0;

		if (fd == inheritance->listener || fd == inheritance->librdmacm_listener ||
		    fd == inheritance->netlink)
			continue;
		if (is_memory_file) {
			close_fd(&inheritance->inboxes);
			inheritance->inboxes = fd;
		} else if (socket_option(fd, SO_TYPE) == SOCK_STREAM &&
			   !socket_option(fd, SO_ACCEPTCONN)) {
			inheritance->connections[inheritance->connection_count++] = fd;
		} else {
			close(fd);
		}
	}
}
