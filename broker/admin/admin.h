/* Commands from ibacmctl. The broker sends records; the tool does all the formatting. */
#ifndef BROKER_ADMIN_ADMIN_H
#define BROKER_ADMIN_ADMIN_H

#include "broker/workers/provider.h"

/* Notes when the daemon started. */
void report_start(void);

/* Take over a connection to ADMIN_SOCKET_PATH, and one to STATUS_SOCKET_PATH. */
void admin_adopt(int fd);
void admin_adopt_observer(int fd);

/* Completes the commands whose wait is over. */
void admin_review(void);
void admin_cache_page(const struct provider *provider, const struct ipc_cache_page *page);
/* At the end of a turn: moves on the commands that wait for a new event. */
void admin_review_events(void);

#endif
