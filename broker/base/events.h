/* The recent history that `ibacmctl events` lists. */
#ifndef BROKER_BASE_EVENTS_H
#define BROKER_BASE_EVENTS_H

#include <util/base.h>

#include "ipc/admin_messages.h"

enum {
	/* Of each kind, so that a flood of one cannot push out the others. */
	EVENTS_KEPT = 256
};

#define EVENT_NO_USER UINT64_MAX

struct event {
	uint64_t serial;  /* counts up from 1, over all kinds */
	uint64_t time_ms; /* since 1970 */
	uint64_t user;	  /* the `owner` of broker/resolve/user.h, or EVENT_NO_USER */
	enum event_kind kind;
	char text[EVENT_TEXT_SIZE]; /* not escaped */
};

PRINTF_LIKE(3) void event_add(enum event_kind kind, uint64_t user, const char *format, ...);

/* The oldest event that is newer than `serial`, or NULL. It lasts until the next is added. */
const struct event *event_after(uint64_t serial);

uint64_t events_last_serial(void);

#endif
