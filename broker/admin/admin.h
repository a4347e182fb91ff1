/* Commands from ibacmctl. The broker sends records; the tool does all the formatting. */
#ifndef BROKER_ADMIN_ADMIN_H
#define BROKER_ADMIN_ADMIN_H

#include "broker/workers/provider.h"

/* admin.c */

/* Takes over a connection, and closes it unless it is root's. */
void admin_adopt(int fd);
/* Completes the commands that were waiting for a provider to change. */
void admin_review(void);
void admin_cache_page(const struct provider *provider, const struct ipc_cache_page *page);

/* admin_report.c */

/* Notes when the daemon started. */
void report_start(void);
void report_status(struct channel *channel);
void report_endpoints(struct channel *channel);
void report_note(void *channel, const char *text);

#endif
