#include <criterion/criterion.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "broker/clients/inbox.h"

static const struct acm_hdr request = {ACM_VERSION, ACM_OP_RESOLVE, .length = 88, .tid = 42};

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM, 0);
}

/* A successor gets each connection under another number. */
static struct inbox *inherit(int fd)
{
	const int renumbered = dup(fd);

	inbox_keep(renumbered);
	return inbox_of(renumbered);
}

Test(inbox, a_successor_finds_what_was_unanswered_and_nothing_else)
{
	const int file = inboxes_open();
	const int waiting = new_socket(), just_read = new_socket(), answered = new_socket();
	const int fds[] = {waiting, just_read, answered};

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		inbox_keep(fds[i]);
		inbox_of(fds[i])->message.hdr = request;
		inbox_of(fds[i])->used = fds[i] == just_read ? 0 : request.length;
	}
	inbox_consume(inbox_of(answered), request.length);

	inboxes_inherit(file);
	cr_assert_geq(inboxes_open(), 0);
	cr_assert_eq(inherit(waiting)->message.hdr.tid, 42);
	cr_assert_eq(inherit(waiting)->used, request.length);
	cr_assert_eq(inherit(just_read)->used, request.length);
	cr_assert_eq(inherit(answered)->used, 0);
	cr_assert_eq(inherit(new_socket())->used, 0);
	inboxes_forget_inherited();
}

Test(inbox, a_request_counts_the_brokers_that_ended_with_it)
{
	const int fd = new_socket();
	int file = inboxes_open();

	inbox_keep(fd);
	inbox_of(fd)->message.hdr = request;
	inbox_of(fd)->used = request.length;
	for (unsigned brokers = 0; brokers <= INBOX_MAX_REPLAYS + 1; brokers++) {
		cr_assert_eq(inbox_replays(fd), brokers);
		inboxes_inherit(file);
		file = inboxes_open();
		inbox_keep(fd);
		inboxes_forget_inherited();
	}
}

/* Built by hand, as every later release must read what this one leaves behind. */
Test(inbox, format_1_is_read)
{
	const int file = memfd_create("test", 0), fd = new_socket();
	struct {
		uint64_t magic, count, inode;
		uint32_t used, to_skip;
		struct acm_hdr header;
		uint8_t rest[576];
	} stored = {0x6962696e626f7831, 1, .used = 88, .header = request};
	struct stat status;

	fstat(fd, &status);
	stored.inode = status.st_ino;
	cr_assert_eq(write(file, &stored, sizeof(stored)), 16 + 608);
	inboxes_inherit(file);
	cr_assert_geq(inboxes_open(), 0);
	cr_assert_eq(inherit(fd)->message.hdr.tid, 42);
	inbox_keep(fd);
	cr_assert_eq(inbox_replays(fd), 1);
	inboxes_forget_inherited();
}
