/* The bytes that the monitor sends in answer to the kernel's path queries. */
#include <criterion/criterion.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <rdma/rdma_netlink.h>

#include "broker/monitor/monitor.h"

enum {
	RDMA_SOCKET = 1000,
	SEQUENCE = 77
};

static struct {
	struct nlmsghdr header;
	struct nlattr attribute;
	uint32_t flags, reserved;
	uint8_t path[64];
} sent;
static size_t sent_size;

int socket(int domain, int type, int protocol)
{
	return domain == AF_NETLINK ? RDMA_SOCKET
				    : (int)syscall(SYS_socket, domain, type, protocol);
}

ssize_t sendto(int fd, const void *bytes, size_t size, int flags, __CONST_SOCKADDR_ARG to,
	       socklen_t to_size)
{
	if (fd != RDMA_SOCKET)
		return syscall(SYS_sendto, fd, bytes, size, flags, to.__sockaddr__, to_size);
	cr_assert_leq(size, sizeof(sent));
	memcpy(&sent, bytes, size);
	sent_size = size;
	return (ssize_t)size;
}

static size_t answer(struct monitor_answer_kernel request)
{
	sent_size = 0;
	request.sequence = SEQUENCE;
	answer_kernel(&request, NULL);
	return sent_size;
}

Test(kernel_replies, a_path_has_the_flags_that_its_use_requires)
{
	struct monitor_answer_kernel request = {.has_path = true};

	memset(&request.path, 0xa5, sizeof(request.path));
	cr_assert_eq(answer(request), 92);
	cr_expect_eq(sent.header.nlmsg_len, 92);
	cr_expect_eq(sent.header.nlmsg_type, RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE));
	cr_expect_eq(sent.header.nlmsg_flags, 0);
	cr_expect_eq(sent.header.nlmsg_seq, SEQUENCE);
	cr_expect_eq(sent.attribute.nla_len, 76);
	cr_expect_eq(sent.attribute.nla_type, LS_NLA_TYPE_PATH_RECORD);
	cr_expect_eq(sent.flags, 0x2b);
	cr_expect_arr_eq(sent.path, &request.path, sizeof(sent.path));

	request.is_one_way = true;
	cr_assert_eq(answer(request), 92);
	cr_expect_eq(sent.flags, 0x0a);
}

Test(kernel_replies, an_error_is_a_header_alone)
{
	static const uint8_t operations[] = {RDMA_NL_LS_OP_RESOLVE, RDMA_NL_LS_OP_IP_RESOLVE};

	ARRAY_FOREACH(operation, operations, ARRAY_SIZE(operations)) {
		cr_assert_eq(answer((struct monitor_answer_kernel){.operation = *operation}), 16);
		cr_expect_eq(sent.header.nlmsg_type, RDMA_NL_GET_TYPE(RDMA_NL_LS, *operation));
		cr_expect_eq(sent.header.nlmsg_flags, RDMA_NL_LS_F_ERR);
		cr_expect_eq(sent.header.nlmsg_seq, SEQUENCE);
	}
}

Test(kernel_replies, nothing_else_is_sent)
{
	for (unsigned operation = 1; operation <= UINT8_MAX; operation++) {
		struct monitor_answer_kernel request = {.operation = (uint8_t)operation};

		cr_expect_eq(answer(request) != 0, operation == RDMA_NL_LS_OP_IP_RESOLVE);
		request.has_path = true;
		cr_expect_eq(answer(request), 0);
	}
}
