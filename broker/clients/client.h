/* Connections from librdmacm, ib_acme and the like. */
#ifndef BROKER_CLIENTS_CLIENT_H
#define BROKER_CLIENTS_CLIENT_H

#include <util/base.h>

/* Takes over a connected socket. `is_stored` if it came from the service manager's store. */
void client_adopt(int fd, bool is_stored);

uint64_t clients_refused(void);

#endif
