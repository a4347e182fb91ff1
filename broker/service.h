/*
 * systemd's protocols for activation, notification and the descriptor store. libsystemd's versions
 * block when the manager is busy, which the broker must not.
 */
#ifndef BROKER_SERVICE_H
#define BROKER_SERVICE_H

#include <util/base.h>

enum {
	SERVICE_MAX_FDS = 64 /* in one notification */
};

/* What the manager passed, or -1. */
struct inheritance {
	int listener;
	int librdmacm_listener;
	int netlink;
	int inboxes;
	int *connections; /* the caller's to free */
	size_t connection_count;
};

/* Whether a socket is bound to `path`, or was accepted there. */
bool socket_has_path(int fd, const char *path);

/* As root, before anything opens a descriptor: takes the unit's sockets, which root made. */
void service_inherit_sockets(struct inheritance *inheritance);
/* Without root: takes what the last broker stored, and closes what no broker should have. */
void service_inherit_stored(struct inheritance *inheritance);
/* Connects to the manager, if there is one, and feeds its watchdog from now on. */
void service_connect(void);
bool service_is_managed(void);

/* Retried until the manager has room for it. A later one replaces it meanwhile. */
void service_announce(const char *state);
void service_store_inboxes(int fd);
/* -EAGAIN if the manager is busy. */
int service_store_connections(const int *fds, size_t count);

#endif
