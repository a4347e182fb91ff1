/*
 * The bytes that clients have sent and that have not been answered. They live in a shared file
 * that the service manager keeps, and are received straight into it, so that the successor of a
 * broker that was killed still finds every request.
 */
#ifndef BROKER_CLIENTS_INBOX_H
#define BROKER_CLIENTS_INBOX_H

#include <infiniband/acm.h>
#include <util/base.h>

/* An upgraded broker reads its predecessor's, so another layout needs another INBOX_MAGIC. */
struct inbox {
	uint64_t socket_inode; /* set once the service manager has the connection */
	uint32_t used;
	uint32_t to_skip; /* what is still to come of an oversize message */
	union {
		struct acm_msg message;
		uint8_t bytes[sizeof(struct acm_msg)];
	};
};

enum {
	INBOX_MAX_REPLAYS = 1 /* after which the request may be what ends the broker */
};

/* Returns the file. */
int inboxes_open(void);
/* Reads and closes a predecessor's file, unless that is -1. It holds clients' bytes. */
void inboxes_inherit(int inherited);
/* NULL if the descriptor's number is beyond the file. */
struct inbox *inbox_of(int fd);
/* Ties a socket's inbox to it, and fills it with whatever a predecessor left unanswered. */
void inbox_keep(int fd);
void inboxes_forget_inherited(void);

/* How many brokers in a row have ended with the socket's first request unanswered. */
unsigned inbox_replays(int fd);
void inbox_forget_replays(int fd);

void inbox_consume(struct inbox *inbox, size_t length);
void inbox_clear(struct inbox *inbox);

#endif
