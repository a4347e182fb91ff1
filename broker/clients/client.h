/* Connections from librdmacm, ib_acme and the like. */
#ifndef BROKER_CLIENTS_CLIENT_H
#define BROKER_CLIENTS_CLIENT_H

#include <util/base.h>

/* Each takes over a connected socket: librdmacm's, any other, or one from systemd's store. */
void client_adopt_librdmacm(int fd);
void client_adopt(int fd);
void client_adopt_stored(int fd);

/* Gives the users whose connections have work a turn each. True if some is left. */
bool clients_serve(void);

uint64_t clients_refused(void);

#endif
