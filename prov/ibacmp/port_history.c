#include "port_history.h"

enum {
	MAX_HISTORIES = 64
};

static struct port_history histories[MAX_HISTORIES];
static size_t kept;

static struct port_history *history_find(const union ibv_gid *gid)
{
	ARRAY_FOREACH(history, histories, MIN(kept, MAX_HISTORIES))
		if (gid_equal(&history->gid, gid))
			return history;
	return NULL;
}

void port_history_recall(struct port_history *history, const union ibv_gid *gid)
{
	const struct port_history *known = history_find(gid);

	*history = known ? *known : (struct port_history){.gid = *gid};
}

void port_history_keep(const struct port_history *history)
{
	struct port_history *known = history_find(&history->gid);

	*(known ? known : &histories[kept++ % MAX_HISTORIES]) = *history;
}

void port_history_forget_all(void)
{
	kept = 0;
}
