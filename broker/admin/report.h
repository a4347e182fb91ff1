/* The daemon's state, as records for ibacmctl. */
#ifndef BROKER_ADMIN_REPORT_H
#define BROKER_ADMIN_REPORT_H

#include "ipc/channel.h"

void report_status(struct channel *channel, bool with_addresses);
void report_note(void *channel, const char *text);

#endif
