/* The daemon's names in /run: its lock, its listening sockets and the links that lead to them. */
#ifndef BROKER_CLIENTS_LISTENER_H
#define BROKER_CLIENTS_LISTENER_H

#include "broker/service.h"

/* Held until the process ends. */
int lock_file_take(void);

/* Serves clients on the sockets that systemd passed, or else on its own, and the administrator. */
int listeners_open(const struct inheritance *inheritance, void (*adopt_admin)(int fd),
		   void (*adopt_observer)(int fd));
/* Removes what would lead clients to a daemon that is not there. */
void listeners_close(void);

#endif
