/* The descriptors that systemd passes: the sockets of the unit, and what the last broker stored. */
#ifndef BROKER_START_INHERITANCE_H
#define BROKER_START_INHERITANCE_H

#include <stddef.h>

/* What the manager passed, or -1. */
struct inheritance {
	int listener;
	int librdmacm_listener;
	int netlink;
	int inboxes;
	int *connections; /* the caller's to free */
	size_t connection_count;
	int end; /* the first descriptor that was not passed */
};

/* As root, before anything opens a descriptor: takes the unit's sockets, which root made. */
void inherit_sockets(struct inheritance *inheritance);
/* Without root: takes what the last broker stored, and closes what no broker should have. */
void inherit_stored(struct inheritance *inheritance);

#endif
