/*
 * One datagram, after a byte that picks the broker's netlink socket. Each path request gets one
 * reply, and no worker is sent anything invalid.
 */
#include <netlink/msg.h>

#include "broker/clients/codecs.h"
#include "tests/fuzz/world/world.h"

static size_t count_requests(struct nlmsghdr *message, int left)
{
	size_t count = 0;

	for (; nlmsg_ok(message, left); message = nlmsg_next(message, &left))
		count += RDMA_NL_GET_CLIENT(message->nlmsg_type) == RDMA_NL_LS;
	return count;
}

static size_t count_replies(void)
{
	size_t count = 0;

	for (struct kernel_reply reply; read(world_kernel_replies, &reply, sizeof(reply)) > 0;
	     count++)
		REQUIRE(!reply.path.dlid || reply.path.dlid == htobe16(WORLD_PEER_LID));
	return count;
}

/* The broker's buffer is larger than any datagram, which would hide a read past the end. */
static void parse_exact_copy(const struct nlmsghdr *message, int size)
{
	struct kernel_ticket ticket;
	struct nlmsghdr *copy;
	struct query query;

	if (!nlmsg_ok(message, size))
		return;
	copy = malloc(message->nlmsg_len);
	memcpy(copy, message, message->nlmsg_len);
	kernel_parse(copy, &ticket, &query);
	free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	const enum world_netlink which = input_byte(&input) % WORLD_NETLINK_COUNT;
	struct nlmsghdr datagram[64];
	const int length = (int)input_take(&input, datagram, sizeof(datagram));

	if (!length)
		return 0;
	parse_exact_copy(datagram, length);
	world_begin(false);
	REQUIRE(send(world_netlink[which], datagram, (size_t)length, 0) == length);
	world_wait(100);
	REQUIRE(count_replies() == (which == WORLD_RDMA ? count_requests(datagram, length) : 0));
	REQUIRE(!world_provider(0)->failures && !world_provider(1)->failures);
	world_end();
	return 0;
}
