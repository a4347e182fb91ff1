/* The listening sockets, and their names in /run, which the monitor removes at the end. */
#ifndef BROKER_START_SOCKETS_H
#define BROKER_START_SOCKETS_H

#include "broker/start/inheritance.h"

/* Each is -1 if there is none. */
struct listening_sockets {
	int administrators, observers, tools;
	int librdmacm;
	int librdmacm_from_unit; /* a unit that lists the name has programs waiting there */
};

/* Makes those that systemd has not passed, and logs a failure. */
int sockets_open(struct listening_sockets *sockets, const struct inheritance *inheritance);

#endif
