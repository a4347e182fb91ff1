/* A channel that only sends. */
#include "ipc/channel.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <sys/socket.h>

static int closes, break_error;

static void count_close(int fd)
{
	closes++;
	close(fd);
}

static void note_break(struct channel *channel, int error)
{
	break_error = error;
}

Test(channel, one_that_only_sends_delivers_a_long_queue_whatever_its_peer_writes, .timeout = 60)
{
	struct channel channel = {.broken = note_break, .close_socket = count_close};
	struct ipc_message message;
	struct loop loop;
	int ends[2], fd;

	cr_assert_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	cr_assert_eq(loop_open(&loop), 0);
	cr_assert_eq(channel_open(&channel, &loop, ends[0]), 0);
	cr_assert_eq(send(ends[1], "noise", 5, 0), 5);
	for (uint32_t i = 0; i < 2000; i++)
		channel_send(&channel, IPC(ADMIN_NOTE, &(struct ipc_text){.level = i}));
	cr_assert_gt(channel.queued_bytes, 0);
	for (uint32_t i = 0; i < 2000; i++) {
		while (ipc_receive(ends[1], TO_ADMIN, &message, &fd) == -EAGAIN)
			loop_turn(&loop);
		cr_assert_eq(message.ADMIN_NOTE.level, i);
	}
	cr_assert_eq(break_error, 0);

	close(ends[1]);
	loop_turn(&loop);
	cr_assert_eq(break_error, -EPIPE);
	cr_assert_eq(closes, 1);
	loop_close(&loop);
}
