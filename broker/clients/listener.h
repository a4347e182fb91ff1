/* The daemon's listening sockets, and their names in /run, which the monitor removes at the end. */
#ifndef BROKER_CLIENTS_LISTENER_H
#define BROKER_CLIENTS_LISTENER_H

#include "broker/service.h"

/* Serves clients on the sockets that systemd passed, or else on its own, and the administrator. */
int listeners_open(const struct inheritance *inheritance, void (*adopt_admin)(int fd),
		   void (*adopt_observer)(int fd));

#endif
