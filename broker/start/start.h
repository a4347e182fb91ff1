/* All that the daemon does as root. It reads root's files, but no client, worker or netlink. */
#ifndef BROKER_START_START_H
#define BROKER_START_START_H

#include <stdbool.h>

#include "broker/start/sockets.h"

/* Needs the event loop. On success the process is no longer root. A failure is logged. */
int start_as_root(const struct inheritance *inheritance, struct listening_sockets *sockets,
		  bool will_detach);

#endif
