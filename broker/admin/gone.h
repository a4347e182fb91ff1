/* Ports and endpoints that the host no longer has, whose metrics must go to 0 and not vanish. */
#ifndef BROKER_ADMIN_GONE_H
#define BROKER_ADMIN_GONE_H

#include "ipc/channel.h"

/* Remembers the ports that are there now. */
void gone_note_ports(void);
/* Remembers the open endpoints too, and sends a record for all that was there and is not. */
void gone_report(struct channel *channel);

#endif
