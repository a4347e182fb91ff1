/* One connection from ibacmctl, and the command that it is waiting for. */
#ifndef BROKER_ADMIN_SESSION_H
#define BROKER_ADMIN_SESSION_H

#include "broker/resolve/request.h"
#include "ipc/channel.h"

struct session {
	struct channel channel;
	struct account *account; /* NULL for root */
	struct admin_command command;
	uint64_t started_us;
	uint64_t count; /* for IPC_ADMIN_DONE */

	/* What the command waits for. */
	struct timer deadline;
	void (*review)(struct session *session);
	struct request *request;
	union {
		struct {
			uint64_t tag;
			uint32_t providers; /* a bit for each that has yet to answer */
		} cache;
		struct {
			uint64_t file; /* a hash of the provider's path */
			uint64_t starts_before, failures_before;
		} control;
	};
};

typedef void session_fn(struct session *session);

/* Has `review` called after each reconciliation, and `expired` if that takes too long. */
void session_wait(struct session *session, session_fn *review, void (*expired)(struct timer *timer),
		  uint64_t deadline_ms);
/* As `expired`, fails the command. */
void session_time_out(struct timer *timer);
/* Ends the command. `text` is for a person, and is empty after a success. */
void session_finish(struct session *session, int error, const char *text);

/* The next session whose command waits with `review`, or with any if that is NULL. */
struct session *session_next_waiting(const struct session *previous, session_fn *review);

/* Those of users, which are charged as connections but are no clients. */
size_t session_count_users(void);

/* Takes over root's connection, and calls `run` for each command. */
void session_open_for_root(int fd, session_fn *run);
/* Takes over any user's, and returns NULL if it was refused. Nothing is ever read from it. */
struct session *session_open_for_user(int fd);

#endif
