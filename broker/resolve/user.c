#include "broker/resolve/user.h"

#include <arpa/inet.h>
#include <stdio.h>

enum {
	SYSTEM_ID = 1, /* 0 is the worker itself */
	ID_LIMIT = 1 << 30
};

struct user kernel_user = {.owner = OWNER_KERNEL, .id = SYSTEM_ID, .holds = 1};
struct user administrator_user = {.id = SYSTEM_ID, .holds = 1};

TAILQ_HEAD(user_list, user);

static struct table users;
static struct user_list active = TAILQ_HEAD_INITIALIZER(active);
static struct user_list idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t idle_count;

static uint64_t user_hash(const struct table_link *link)
{
	return hash_bytes(&((const struct user *)link)->owner, sizeof(uint64_t));
}

struct user *user_hold(uint64_t owner)
{
	static uint32_t last_id = SYSTEM_ID;
	struct user *user;

	TABLE_FOREACH_MATCH(link, &users, hash_bytes(&owner, sizeof(owner))) {
		user = (struct user *)link;
		if (user->owner == owner) {
			user_hold_again(user);
			return user;
		}
	}
	user = malloc(sizeof(*user));
	if (!user)
		return NULL;
	last_id = MAX((last_id + 1) % ID_LIMIT, SYSTEM_ID + 1);
	*user = (struct user){.owner = owner, .id = last_id, .holds = 1};
	table_add(&users, &user->by_owner, user_hash);
	TAILQ_INSERT_TAIL(&active, user, link);
	return user;
}

void user_hold_again(struct user *user)
{
	if (user->holds++)
		return;
	TAILQ_REMOVE(&idle, user, link);
	idle_count--;
	TAILQ_INSERT_TAIL(&active, user, link);
}

void user_release(struct user *user)
{
	if (--user->holds)
		return;
	TAILQ_REMOVE(&active, user, link);
	TAILQ_INSERT_TAIL(&idle, user, link);
	if (++idle_count <= USERS_REMEMBERED)
		return;
	user = TAILQ_FIRST(&idle);
	TAILQ_REMOVE(&idle, user, link);
	idle_count--;
	table_remove(&users, &user->by_owner, user_hash);
	free(user);
}

const struct user *user_next(const struct user *previous)
{
	const struct user *next;

	if (!previous)
		return &kernel_user;
	next = previous == &kernel_user ? TAILQ_FIRST(&active) : TAILQ_NEXT(previous, link);
	return !next && previous->holds ? TAILQ_FIRST(&idle) : next;
}

const char *user_name(const struct user *user)
{
	static char text[32];
	const struct in_addr address = {(uint32_t)user->owner};
	char dotted[INET_ADDRSTRLEN];

	if (user->owner == OWNER_KERNEL)
		return "the kernel";
	if (user->owner & OWNER_TCP)
		snprintf(text, sizeof(text), "TCP client %s",
			 inet_ntop(AF_INET, &address, dotted, sizeof(dotted)));
	else
		snprintf(text, sizeof(text), "user %u", (uint32_t)user->owner);
	return text;
}
