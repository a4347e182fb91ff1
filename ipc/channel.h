/* A message socket on an event loop, with a bounded queue for what the peer has not taken yet. */
#ifndef IPC_CHANNEL_H
#define IPC_CHANNEL_H

#include "ipc/lib/loop.h"
#include "ipc/message.h"

enum {
	CHANNEL_QUEUE_BYTES = 16 << 20
};

struct channel {
	/* Set by the owner before opening. `route` may change at any time. */
	enum ipc_route route;
	/* Owns `fd`. It may close the channel, but not free it. If NULL, nothing is ever read. */
	void (*received)(struct channel *channel, struct ipc_message *message, int fd);
	bool is_pulled; /* read with channel_take(), and not through `received` */
	/* The peer left (-EPIPE), broke the protocol or let the queue fill (-ENOBUFS). */
	void (*broken)(struct channel *channel, int error);
	/* If set, it is used in place of close(). */
	void (*close_socket)(int fd);

	struct loop *loop; /* NULL while closed */
	struct watch watch;
	TAILQ_HEAD(, queued_message) queue;
	size_t queued_bytes;
	unsigned allowance; /* how many more messages channel_take() gives in this turn */
	int error;
};

/* Takes over a non-blocking socket, even on failure. */
int channel_open(struct channel *channel, struct loop *loop, int socket);
void channel_close(struct channel *channel);

/*
 * Never waits, and never calls back: a failure closes the channel and is reported through `broken`
 * on a later turn of the loop. Does nothing on a closed channel.
 */
void channel_send(struct channel *channel, enum ipc_type type, const void *body);

/* Gives the next message of a pulled channel, if there is one for this turn. May call `broken`. */
bool channel_take(struct channel *channel, struct ipc_message *message);
/* What has arrived is still read, and then the channel breaks as if the peer had left. */
void channel_end_input(struct channel *channel);

static inline bool channel_is_open(const struct channel *channel)
{
	return channel->loop;
}

#endif
