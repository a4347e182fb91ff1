#include "worker/sa_backlog.h"

#include <errno.h>

/* Exists for as long as it has tickets. */
struct sa_user {
	struct table_link link;
	TAILQ_ENTRY(sa_user) turn;
	TAILQ_HEAD(, sa_ticket) tickets;
	size_t count;
	uint32_t id;
};

static uint64_t user_hash(const struct table_link *link)
{
	const struct sa_user *user = CONTAINER_OF(link, struct sa_user, link);

	return hash_bytes(&user->id, sizeof(user->id));
}

static struct sa_user *user_find(struct sa_backlog *backlog, uint32_t id)
{
	TABLE_FOREACH_MATCH(link, &backlog->users, hash_bytes(&id, sizeof(id))) {
		struct sa_user *user = CONTAINER_OF(link, struct sa_user, link);

		if (user->id == id)
			return user;
	}
	return NULL;
}

void sa_backlog_init(struct sa_backlog *backlog)
{
	*backlog = (struct sa_backlog){0};
	TAILQ_INIT(&backlog->turns);
}

int sa_backlog_add(struct sa_backlog *backlog, struct sa_ticket *ticket, uint32_t id)
{
	struct sa_user *user = user_find(backlog, id);
	const size_t held = user ? user->count : 0;

	if (held >= SA_BACKLOG_PER_USER || backlog->count >= SA_BACKLOG_MAX ||
	    (id && held >= SA_BACKLOG_FEW && backlog->count >= SA_BACKLOG_CROWDED))
		return -ENOBUFS;
	if (!user) {
		user = calloc(1, sizeof(*user));
		if (!user)
			return -ENOMEM;
		user->id = id;
		TAILQ_INIT(&user->tickets);
		TAILQ_INSERT_TAIL(&backlog->turns, user, turn);
		table_add(&backlog->users, &user->link, user_hash);
	}
	TAILQ_INSERT_TAIL(&user->tickets, ticket, link);
	ticket->user = user;
	user->count++;
	backlog->count++;
	return 0;
}

void sa_backlog_remove(struct sa_backlog *backlog, struct sa_ticket *ticket)
{
	struct sa_user *user = ticket->user;

	TAILQ_REMOVE(&user->tickets, ticket, link);
	ticket->user = NULL;
	backlog->count--;
	if (--user->count)
		return;
	TAILQ_REMOVE(&backlog->turns, user, turn);
	table_remove(&backlog->users, &user->link, user_hash);
	free(user);
	if (!backlog->count)
		table_clear(&backlog->users, NULL);
}

struct sa_ticket *sa_backlog_take(struct sa_backlog *backlog)
{
	struct sa_user *user = TAILQ_FIRST(&backlog->turns);
	struct sa_ticket *ticket;

	if (!user)
		return NULL;
	TAILQ_REMOVE(&backlog->turns, user, turn);
	TAILQ_INSERT_TAIL(&backlog->turns, user, turn);
	ticket = TAILQ_FIRST(&user->tickets);
	sa_backlog_remove(backlog, ticket);
	return ticket;
}
