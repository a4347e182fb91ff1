/* The two packet formats, against bytes written out from their definitions. */
#include "checks.h"

static const struct ibv_path_record question = {
	.sgid.raw = {0xfe, 0xc0, [15] = 2},
	.dgid.raw = {0xfe, 0xc0, [15] = 3},
	.slid = 0x0202,
	.pkey = 0xffff,
};

static struct acm_sa_mad good_reply(void)
{
	struct acm_sa_mad reply = {0};
	struct ibv_path_record path = question;

	path.dlid = 0x0303;
	path.mtu = 0x84;
	path.rate = 0x83;
	sa_build_path_query(&reply.sa_mad, &(struct path_question){.record = path});
	reply.sa_mad.mad_hdr.method = UMAD_METHOD_GET_RESP;
	return reply;
}

Test(packets, only_status_zero_is_success)
{
	struct acm_sa_mad reply = good_reply();
	struct ibv_path_record path;

	for (unsigned int status = 0; status <= 0xffff; status++) {
		uint8_t result;

		reply.sa_mad.mad_hdr.status = htobe16(status);
		result = sa_parse_path(&reply, &question, &path).status;
		EXPECT_EQ(!result, !status);
		EXPECT_EQ(result == ACM_STATUS_ENODATA, status == 0x0300 || status == 0x0500);
	}
}

Test(packets, a_record_with_extended_lids_has_other_gids)
{
	struct acm_sa_mad reply = good_reply();
	struct ibv_path_record path, *record = (struct ibv_path_record *)reply.sa_mad.data;

	record->sgid.global.interface_id = htobe64(0x00066a0000000202);
	record->dgid.global.interface_id = htobe64(0x00066a0000000303);
	EXPECT_EQ(sa_parse_path(&reply, &question, &path).status, ACM_STATUS_ENOTCONN);
	record->dgid.global.interface_id = htobe64(0x00066a0000010303);
	EXPECT_EQ(sa_parse_path(&reply, &question, &path).status, 0);
}

Test(packets, a_record_must_answer_the_question)
{
	const size_t record = offsetof(struct umad_sa_packet, data);
	const struct {
		size_t at;
		uint8_t value;
	} faults[] = {
		{0, 2},		  {1, 4},	    {3, 0x01},		 {17, 0x38},
		{record + 9, 0},  {record + 23, 4}, {record + 39, 4},	 {record + 40, 0xc0},
		{record + 43, 9}, {record + 51, 1}, {record + 54, 0x80}, {record + 55, 0x80},
	};
	struct ibv_path_record path, link_local = question;
	struct acm_sa_mad reply = good_reply();

	link_local.dgid.raw[1] = 0x80;
	EXPECT_EQ(sa_parse_path(&reply, &link_local, &path).status, 0);
	ARRAY_FOREACH(fault, faults, ARRAY_SIZE(faults)) {
		reply = good_reply();
		((uint8_t *)&reply.sa_mad)[fault->at] = fault->value;
		cr_assert_eq(sa_parse_path(&reply, &question, &path).status, ACM_STATUS_ENOTCONN,
			     "byte %zu", fault->at);
	}
}

Test(packets, a_request_has_the_layout_of_stock)
{
	const struct peer_message request = {
		.tid = 0x0102030405060708,
		.source = key_parse("10.0.0.2"),
		.destination = key_parse("ab"),
		.group_count = 2,
		.groups = {{{0xff, 1}}, {{0xff, 2}}},
	};
	const uint8_t wanted[PEER_PACKET_SIZE] = {1,   0x2c,
						  1,   1,
						  0,   0,
						  0,   1,
						  1,   2,
						  3,   4,
						  5,   6,
						  7,   8,
						  1,   64,
						  2,   64,
						  2,   [24] = 'a',
						  'b', [88] = 10,
						  0,   0,
						  2,   [152] = 0xff,
						  1,   [168] = 0xff,
						  2};
	uint8_t packet[PEER_PACKET_SIZE];

	peer_packet_build(packet, &request);
	cr_assert_arr_eq(packet, wanted, sizeof(wanted));
	peer_packet_build(packet, &(struct peer_message){.kind = PEER_RESPONSE});
	EXPECT_EQ(packet[3], 0x81);
}

Test(packets, whatever_parses_is_in_normal_form)
{
	uint64_t seed = 1;
	size_t parsed = 0;

	for (int round = 0; round < 20000; round++) {
		struct peer_message first = {0}, second = {0};
		uint8_t packet[PEER_PACKET_SIZE];

		peer_packet_build(packet, &(struct peer_message){.source = key_parse("a"),
								 .destination = key_parse("::1")});
		for (unsigned int changes = dice(&seed, 40); changes; changes--)
			packet[dice(&seed, sizeof(packet))] =
				dice(&seed, 2) ? dice(&seed, 256) : dice(&seed, 6);
		EXPECT_EQ(peer_packet_parse(packet, dice(&seed, sizeof(packet)), &first),
			  -EMSGSIZE);
		if (peer_packet_parse(packet, sizeof(packet), &first))
			continue;
		parsed++;
		MUST(first.group_count <= PEER_MAX_GROUPS);
		peer_packet_build(packet, &first);
		MUST(!peer_packet_parse(packet, sizeof(packet), &second));
		MUST(first.kind == second.kind && key_equal(&first.source, &second.source) &&
		     key_equal(&first.destination, &second.destination));
	}
	cr_assert_gt(parsed, 5000);
}
