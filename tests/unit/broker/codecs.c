#include <criterion/criterion.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include <util/key.h>

#include "broker/clients/codecs.h"
#include "tests/unit/dice.h"

static enum frame frame(uint8_t opcode, uint16_t length_field, size_t *length)
{
	return client_frame(&(struct acm_hdr){ACM_VERSION, opcode, .length = length_field}, length);
}

Test(client_codec, the_length_is_host_order_only_for_resolve)
{
	size_t length;

	cr_assert(frame(ACM_OP_RESOLVE, 88, &length) == FRAME_WHOLE && length == 88);
	cr_assert(frame(ACM_OP_PERF_QUERY, htobe16(88), &length) == FRAME_WHOLE && length == 88);
	cr_assert(frame(0x0f, 16, &length) == FRAME_WHOLE && length == 16);
	cr_assert(frame(ACM_OP_RESOLVE, 16 + 9 * 72, &length) == FRAME_OVERSIZE);
	cr_assert(frame(ACM_OP_RESOLVE, 15, &length) == FRAME_LOST);
	cr_assert(frame(ACM_OP_RESOLVE, 65535, &length) == FRAME_LOST);
}

/* Fills a request with noise, and then writes the parts that mean something. */
static size_t noisy_request(struct acm_msg *request, uint64_t *dice)
{
	struct acm_ep_addr_data *entries = (struct acm_ep_addr_data *)request->data;
	const unsigned count = 2 + dice_roll(dice, 7), source = dice_roll(dice, count);
	const unsigned destination = (source + 1 + dice_roll(dice, count - 1)) % count;

	for (size_t i = 0; i < sizeof(*request); i++)
		((uint8_t *)request)[i] = dice_roll(dice, 256);
	for (unsigned i = 0; i < count; i++)
		entries[i].flags = entries[i].type = 0;
	entries[source].flags = ACM_EP_FLAG_SOURCE;
	entries[source].type = ACM_EP_INFO_ADDRESS_IP;
	memcpy(entries[source].info.addr, (uint8_t[]){10, 0, 0, 2}, 4);
	entries[destination].flags = ACM_EP_FLAG_DEST;
	entries[destination].type = ACM_EP_INFO_NAME;
	memcpy(entries[destination].info.name, dice_roll(dice, 2) ? "Node3" : "nODE3", 6);
	return ACM_MSG_HDR_LENGTH + count * ACM_MSG_EP_LENGTH;
}

Test(client_codec, order_case_and_stray_bytes_do_not_change_the_question)
{
	const struct query expected = {
		.question = {.form = QUESTION_BY_ADDRESS, .destination = key_parse("node3")},
		.source = key_parse("10.0.0.2")};

	for (uint64_t seed = 0; seed < 1000; seed++) {
		uint64_t dice = seed;
		struct acm_msg request;
		struct query query;

		cr_assert_eq(client_parse_resolve(&request, noisy_request(&request, &dice), &query),
			     0);
		cr_assert_arr_eq(&query.question, &expected.question, sizeof(query.question));
		cr_assert(key_equal(&query.source, &expected.source));
	}
}

Test(client_codec, a_reply_holds_nothing_that_was_in_the_buffer_before)
{
	const struct answer answer = {.path.dlid = 3, .picked_source = key_parse("10.0.0.2")};
	const struct acm_msg request = {.hdr = {ACM_VERSION, ACM_OP_RESOLVE}};
	struct acm_msg clean = {0}, dirty;

	memset(&dirty, 0xaa, sizeof(dirty));
	cr_assert_eq(client_reply_resolve(&clean, &request, 88, &answer), 160);
	cr_assert_eq(client_reply_resolve(&dirty, &request, 88, &answer), 160);
	cr_assert_arr_eq(&clean, &dirty, 160);
}

static uint8_t parse_kernel_request(uint8_t use, int extra_type, int extra_size,
				    struct kernel_ticket *ticket, struct query *query)
{
	struct nl_msg *message = nlmsg_alloc();
	struct rdma_ls_resolve_header header = {"mlx5_0", 2, use};
	const union ibv_gid gid = {.raw = {0xfe, 0x80, [15] = 9}}, zero = {0};
	uint8_t status;

	nlmsg_put(message, 0, 77, RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE), 0,
		  NLM_F_REQUEST);
	nlmsg_append(message, &header, sizeof(header), NLMSG_ALIGNTO);
	nla_put(message, RDMA_NLA_F_MANDATORY | LS_NLA_TYPE_DGID, sizeof(gid), &gid);
	nla_put_u64(message, RDMA_NLA_F_MANDATORY | LS_NLA_TYPE_SERVICE_ID, 0x1060050);
	nla_put_u16(message, RDMA_NLA_F_MANDATORY | LS_NLA_TYPE_PKEY, 0x8001);
	nla_put_u16(message, RDMA_NLA_F_MANDATORY | LS_NLA_TYPE_QOS_CLASS, 0x123);
	nla_put(message, extra_type, extra_size, &zero);
	status = kernel_parse(nlmsg_hdr(message), ticket, query);
	nlmsg_free(message);
	return status;
}

Test(kernel_codec, fields_go_into_their_places_in_network_order)
{
	struct kernel_ticket ticket;
	struct query query;

	cr_assert_eq(parse_kernel_request(LS_RESOLVE_PATH_USE_GMP, 99, 4, &ticket, &query), 0);
	cr_assert_str_eq(query.adapter, "mlx5_0");
	cr_assert_eq(query.port, 2);
	cr_assert_eq(query.question.path.dgid.raw[15], 9);
	cr_assert_eq(be64toh(query.question.path.service_id), 0x1060050);
	cr_assert_eq(be16toh(query.question.path.pkey), 0x8001);
	cr_assert_eq(be16toh(query.question.path.qosclass_sl), 0x1230);
}

Test(kernel_codec, class_0_differs_from_no_class)
{
	struct kernel_ticket ticket;
	struct query query;

	cr_assert_eq(parse_kernel_request(0, 99, 4, &ticket, &query), 0);
	cr_assert_eq(query.question.components, 0);
	cr_assert_eq(parse_kernel_request(0, LS_NLA_TYPE_QOS_CLASS, 2, &ticket, &query), 0);
	cr_assert_eq(query.question.components, ACM_COMPONENT_QOS_CLASS);
	cr_assert_eq(parse_kernel_request(0, LS_NLA_TYPE_TCLASS, 1, &ticket, &query), 0);
	cr_assert_eq(query.question.components, ACM_COMPONENT_TRAFFIC_CLASS);
}

Test(kernel_codec, unknown_mandatory_and_missized_attributes_are_refused)
{
	struct kernel_ticket ticket;
	struct query query;

	cr_assert_neq(parse_kernel_request(0, LS_NLA_TYPE_SGID, 8, &ticket, &query), 0);
	cr_assert_neq(parse_kernel_request(0, RDMA_NLA_F_MANDATORY | 99, 4, &ticket, &query), 0);
	cr_assert_eq(ticket.sequence, 77);
}

Test(kernel_codec, only_a_unidirectional_use_gets_a_one_way_reply)
{
	for (size_t use = 0; use < LS_RESOLVE_PATH_USE_MAX; use++) {
		struct kernel_ticket ticket;
		struct query query;

		cr_assert_eq(parse_kernel_request(use, 99, 4, &ticket, &query), 0);
		cr_assert_eq(ticket.kind == KERNEL_REPLY_ONE_WAY_PATH,
			     use == LS_RESOLVE_PATH_USE_UNIDIRECTIONAL);
	}
}
