#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "ipc/channel.h"

static int ends[2];

static void connect_ends(void)
{
	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
}

static int lowest_free_fd(void)
{
	const int fd = dup(ends[0]);

	close(fd);
	return fd;
}

TestSuite(message, .init = connect_ends);

Test(message, each_type_passes_only_with_its_own_size_route_and_descriptors)
{
	static const struct {
		unsigned routes, fds;
	} table[] = {
#define X(type, body, route, fds) {route, fds},
		IPC_MESSAGES(X)
#undef X
	};

	for (enum ipc_type type = 0; type < IPC_TYPE_COUNT; type++) {
		const size_t size = sizeof(struct ipc_header) + ipc_body_size(type);

		for (unsigned route = TO_WORKER; route <= TO_ADMIN; route <<= 1)
			for (unsigned fds = 0; fds < 3; fds++)
				for (size_t length = size - 1; length <= size + 1; length++) {
					struct ipc_message message = {
						.header = {IPC_VERSION, type}};
					const bool valid = (table[type].routes & route) &&
							   fds == table[type].fds && length == size;

					cr_assert_eq(ipc_check(&message, length, fds, route),
						     valid ? 0 : -EBADMSG, "%s",
						     ipc_type_name(type));
				}
	}
}

Test(message, other_versions_and_unknown_types_are_refused)
{
	struct ipc_message message = {.header = {IPC_VERSION + 1, IPC_PONG}};

	cr_assert_eq(ipc_check(&message, 16, 0, FROM_NAMED_WORKER), -EPROTONOSUPPORT);
	message.header = (struct ipc_header){IPC_VERSION, IPC_TYPE_COUNT};
	cr_assert_eq(ipc_check(&message, 16, 0, FROM_NAMED_WORKER), -EBADMSG);
}

Test(message, text_arrives_terminated)
{
	struct ipc_message message;
	struct ipc_text text;
	int fd;

	memset(&text, 'x', sizeof(text));
	cr_assert_eq(ipc_send(ends[0], IPC(LOG, &text), -1), 0);
	cr_assert_eq(ipc_receive(ends[1], FROM_NAMED_WORKER, &message, &fd), 0);
	cr_assert_eq(strlen(message.LOG.text), IPC_TEXT_SIZE - 1);
}

Test(message, a_stray_descriptor_is_refused_and_not_kept)
{
	const struct ipc_number number = {0};
	const struct ipc_empty empty = {0};
	const int before = lowest_free_fd();
	struct ipc_message message;
	int fd;

	cr_assert_eq(ipc_send(ends[0], IPC(PONG, &empty), ends[0]), 0);
	cr_assert_eq(ipc_receive(ends[1], FROM_NAMED_WORKER, &message, &fd), -EBADMSG);
	cr_assert_eq(ipc_send(ends[0], IPC(OPEN_UVERBS, &number), ends[0]), 0);
	cr_assert_eq(ipc_receive(ends[1], WORKER_CALL, &message, &fd), -EBADMSG);
	cr_assert_eq(fd, -1);
	cr_assert_eq(lowest_free_fd(), before);
}

Test(message, last_words_are_read_although_the_peer_left_mail_unread)
{
	const struct ipc_number number = {59};
	struct ipc_message message;
	int fd;

	cr_assert_eq(ipc_send(ends[1], IPC(LOG_LEVEL, &number), -1), 0);
	cr_assert_eq(ipc_send(ends[0], IPC(BLOCKED, &number), -1), 0);
	close(ends[0]);
	cr_assert_eq(ipc_receive(ends[1], FROM_NAMED_WORKER, &message, &fd), 0);
	cr_assert_eq(message.BLOCKED.value, 59);
	cr_assert_eq(ipc_receive(ends[1], FROM_NAMED_WORKER, &message, &fd), -EPIPE);
}

static uint64_t next_expected;
static int broken_with;

static void received(struct channel *channel, struct ipc_message *message, int fd)
{
	cr_assert_eq(message->CLOSE.value, next_expected++);
}

static void broken(struct channel *channel, int error)
{
	broken_with = error;
}

Test(message, a_channel_keeps_order_through_a_full_socket)
{
	struct channel sender = {.broken = broken};
	struct channel receiver = {.route = TO_WORKER, .received = received, .broken = broken};
	struct loop loop;

	cr_assert(!loop_open(&loop) && !channel_open(&sender, &loop, ends[0]) &&
		  !channel_open(&receiver, &loop, ends[1]));
	for (struct ipc_number number = {0}; number.value < 20000; number.value++)
		channel_send(&sender, IPC(CLOSE, &number));
	cr_assert_gt(sender.queued_bytes, 0);
	while (next_expected < 20000 && !broken_with)
		loop_turn(&loop);
	cr_assert_eq(broken_with, 0);
	cr_assert_eq(sender.queued_bytes, 0);
}

Test(message, a_peer_that_never_reads_breaks_the_channel_on_a_later_turn)
{
	struct channel sender = {.broken = broken};
	const struct ipc_text text = {0};
	struct loop loop;

	cr_assert(!loop_open(&loop) && !channel_open(&sender, &loop, ends[0]));
	for (size_t sent = 0; sent < 2 * CHANNEL_QUEUE_BYTES; sent += sizeof(text))
		channel_send(&sender, IPC(LOG, &text));
	cr_assert_leq(sender.queued_bytes, CHANNEL_QUEUE_BYTES);
	cr_assert_eq(broken_with, 0);
	loop_turn(&loop);
	cr_assert_eq(broken_with, -ENOBUFS);
	cr_assert_eq(sender.queued_bytes, 0);
}
