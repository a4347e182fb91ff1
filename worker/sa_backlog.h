/* Requests that wait for room in the window. Users take turns, and each has a limit. */
#ifndef WORKER_SA_BACKLOG_H
#define WORKER_SA_BACKLOG_H

#include <util/table.h>

#include "ipc/worker_messages.h"

enum {
	SA_BACKLOG_PER_USER = IPC_MAX_REQUESTS + 1024,
	/* Past this many in all, only the daemon and users with a few waiting may add more. */
	SA_BACKLOG_CROWDED = 2 * SA_BACKLOG_PER_USER,
	SA_BACKLOG_FEW = 16,
	SA_BACKLOG_MAX = 3 * SA_BACKLOG_PER_USER
};

struct sa_ticket {
	TAILQ_ENTRY(sa_ticket) link;
	struct sa_user *user; /* NULL unless it is waiting */
};

struct sa_backlog {
	struct table users;
	TAILQ_HEAD(, sa_user) turns;
	size_t count;
};

void sa_backlog_init(struct sa_backlog *backlog);
/* Fails with -ENOBUFS at a limit. */
int sa_backlog_add(struct sa_backlog *backlog, struct sa_ticket *ticket, uint32_t user);
void sa_backlog_remove(struct sa_backlog *backlog, struct sa_ticket *ticket);
/* Removes the ticket whose turn it is. NULL if none waits. */
struct sa_ticket *sa_backlog_take(struct sa_backlog *backlog);

#endif
