/* The bytes that the monitor sends in answer to the kernel's path queries. */
#include <criterion/criterion.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <rdma/rdma_netlink.h>
#include <util/base.h>

#include "broker/monitor/kernel_replies.h"
#include "tests/unit/dice.h"

#define RESOLVE RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE)
#define IP_RESOLVE RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_IP_RESOLVE)

static struct sent {
	struct nlmsghdr header;
	struct nlattr attribute;
	uint32_t flags, reserved;
	uint8_t path[64];
} sent[KERNEL_REPLY_BATCH];
static int kernel[2], replies[2];

int socket(int domain, int type, int protocol)
{
	return domain == AF_NETLINK && protocol == NETLINK_RDMA
		       ? kernel[1]
		       : (int)syscall(SYS_socket, domain, type, protocol);
}

static void start(void)
{
	cr_assert(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, kernel) && !pipe(replies));
	cr_assert_eq(kernel_replies_start(replies[0]), 0);
}

TestSuite(kernel_replies, .init = start, .timeout = 60);

/* Returns how many messages came in one datagram. */
static size_t pass(const void *bytes, size_t size)
{
	ssize_t got;

	cr_assert_eq(write(replies[1], bytes, size), (ssize_t)size);
	got = recv(kernel[0], sent, sizeof(sent), 0);
	cr_assert_eq(got % sizeof(*sent), 0);
	return got / sizeof(*sent);
}

Test(kernel_replies, a_path_has_the_flags_that_its_use_requires)
{
	struct kernel_reply batch[] = {{77, KERNEL_REPLY_PATH, {0}},
				       {78, KERNEL_REPLY_ONE_WAY_PATH, {0}}};

	memset(&batch->path, 0xa5, sizeof(batch->path));
	cr_assert_eq(pass(batch, sizeof(batch)), 2);
	cr_expect_eq(sent->header.nlmsg_len, 92);
	cr_expect_eq(sent->header.nlmsg_type, RESOLVE);
	cr_expect_eq(sent->header.nlmsg_flags, 0);
	cr_expect_eq(sent->header.nlmsg_seq, 77);
	cr_expect_eq(sent->attribute.nla_len, 76);
	cr_expect_eq(sent->attribute.nla_type, LS_NLA_TYPE_PATH_RECORD);
	cr_expect_eq(sent->flags, 0x2b);
	cr_expect_arr_eq(sent->path, &batch->path, sizeof(sent->path));
	cr_expect_eq(sent[1].header.nlmsg_seq, 78);
	cr_expect_eq(sent[1].flags, 0x0a);
}

Test(kernel_replies, an_error_has_its_flag_and_its_operation)
{
	const struct kernel_reply batch[] = {{1, KERNEL_REPLY_NO_PATH, {0}},
					     {2, KERNEL_REPLY_NO_ADDRESS, {0}}};

	cr_assert_eq(pass(batch, sizeof(batch)), 2);
	cr_expect(sent[0].header.nlmsg_type == RESOLVE && sent[1].header.nlmsg_type == IP_RESOLVE);
	cr_expect_eq(sent[0].header.nlmsg_flags, RDMA_NL_LS_F_ERR);
	cr_expect_eq(sent[1].header.nlmsg_flags, RDMA_NL_LS_F_ERR);
}

Test(kernel_replies, no_bytes_make_it_send_anything_but_a_reply)
{
	uint64_t dice = 1;

	for (int round = 0; round < 500; round++) {
		uint32_t words[PIPE_BUF / sizeof(uint32_t)];
		const size_t count = 1 + dice_roll(&dice, KERNEL_REPLY_BATCH);

		ARRAY_FOREACH(word, words, ARRAY_SIZE(words))
			*word = dice_roll(&dice, round % 2 ? 8 : UINT32_MAX);
		cr_assert_eq(pass(words, count * sizeof(struct kernel_reply)), count);
		ARRAY_FOREACH(message, sent, count) {
			const struct nlmsghdr *header = &message->header;

			cr_assert_eq(header->nlmsg_len, sizeof(*message));
			cr_assert(header->nlmsg_flags == RDMA_NL_LS_F_ERR ||
				  (!header->nlmsg_flags && header->nlmsg_type == RESOLVE));
			cr_assert(header->nlmsg_type == RESOLVE ||
				  header->nlmsg_type == IP_RESOLVE);
		}
	}
}
