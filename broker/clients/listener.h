/* Accepting connections. */
#ifndef BROKER_CLIENTS_LISTENER_H
#define BROKER_CLIENTS_LISTENER_H

enum {
	MAX_LISTENERS = 5 /* those of struct listening_sockets */
};

/* Takes over a listening socket, unless that is -1, and gives each connection to `adopt`. */
int listener_start(int fd, void (*adopt)(int fd));
/* At the end: gives `adopt` all the connections that still wait for it. */
void listeners_accept_rest(void (*adopt)(int fd));

#endif
