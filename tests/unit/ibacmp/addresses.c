/* Names and IP addresses: peers, neighbours, the hosts file, and the link that carries them. */
#include "checks.h"

WORLD_SUITE(addresses);

static void start_with_peers(enum daemon_kind daemon, const char *options)
{
	for (unsigned int node = 3; node < NODES; node++)
		world.nodes[node].daemon = daemon;
	world_start(options);
	world.adapter.multicasts = 0;
}

static void address_move(const char *address, unsigned int to)
{
	for (unsigned int node = 1; node < NODES; node++)
		world.nodes[node].extra = node == to ? key_parse(address) : (struct acm_key){0};
}

static void node_ask(unsigned int node, const char *address)
{
	node_send(node, (struct peer_message){.tid = 77,
					      .source = key_parse(numbered("node", node)),
					      .destination = key_parse(address)});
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

	start_with_peers(STOCK_DAEMON, "");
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
	world.nodes[3].daemon = STOCK_DAEMON;
	world_open("");
	cr_assert_lt(delay_of(by_address("node3", 0)), 10);
	EXPECT_EQ(lid_of("node3"), 3);
}

Test(addresses, a_missing_name_times_out_and_is_remembered)
{
	start_with_peers(OUR_DAEMON, "");
	EXPECT_EQ(delay_of(by_address("service", 0)), 3 * (2000 + 1024));
	EXPECT_EQ(world.adapter.multicasts, 3 + 3);
	EXPECT_EQ(outcome(ask(by_address("service", 0))), TIMED_OUT);
	EXPECT_EQ(outcome(ask(by_address("service", ACM_FLAGS_NODELAY))), NO_DATA);
	node_claim(3, "service");
	EXPECT_EQ(lid_of("service"), 3);
}

Test(addresses, an_announcement_ends_a_search)
{
	struct answer *answer;

	start_with_peers(OUR_DAEMON, "");
	answer = ask(by_address("service", 0));
	world_pass(1000);
	node_claim(3, "service");
	world_pass(SA_LATENCY_MS);
	EXPECT_EQ(outcome(answer), 3);
}

Test(addresses, unknown_names_delay_nobody_else)
{
	start_with_peers(STOCK_DAEMON, "resolve_depth 1");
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

Test(addresses, a_moved_address_follows_the_announcement)
{
	start_with_peers(OUR_DAEMON, "");
	address_move("10.9.9.9", 3);
	EXPECT_EQ(lid_of("10.9.9.9"), 3);
	address_move("10.9.9.9", 4);
	node_claim(4, "10.9.9.9");
	EXPECT_EQ(lid_of("10.9.9.9"), 4);
	node_withdraw(3, "10.9.9.9");
	cr_assert(ask(by_address("10.9.9.9", 0))->is_from_lease);
	address_move("10.9.9.9", 0);
	node_withdraw(4, "10.9.9.9");
	EXPECT_EQ(lid_of("10.9.9.9"), TIMED_OUT);
}

Test(addresses, an_address_can_move_while_its_path_is_fetched)
{
	struct answer *answer;

	start_with_peers(OUR_DAEMON, "");
	world.sa.latency_ms = 100;
	address_move("service", 3);
	answer = ask(by_address("service", 0));
	world_pass(50);
	address_move("service", 4);
	node_claim(4, "service");
	EXPECT_EQ(outcome(await(answer)), 4);
}

Test(addresses, an_address_can_move_to_us)
{
	void *address;

	start_with_peers(STOCK_DAEMON, "");
	address_move("service", 3);
	EXPECT_EQ(lid_of("service"), 3);
	address = world_add_address("service");
	EXPECT_EQ(lid_of("service"), SELF);
	world.provider->remove_address(address);
}

Test(addresses, a_replaced_host_is_found_without_an_announcement)
{
	start_with_peers(STOCK_DAEMON, "");
	address_move("service", 3);
	EXPECT_EQ(lid_of("service") + lid_of("node3"), 6);
	node_unplug(3);
	address_move("service", 4);
	EXPECT_EQ(lid_of("service"), 4);
	EXPECT_EQ(delay_of(by_address("node3", 0)), 1000);
	EXPECT_EQ(outcome(ask(by_address("node3", 0))), TIMED_OUT);
	node_plug(3, 500);
	EXPECT_EQ(lid_of("node3"), 500);
}

Test(addresses, a_silent_move_is_found_by_a_routine_check)
{
	start_with_peers(STOCK_DAEMON, "");
	address_move("service", 3);
	EXPECT_EQ(lid_of("service"), 3);
	address_move("service", 4);
	world_pass(30 * 1000);
	cr_assert_lt(delay_of(by_address("service", 0)), 110);
	EXPECT_EQ(lid_of("service"), 4);
}

Test(addresses, addr_timeout_ends_an_address_and_its_route)
{
	start_with_peers(OUR_DAEMON, "addr_timeout 1");
	EXPECT_EQ(lid_of("node3"), 3);
	world.sa.is_down = true;
	world_pass(59 * 1000);
	EXPECT_EQ(outcome(ask(by_address("node3", ACM_FLAGS_NODELAY))), 3);
	world_pass(1000);
	EXPECT_EQ(lid_for(by_gid(3)), TIMED_OUT);
	world_pass(60 * 1000);
	world.sa.is_down = false;
	sa_restart();
	resolve(by_gid(3));
	EXPECT_EQ(outcome(ask(by_address("node3", ACM_FLAGS_NODELAY))), NO_DATA);
}

Test(addresses, a_peer_only_prompts_a_question_to_the_sa)
{
	start_with_peers(STOCK_DAEMON, "");
	EXPECT_EQ(lid_for(by_gid(3)) + lid_for(by_lid(4)), 7);
	world_pass(1000);

	world.nodes[3].lid = 500;
	node_ask(3, "nobody");
	EXPECT_EQ(lid_for(by_gid(3)), 500);

	/* This one lies about its LID, all the time. */
	world.sa.path_queries = 0;
	for (int i = 0; i < 3000; i++) {
		world.nodes[4].lid = 501;
		node_ask(4, "nobody");
		world.nodes[4].lid = 4;
		EXPECT_EQ(lid_for(by_gid(4)), 4);
		world_pass(1);
	}
	cr_assert_leq(world.sa.path_queries, 4);
}

Test(addresses, a_peer_that_reopens_has_its_paths_checked)
{
	uint64_t asked_ms;

	start_with_peers(OUR_DAEMON, "");
	EXPECT_EQ(lid_for(by_gid(3)) + lid_for(by_gid(4)), 7);
	world_pass(1000);
	node_send(3, (struct peer_message){.is_started = true});
	node_send(4, (struct peer_message){.is_started = true});
	world.nodes[3].lid = 0;
	EXPECT_EQ(lid_for(by_gid(3)), NO_DATA);
	world.sa.is_down = true;
	asked_ms = world.now_ms;
	EXPECT_EQ(lid_for(by_gid(4)), 4);
	cr_assert_leq(world.now_ms - asked_ms, 2000);
}

Test(addresses, a_flood_is_bounded_and_takes_nothing_from_clients)
{
	start_with_peers(OUR_DAEMON, "addr_preload acm_hosts");
	EXPECT_EQ(lid_of("node3"), 3);
	world.revocations = 0;
	for (unsigned int i = 0; i < 3 * ADDRESSES_MAX_OVERHEARD; i++)
		node_claim(50, numbered("junk", i));
	EXPECT_EQ(world.endpoint->addresses.table.count, ADDRESSES_MAX_OVERHEARD + 1);
	EXPECT_EQ(world.revocations + world.adapter.multicasts, 1);

	for (int i = 0; i < 100; i++) {
		struct answer *answer;

		node_claim(50, "node3");
		node_claim(50, "file4");
		node_claim(50, "node2");
		node_withdraw(50, "node3");
		answer = ask(by_address("node3", 0));
		node_claim(50, "node3");
		EXPECT_EQ(outcome(await(answer)), 3);
		EXPECT_EQ(lid_of("file4") + lid_of("node2"), 4 + SELF);
	}
}

Test(addresses, the_hosts_file_outlasts_daemons_and_timeouts_but_not_a_move)
{
	start_with_peers(OUR_DAEMON, "addr_preload acm_hosts");
	world_pass(2 * 24 * 3600 * 1000ULL);
	EXPECT_EQ(lid_of("file3"), 3);
	EXPECT_EQ(world.adapter.multicasts, 0);
	node_withdraw(3, "file3");
	EXPECT_EQ(lid_of("file3"), 3);
	address_move("file3", 4);
	node_claim(4, "file3");
	EXPECT_EQ(lid_of("file3"), 4);
}

Test(addresses, a_neighbour_is_trusted_for_a_second)
{
	world.has_ipoib = world.nodes[3].has_ipoib = world.nodes[4].has_ipoib = true;
	start_with_peers(NO_DAEMON, "");
	address_move("10.9.9.9", 3);
	cr_assert_lt(delay_of(by_address("10.9.9.9", 0)), 15);
	world_pass(1000);
	EXPECT_EQ(lid_of("10.9.9.9"), 3);
	EXPECT_EQ(world.adapter.probes, 2);
	EXPECT_EQ(world.adapter.multicasts, 2);

	address_move("10.9.9.9", 4);
	world.needs_rediscovery = true;
	world_pass(1000);
	cr_assert_lt(delay_of(by_address("10.9.9.9", 0)), 200);
	EXPECT_EQ(lid_of("10.9.9.9"), 4);
	address_move("10.9.9.9", 0);
	world_pass(1000);
	EXPECT_EQ(lid_of("10.9.9.9"), TIMED_OUT);
}

Test(addresses, a_neighbour_heard_before_a_move_does_not_undo_it)
{
	world.has_ipoib = true;
	start_with_peers(OUR_DAEMON, "");
	address_move("10.9.9.9", 4);
	EXPECT_EQ(lid_of("10.9.9.9"), 4);
	kernel_says("10.9.9.9", 3);
	EXPECT_EQ(lid_of("10.9.9.9"), 4);

	/* The kernel may also be right, and is believed when it says so again. */
	world.nodes[5].daemon = NO_DAEMON;
	world.nodes[5].has_ipoib = true;
	address_move("10.9.9.9", 5);
	kernel_says("10.9.9.9", 5);
	cr_assert_lt(delay_of(by_address("10.9.9.9", 0)), 1000);
	EXPECT_EQ(lid_of("10.9.9.9"), 5);
}

Test(addresses, only_a_peer_that_announces_is_trusted_for_longer)
{
	world.has_ipoib = world.nodes[3].has_ipoib = world.nodes[4].has_ipoib = true;
	world.nodes[3].daemon = OUR_DAEMON;
	world.nodes[4].daemon = STOCK_DAEMON;
	world_start("");
	EXPECT_EQ(lid_of("10.0.0.3") + lid_of("10.0.0.4"), 7);
	world_pass(1000);
	EXPECT_EQ(delay_of(by_address("10.0.0.3", 0)), 0);
	cr_assert_leq(resolve(by_address("10.0.0.4", 0))->lease_ms, 1000);
	EXPECT_EQ(world.adapter.probes, 3);
}

Test(addresses, a_stock_peer_that_the_kernel_cannot_find_is_not_sought_every_second)
{
	world.has_ipoib = true;
	start_with_peers(STOCK_DAEMON, "");
	for (int second = 0; second < 20; second++) {
		EXPECT_EQ(lid_of("10.0.0.3"), 3);
		world_pass(1000);
	}
	EXPECT_EQ(world.adapter.multicasts, 1);
}

Test(addresses, without_the_qkey_the_rest_still_works)
{
	world.has_ipoib = world.nodes[3].has_ipoib = true;
	world.adapter.qp_error = EPERM;
	world_open("");
	EXPECT_EQ(outcome(ask(by_address("node3", 0))), NO_DATA);
	EXPECT_EQ(lid_of("10.0.0.3") + lid_for(by_lid(10)), 13);
	cr_assert_leq(delay_of(by_address("10.0.0.9", 0)), 1500);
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

	world.has_ipoib = world.nodes[3].has_ipoib = true;
	start_with_peers(STOCK_DAEMON, "route_prot acm");
	answer = resolve(by_address("10.0.0.3", 0));
	cr_assert(outcome(answer) == 3 && answer->path.mtu == 0x85 && answer->path.rate == 0x87);
	EXPECT_EQ(lid_of("node4") + lid_of("node5"), 9);
	node_plug(4, 500);
	EXPECT_EQ(lid_of("node4"), 500);
	world.nodes[4].lid = 501;
	sa_restart();
	EXPECT_EQ(lid_of("node4"), 501);
	EXPECT_EQ(world.sa.path_queries, 0);
	node_unplug(5);
	EXPECT_EQ(lid_of("node5"), TIMED_OUT);

	/* What a peer says never reaches a caller who asks by LID or GID, nor outweighs the SA. */
	EXPECT_EQ(resolve(by_gid(4))->path.mtu, 0x84);
	world.nodes[4].lid = 502;
	node_claim(4, "node4");
	world.nodes[4].lid = 501;
	EXPECT_EQ(lid_of("node4"), 501);
}

Test(addresses, requests_for_our_addresses_are_answered)
{
	world_start("");
	node_ask(3, "nobody");
	EXPECT_EQ(world.adapter.unicasts, 0);
	node_ask(3, "10.0.0.2");
	cr_assert(world.adapter.last.kind == PEER_RESPONSE && world.adapter.last.tid == 77);
	cr_assert(world.adapter.last.group_count == 1 && !world.adapter.last.source.type);
	EXPECT_EQ(world.adapter.last_target.dlid, 3);
	EXPECT_EQ(lid_of("node3"), 3);
	EXPECT_EQ(world.totals[ACM_CNTR_ADDR_QUERY], 0);
}

Test(addresses, an_old_handle_serves_until_a_new_one_can_be_made)
{
	world_start("");
	node_ask(3, "node2");
	world.nodes[3].lid = 500;
	world.adapter.refuses_handles = true;
	node_ask(3, "node2");
	node_ask(4, "node2");
	EXPECT_EQ(world.adapter.unicasts, 2);
	EXPECT_EQ(world.adapter.last_target.dlid, 3);
	world.adapter.refuses_handles = false;
	node_ask(3, "node2");
	EXPECT_EQ(world.adapter.last_target.dlid, 500);
}

Test(addresses, answers_that_cannot_leave_do_not_block_requests)
{
	world_start("send_depth 2");
	world.adapter.holds_sends = true;
	world.adapter.posted_sends = 0;
	for (unsigned int i = 0; i < 10000; i++)
		node_ask(1024 + i, "node2");
	EXPECT_EQ(world.adapter.posted_sends, 2);
	cr_assert_lt(world.adapter.objects, 2200);
	ask(by_address("nobody", 0));
	EXPECT_EQ(world.adapter.posted_sends, 3);
}

Test(addresses, changes_are_told_twice_at_a_bounded_rate)
{
	static void *addresses[16384];
	void *link_local;

	start_with_peers(NO_DAEMON, "");
	world.adapter.announcements = 0;
	link_local = world_add_address("fe80::2");
	for (unsigned int i = 0; i < ARRAY_SIZE(addresses); i++)
		addresses[i] = world_add_address(numbered("alias", i));
	world_pass(5000);
	cr_assert_leq(world.adapter.announcements, 16 + 5 * 200);
	world_pass(200 * 1000);
	EXPECT_EQ(world.adapter.announcements, 2 * ARRAY_SIZE(addresses));
	cr_assert(!world.adapter.last.is_started && world.adapter.last.announces);
	ARRAY_FOREACH(address, addresses, ARRAY_SIZE(addresses)) {
		world.provider->remove_address(*address);
		world_pass((address - addresses) % 16 == 0);
	}
	world_pass(5000);
	EXPECT_EQ(world.adapter.withdrawals, 1024 / 100 + 3);
	world.provider->remove_address(link_local);
	world_close();
	EXPECT_EQ(world.adapter.withdrawals, 1024 / 100 + 4);
	EXPECT_EQ(world.adapter.multicasts, 0);
}

Test(addresses, recv_depth_is_cut_to_what_the_adapter_has)
{
	world_start("recv_depth 16384\nsend_depth 1");
	EXPECT_EQ(world.adapter.recv_depth, 1024);
}

Test(addresses, failed_joins_are_retried)
{
	world.sa.refuses_joins = true;
	start_with_peers(STOCK_DAEMON, "");
	EXPECT_EQ(lid_for(by_lid(3)), 3);
	EXPECT_EQ(lid_of("node3"), TIMED_OUT);
	world_pass(600 * 1000);
	cr_assert_lt(world.sa.joins, 40);
	EXPECT_EQ(world.warnings, 1);
	world.sa.refuses_joins = false;
	world_pass(64 * 1000);
	EXPECT_EQ(world.adapter.attached_mlid, 0xc001);
	EXPECT_EQ(lid_of("node3"), 3);

	/* The old group is kept until there is a handle for the new one. */
	world.sa.mlid = 0xc005;
	world.adapter.refuses_handles = true;
	sa_restart();
	world_pass(5000);
	cr_assert(world.adapter.attached_mlid == 0xc001 && !groups_are_ready(world.endpoint));
	world.adapter.refuses_handles = false;
	EXPECT_EQ(lid_of("node4"), 4);
	EXPECT_EQ(world.adapter.attached_mlid, 0xc005);
}

Test(addresses, the_link_survives_little_memory_long_packets_and_failure)
{
	const uint8_t oversized[2 * PEER_PACKET_SIZE] = {0};

	world.adapter.lockable_bytes = 64 * 1024;
	start_with_peers(STOCK_DAEMON, "");
	for (int i = 0; i < 1000; i++) {
		adapter_receive(&(struct sender){.lid = 3}, oversized, sizeof(oversized));
		world_pass(0);
	}
	EXPECT_EQ(lid_of("node3"), 3);
	adapter_fail();
	EXPECT_EQ(lid_of("node4"), 4);
}
