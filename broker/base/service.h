/*
 * systemd's protocols for notification and the descriptor store. libsystemd's versions
 * block when the manager is busy, which the broker must not.
 */
#ifndef BROKER_BASE_SERVICE_H
#define BROKER_BASE_SERVICE_H

#include <util/base.h>

enum {
	SERVICE_MAX_FDS = 64 /* in one notification */
};

/* 0 if the variable is not set. */
uint64_t environment_number(const char *name);
/* Whether a socket is bound to `path`, or was accepted there. */
bool socket_has_path(int fd, const char *path);

/* Connects to the manager, if there is one, and feeds its watchdog from now on. */
void service_connect(void);
bool service_is_managed(void);

/* Retried until the manager has room for it. A later one replaces it meanwhile. */
void service_announce(const char *state);
void service_store_inboxes(int fd);
/* -EAGAIN if the manager is busy. */
int service_store_connections(const int *fds, size_t count);

#endif
