/* A reload, whether by `ibacmctl reload` or by SIGHUP. */
#ifndef BROKER_ADMIN_RELOAD_H
#define BROKER_ADMIN_RELOAD_H

#include "ipc/admin_messages.h"

/* Starts one, or has another follow the one that is being applied. It reports to the log. */
void config_reload(void);
/* After a reconciliation: moves on a reload that waits for the providers. */
void reload_review(void);
/* The last one that has ended. */
void reload_describe(struct admin_reload *record);

#endif
