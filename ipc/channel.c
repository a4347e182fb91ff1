#include "ipc/channel.h"

#include <errno.h>
#include <sys/socket.h>

/* Per turn, so that one busy peer cannot hold the loop. */
enum {
	RECEIVE_BATCH = 32
};

struct queued_message {
	TAILQ_ENTRY(queued_message) link;
	enum ipc_type type;
	char body[];
};

/* A hang-up is reported even with none. */
static uint32_t idle_events(const struct channel *channel)
{
	return channel->received || channel->is_pulled ? EPOLLIN : 0;
}

static void close_socket(struct channel *channel)
{
	if (channel->close_socket)
		channel->close_socket(take_fd(&channel->watch.fd));
	close_fd(&channel->watch.fd);
}

static void dequeue(struct channel *channel, struct queued_message *message)
{
	TAILQ_REMOVE(&channel->queue, message, link);
	channel->queued_bytes -= sizeof(*message) + ipc_body_size(message->type);
	free(message);
}

static int enqueue(struct channel *channel, enum ipc_type type, const void *body)
{
	const size_t size = sizeof(struct queued_message) + ipc_body_size(type);
	struct queued_message *message;

	if (channel->queued_bytes + size > CHANNEL_QUEUE_BYTES)
		return -ENOBUFS;
	message = malloc(size);
	if (!message)
		return -ENOMEM;
	message->type = type;
	memcpy(message->body, body, ipc_body_size(type));
	TAILQ_INSERT_TAIL(&channel->queue, message, link);
	channel->queued_bytes += size;
	loop_change(channel->loop, &channel->watch, idle_events(channel) | EPOLLOUT);
	return 0;
}

/* The shutdown wakes the loop, which reads the peer's last words and then reports the error. */
static void fail_later(struct channel *channel, int error)
{
	channel->error = error == -ECONNRESET ? -EPIPE : error;
	shutdown(channel->watch.fd, SHUT_RDWR);
}

void channel_send(struct channel *channel, enum ipc_type type, const void *body)
{
	int error = -EAGAIN;

	if (!channel->loop || channel->error)
		return;
	if (TAILQ_EMPTY(&channel->queue))
		error = ipc_send(channel->watch.fd, type, body, -1);
	if (error == -EAGAIN)
		error = enqueue(channel, type, body);
	if (error)
		fail_later(channel, error);
}

static void send_queue(struct channel *channel)
{
	QUEUE_FOREACH_SAFE(message, &channel->queue, link) {
		const int error = ipc_send(channel->watch.fd, message->type, message->body, -1);

		if (error == -EAGAIN)
			return;
		if (error) {
			fail_later(channel, error);
			break;
		}
		dequeue(channel, message);
	}
	loop_change(channel->loop, &channel->watch, idle_events(channel));
}

static bool receive(struct channel *channel, struct ipc_message *message, int *fd)
{
	int error = -EPIPE;

	if (!channel->allowance || !channel_is_open(channel))
		return false;
	if (idle_events(channel))
		error = ipc_receive(channel->watch.fd, channel->route, message, fd);
	channel->allowance = error ? 0 : channel->allowance - 1;
	if (!error || (error == -EAGAIN && !channel->error))
		return !error;
	if (channel->error && (error == -EPIPE || error == -EAGAIN))
		error = channel->error;
	channel_close(channel);
	channel->broken(channel, error);
	return false;
}

bool channel_take(struct channel *channel, struct ipc_message *message)
{
	AUTO_CLOSE int fd = -1;

	return receive(channel, message, &fd);
}

void channel_end_input(struct channel *channel)
{
	if (channel_is_open(channel))
		shutdown(channel->watch.fd, SHUT_RD);
}

static void channel_ready(struct watch *watch, uint32_t events)
{
	struct channel *channel = CONTAINER_OF(watch, struct channel, watch);
	struct ipc_message message;
	int fd;

	if ((events & EPOLLOUT) && !channel->error)
		send_queue(channel);
	if (events & ~(uint32_t)EPOLLOUT)
		channel->allowance = RECEIVE_BATCH;
	while (!channel->is_pulled && receive(channel, &message, &fd))
		channel->received(channel, &message, fd);
}

int channel_open(struct channel *channel, struct loop *loop, int socket)
{
	int error;

	channel->watch = (struct watch){socket, idle_events(channel), channel_ready};
	channel->error = 0;
	TAILQ_INIT(&channel->queue);
	error = loop_add(loop, &channel->watch);
	if (error)
		close_socket(channel);
	else
		channel->loop = loop;
	return error;
}

void channel_close(struct channel *channel)
{
	if (!channel->loop)
		return;
	QUEUE_FOREACH_SAFE(message, &channel->queue, link)
		dequeue(channel, message);
	loop_remove(channel->loop, &channel->watch);
	close_socket(channel);
	channel->loop = NULL;
}
