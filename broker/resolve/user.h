/* Whoever is asking, and what each has asked. */
#ifndef BROKER_RESOLVE_USER_H
#define BROKER_RESOLVE_USER_H

#include <util/table.h>

/* An owner is a uid, or one of these. A TCP client's IPv4 address is in the low half. */
#define OWNER_TCP (UINT64_C(1) << 32)
#define OWNER_KERNEL (UINT64_C(2) << 32)

enum {
	USERS_REMEMBERED = 1024 /* beside those that hold something */
};

struct user {
	struct table_link by_owner;
	TAILQ_ENTRY(user) link;
	uint64_t owner;
	uint32_t id; /* the name that workers know it by */
	size_t holds;
	uint64_t requests, failures, connections_refused;
};

/* These two have an allowance of look-ups that no other user can touch. */
extern struct user kernel_user, administrator_user;

static inline bool user_is_system(const struct user *user)
{
	return user == &kernel_user || user == &administrator_user;
}

/* NULL if memory is short. */
struct user *user_hold(uint64_t owner);
void user_hold_again(struct user *user);
void user_release(struct user *user);

/* The kernel, and then the clients' users. NULL comes before the first and after the last. */
const struct user *user_next(const struct user *previous);

/* As "user 1000", "TCP client 10.0.0.1" or "the kernel". The text lasts until the next call. */
const char *user_name(const struct user *user);

#endif
