/* A program that gave up on its reply, and asked the kernel instead. */
#include <criterion/criterion.h>
#include <sys/socket.h>

#include "broker/clients/librdmacm.h"
#include "broker/config.h"

struct loop loop;
struct config_snapshot config;
struct arguments arguments;

enum {
	PATH_LENGTH = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH
};

static const union ibv_gid peer = {.raw = {0xfe, 0x80, [15] = 1}};
static const union ibv_gid other_peer = {.raw = {0xfe, 0x80, [15] = 2}};
static struct librdmacm_state state;
static int ends[2];

static void send_awaited_path(void)
{
	const struct acm_hdr request = {.version = ACM_VERSION, .opcode = ACM_OP_RESOLVE};
	const struct acm_msg reply = {.hdr.length = PATH_LENGTH};

	cr_assert_geq(inboxes_open(), 0);
	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	librdmacm_attach(&state, ends[0]);
	librdmacm_note_reply(&state, &request, &reply.hdr);
	cr_assert_eq(send(ends[0], &reply, PATH_LENGTH, 0), PATH_LENGTH);
	librdmacm_note_wait(&state, &peer);
}

/* As librdmacm does. */
static bool program_takes_a_path(void)
{
	struct acm_msg reply = {0};

	return recv(ends[1], &reply, sizeof(reply), MSG_DONTWAIT) == reply.hdr.length &&
	       !reply.hdr.status;
}

static bool next_request_is_refused(void)
{
	struct query query = {0};

	librdmacm_qualify(&state, &query);
	return query.refusal == REFUSAL_OUT_OF_STEP;
}

TestSuite(librdmacm, .init = send_awaited_path);

Test(librdmacm, an_unread_path_is_spoilt_before_the_kernel_gets_the_same)
{
	librdmacm_before_kernel_gets(&peer);
	cr_assert(!program_takes_a_path() && next_request_is_refused());
}

Test(librdmacm, a_path_to_another_port_is_left_alone)
{
	librdmacm_before_kernel_gets(&other_peer);
	cr_assert(program_takes_a_path() && !next_request_is_refused());
}

Test(librdmacm, a_program_that_has_read_its_path_gets_nothing_more)
{
	char byte;

	cr_assert(program_takes_a_path());
	librdmacm_before_kernel_gets(&peer);
	cr_assert(recv(ends[1], &byte, 1, MSG_DONTWAIT) < 0 && !next_request_is_refused());
}

Test(librdmacm, a_program_that_was_only_slow_is_served_again)
{
	librdmacm_before_kernel_gets(&peer);
	cr_assert(!program_takes_a_path());
	state.timer.expired(&state.timer);
	cr_assert(!next_request_is_refused());
}

Test(librdmacm, a_new_broker_finds_the_unread_reply)
{
	librdmacm_detach(&state);
	librdmacm_attach(&state, ends[0]);
	librdmacm_note_restart(&state);
	cr_assert(!program_takes_a_path() && next_request_is_refused());
}
