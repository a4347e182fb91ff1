/* Names and IP addresses: their sources, and the link that carries them. */
#include "checks.h"

WORLD_SUITE(addresses);

static void start_with_peers(const char *options)
{
	for (unsigned int node = 3; node < NODES; node++)
		world.nodes[node].has_daemon = true;
	world_start(options);
}

Test(addresses, own_addresses_need_no_fabric)
{
	const struct ibv_path_record wanted = {
		.dgid = node_gid(SELF),
		.sgid = node_gid(SELF),
		.dlid = htobe16(SELF),
		.slid = htobe16(SELF),
		.reversible_numpath = 0x80,
		.pkey = 0xffff,
		.mtu = IBV_MTU_4096,
		.rate = IBV_RATE_40_GBPS,
	};
	void *address;

	world.sa.is_down = true;
	world_open("");
	cr_assert_arr_eq(&ask(by_address("NODE2", 0))->path, &wanted, sizeof(wanted));
	address = world_add_address("2001:db8::2");
	EXPECT_EQ(lid_of("2001:db8::2"), SELF);
	world.provider->remove_address(address);
	EXPECT_EQ(lid_of("2001:db8::2"), TIMED_OUT);
}

Test(addresses, loopback_none_asks_the_sa)
{
	world_start("loopback_prot none");
	EXPECT_EQ(resolve(by_address("node2", 0))->path.mtu, 0x84);
}

Test(addresses, one_request_and_one_query_serve_every_caller)
{
	struct answer *first;

	start_with_peers("");
	first = ask(by_address("node3", 0));
	EXPECT_EQ(outcome(ask(by_address("node4", ACM_FLAGS_NODELAY))), NO_DATA);
	EXPECT_EQ(lid_of("Node3") + outcome(first), 6);
	world_pass(10);
	EXPECT_EQ(outcome(ask(by_address("node4", ACM_FLAGS_NODELAY))), 4);
	EXPECT_EQ(world.adapter.multicasts, 2);
	EXPECT_EQ(world.sa.path_queries, 2);
	EXPECT_EQ(world.totals[ACM_CNTR_ADDR_QUERY], 2);
}

Test(addresses, a_name_waits_for_the_first_join)
{
	world.nodes[3].has_daemon = true;
	world_open("");
	cr_assert_lt(delay_of(by_address("node3", 0)), 10);
	EXPECT_EQ(lid_of("node3"), 3);
}

Test(addresses, unknown_names_delay_nobody_else)
{
	start_with_peers("resolve_depth 1");
	for (unsigned int i = 0; i < 1000; i++)
		ask(by_address(numbered("background", i), ACM_FLAGS_NODELAY));
	cr_assert_lt(delay_of(by_address("node3", 0)), 120);
	for (unsigned int i = 0; i < 1000; i++)
		ask(by_address(numbered("nobody", i), 0));
	ask(by_address("node5", 0));
	world.user++;
	cr_assert_lt(delay_of(by_address("node4", 0)), 200);
	cr_assert_lt(delay_of(by_address("node5", 0)), 200);
	world.adapter.multicasts = 0;
	world_pass(1000);
	cr_assert_leq(world.adapter.multicasts, 1 + 1000 / 50);
	world_pass(9072);
	EXPECT_EQ(world.unanswered, 0);
}

Test(addresses, an_address_can_move_to_us)
{
	void *address;

	start_with_peers("");
	address_move("service", 3);
	EXPECT_EQ(lid_of("service"), 3);
	address = world_add_address("service");
	EXPECT_EQ(lid_of("service"), SELF);
	world.provider->remove_address(address);
}

Test(addresses, answers_that_cannot_leave_do_not_block_requests)
{
	world.size = 20000;
	world_start("send_depth 2");
	world.adapter.holds_sends = true;
	world.adapter.posted_sends = 0;
	for (unsigned int i = 0; i < 10000; i++)
		node_ask(1024 + i, "node3", "node2");
	EXPECT_EQ(world.adapter.posted_sends, 2);
	cr_assert_lt(world.adapter.objects, 10);
	ask(by_address("nobody", 0));
	EXPECT_EQ(world.adapter.posted_sends, 3);
}

Test(addresses, recv_depth_is_cut_to_what_the_adapter_has)
{
	world_start("recv_depth 16384\nsend_depth 1");
	EXPECT_EQ(world.adapter.recv_depth, 1024);
}

Test(addresses, the_link_survives_little_memory_long_packets_and_failure)
{
	const uint8_t oversized[2 * PEER_PACKET_SIZE] = {0};

	world.adapter.lockable_bytes = 64 * 1024;
	start_with_peers("");
	for (int i = 0; i < 1000; i++) {
		adapter_receive(&(struct sender){.lid = 3}, oversized, sizeof(oversized));
		world_pass(0);
	}
	EXPECT_EQ(lid_of("node3"), 3);
	adapter_fail();
	EXPECT_EQ(lid_of("node4"), 4);
}

Test(addresses, a_missing_name_gets_ever_rarer_tries_and_is_remembered)
{
	start_with_peers("");
	EXPECT_EQ(delay_of(by_address("service", 0)), 3 * (2000 + 1024));
	cr_assert_leq(world.adapter.multicasts, 2 * 3, "stock sends 3");
	EXPECT_EQ(outcome(ask(by_address("service", 0))), TIMED_OUT);
	EXPECT_EQ(outcome(ask(by_address("service", ACM_FLAGS_NODELAY))), NO_DATA);
	address_move("service", 3);
	node_ask(3, "service", "nobody");
	EXPECT_EQ(lid_of("service"), 3);
}

Test(addresses, peers_learn_from_each_others_requests)
{
	const struct acm_key own = key_parse("node2");
	struct answer *answer;

	start_with_peers("");
	for (unsigned int node = 3; node < NODES; node++)
		node_ask(node, numbered("10.0.0.", node), "nobody");
	for (unsigned int node = 3; node < NODES; node++)
		EXPECT_EQ(lid_of(numbered("10.0.0.", node)), node);
	cr_assert(!world.adapter.multicasts && world.adapter.unicasts == NODES - 3);

	answer = ask(by_address("service", 0));
	cr_assert(key_equal(&world.adapter.last.source, &own));
	node_ask(3, "service", "nobody");
	world_pass(SA_LATENCY_MS);
	EXPECT_EQ(outcome(answer), 3);
}

Test(addresses, slow_peers_do_not_breed_multicasts)
{
	start_with_peers("");
	world.peer_latency_ms = 600;
	for (int round = 0; round < 2; round++)
		for (unsigned int node = 3; node < NODES; node++)
			EXPECT_EQ(lid_of(numbered("node", node)), node);
	cr_assert_leq(world.adapter.multicasts, NODES - 3 + 2);
}

Test(addresses, a_learnt_address_is_good_for_a_second_and_then_its_holder_is_asked)
{
	start_with_peers("");
	address_move("service", 3);
	cr_assert_leq(resolve(by_address("service", 0))->lease_ms, 1000 - PEER_LATENCY_MS);
	world_pass(1000);
	EXPECT_EQ(lid_of("service"), 3);
	cr_assert(world.adapter.multicasts == 1 && world.adapter.unicasts == 1);
	address_move("service", 4);
	world_pass(1000);
	cr_assert_lt(delay_of(by_address("service", 0)), 110);
	cr_assert(lid_of("service") == 4 && world.events[ACM_EVENT_ADDRESS_MOVED] == 1);
	address_move("service", 0);
	world_pass(1000);
	EXPECT_EQ(delay_of(by_address("service", 0)), 1000);
	EXPECT_EQ(outcome(ask(by_address("service", 0))), TIMED_OUT);
}

Test(addresses, the_kernel_is_asked_only_when_no_daemon_answers)
{
	world.has_ipoib = true;
	world.nodes[3] =
		(struct node){.lid = 3, .has_daemon = true, .has_ipoib = true, .arp_rail = 4};
	world.nodes[5] = (struct node){.lid = 5, .has_ipoib = true, .arp_rail = 6};
	world_start("");
	kernel_says("10.0.0.3", 4);
	EXPECT_EQ(lid_of("10.0.0.3"), 3);
	EXPECT_EQ(world.adapter.neighbour_requests, 0);

	cr_assert_lt(delay_of(by_address("10.0.0.5", 0)), 110);
	world.adapter.multicasts = 0;
	for (int second = 0; second < 20; second++) {
		world_pass(1000);
		EXPECT_EQ(lid_of("10.0.0.5"), 6);
	}
	cr_assert(!world.adapter.multicasts && world.adapter.neighbour_requests == 21);
	world.nodes[5].has_daemon = true;
	world_pass(10 * 1000);
	EXPECT_EQ(lid_of("10.0.0.5"), 5);
}

Test(addresses, a_late_daemon_replaces_the_rail_that_answered_arp)
{
	world.has_ipoib = true;
	world.nodes[3] =
		(struct node){.lid = 3, .has_daemon = true, .has_ipoib = true, .arp_rail = 4};
	world.peer_latency_ms = 200;
	world_start("");
	EXPECT_EQ(lid_of("10.0.0.3"), 4);
	world_pass(100);
	EXPECT_EQ(lid_of("10.0.0.3"), 3);
}

Test(addresses, a_neighbour_that_moves_is_followed)
{
	world.has_ipoib = world.nodes[3].has_ipoib = world.nodes[4].has_ipoib = true;
	world_start("");
	for (unsigned int node = 3; node <= 4; node++) {
		address_move("10.9.9.9", node);
		EXPECT_EQ(lid_of("10.9.9.9"), node);
		world_pass(1000);
	}
	address_move("10.9.9.9", 0);
	EXPECT_EQ(lid_of("10.9.9.9"), TIMED_OUT);
}

Test(addresses, a_flood_of_false_claims_is_bounded_and_is_not_believed)
{
	start_with_peers("addr_preload acm_hosts");
	EXPECT_EQ(lid_of("node3"), 3);
	world.revocations = 0;
	for (unsigned int i = 0; i < 3 * MAX_OVERHEARD_ADDRESSES; i++)
		node_ask(50, numbered("junk", i), "nobody");
	world_pass(500);
	EXPECT_EQ(world.status.addresses, MAX_OVERHEARD_ADDRESSES + 1);
	EXPECT_EQ(world.revocations + world.adapter.multicasts, 1);
	for (int i = 0; i < 10; i++) {
		static const char *const claimed[] = {"node3", "file4", "node2", "node5"};

		ARRAY_FOREACH(name, claimed, ARRAY_SIZE(claimed))
			node_ask(50, *name, "nobody");
		EXPECT_EQ(lid_of("node3") + lid_of("file4") + lid_of("node2") + lid_of("node5"),
			  14);
		world_pass(600);
	}
}

Test(addresses, without_the_qkey_the_rest_still_works)
{
	world.has_ipoib = world.nodes[3].has_ipoib = true;
	world.adapter.qp_error = EPERM;
	world_start("");
	EXPECT_EQ(world.path_status.qkey, ACM_QKEY_WITHHELD);
	EXPECT_EQ(delay_of(by_address("node3", 0)), 0);
	EXPECT_EQ(lid_of("node3"), NO_DATA);
	for (int second = 0; second < 3; second++) {
		cr_assert_leq(delay_of(by_address("10.0.0.3", 0)), 2);
		EXPECT_EQ(lid_of("10.0.0.3"), 3);
		world_pass(1000);
	}
	EXPECT_EQ(world.sa.path_queries, 3);
	sa_restart();
	world_pass(10 * 1000);
	world.wakeups = 0;
	world_pass(3600 * 1000);
	EXPECT_EQ(world.wakeups, 0);
	EXPECT_EQ(world.warnings, 1);
}

Test(addresses, routes_from_peers_use_the_best_group_and_no_sa)
{
	struct answer *answer;

	start_with_peers("route_prot acm");
	answer = resolve(by_address("10.0.0.3", 0));
	cr_assert(outcome(answer) == 3 && answer->path.mtu == 0x85 && answer->path.rate == 0x87);
	EXPECT_EQ(lid_of("node4") + lid_of("node5"), 9);
	world.nodes[4].lid = 500;
	world.nodes[5].lid = 0;
	world_pass(1000);
	EXPECT_EQ(lid_of("node5"), TIMED_OUT);
	EXPECT_EQ(lid_of("node4"), 500);
	world.nodes[4].lid = 501;
	sa_restart();
	EXPECT_EQ(lid_of("node4"), 501);
	EXPECT_EQ(world.sa.path_queries, 0);
	EXPECT_EQ(resolve(by_gid(4))->path.mtu, 0x84);
}

Test(addresses, requests_for_our_addresses_are_answered)
{
	start_with_peers("");
	node_ask(3, "node3", "nobody");
	EXPECT_EQ(world.adapter.unicasts, 0);
	node_ask(3, "node3", "10.0.0.2");
	cr_assert(world.adapter.last.kind == PEER_RESPONSE && world.adapter.last.tid == 77);
	cr_assert(world.adapter.last.group_count == 1 && !world.adapter.last.source.type);
	EXPECT_EQ(world.adapter.last_target.dlid, 3);
	EXPECT_EQ(lid_of("node3"), 3);
	EXPECT_EQ(world.totals[ACM_CNTR_ADDR_QUERY], 0);
}

Test(addresses, failed_joins_are_retried)
{
	world.sa.refuses_joins = true;
	start_with_peers("");
	EXPECT_EQ(lid_for(by_lid(3)), 3);
	EXPECT_EQ(lid_of("node3"), TIMED_OUT);
	world_pass(600 * 1000);
	cr_assert_lt(world.sa.joins, 40);
	EXPECT_EQ(world.warnings, 1);
	world.sa.refuses_joins = false;
	world_pass(64 * 1000);
	EXPECT_EQ(world.adapter.attached_mlid, 0xc001);
	EXPECT_EQ(lid_of("node3"), 3);

	world.sa.mlid = 0xc005;
	world.adapter.refuses_groups = true;
	sa_restart();
	world_pass(5000);
	EXPECT_EQ(world.status.join, ACM_MEMBERSHIP_FAILED);
	world.adapter.refuses_groups = false;
	EXPECT_EQ(lid_of("node4"), 4);
	EXPECT_EQ(world.adapter.attached_mlid, 0xc005);
}
