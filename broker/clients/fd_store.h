/* Keeps client connections in the service manager's store, so that they outlast the broker. */
#ifndef BROKER_CLIENTS_FD_STORE_H
#define BROKER_CLIENTS_FD_STORE_H

#include "broker/resolve/quota.h"

/* Zeroed, it is no place at all. */
struct store_place {
	TAILQ_ENTRY(store_place) link;
	struct account *account;
	int fd;
	bool is_waiting;
};

/* Does nothing without a manager, or past the user's share. `is_stored` if it came from there. */
void store_enter(struct store_place *place, int fd, const struct user *user, bool is_stored);
void store_leave(struct store_place *place);

/* Gives the manager the connections that it does not have yet. False if some are left. */
bool store_flush(void);

#endif
