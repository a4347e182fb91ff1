/* Whose word counts: the preload files, the SA, the holder's daemon and the kernel. */
#include "checks.h"

WORLD_SUITE(authority);

static void start_with_two_rails(enum daemon_kind daemon)
{
	world.has_ipoib = true;
	world.nodes[3] =
		(struct node){.lid = 3, .daemon = daemon, .has_ipoib = true, .arp_rail = 4};
	world_start("");
}

Test(authority, the_holder_outranks_the_rail_that_answers_arp)
{
	start_with_two_rails(OUR_DAEMON);
	for (int second = 0; second < 60; second++) {
		const struct answer *answer = resolve(by_address("10.0.0.3", 0));

		cr_assert(outcome(answer) == 3 && !answer->trace.is_contested);
		if (second % 7 == 0)
			kernel_says("10.0.0.3", 4);
		world_pass(1000);
	}
	EXPECT_EQ(world.adapter.multicasts, 1);
	EXPECT_EQ(world.events[ACM_EVENT_ADDRESS_MOVED], 0);
}

Test(authority, a_stock_holder_is_contested_until_the_kernel_agrees)
{
	const struct answer *answer;

	start_with_two_rails(STOCK_DAEMON);
	for (int step = 0; step < 4; step++) {
		world.nodes[3].arp_rail = step == 0 ? 4 : 0;
		world.nodes[3].has_ipoib = step != 2;
		answer = resolve(by_address("10.0.0.3", 0));
		cr_assert(outcome(answer) == 3 && answer->trace.is_contested == !(step % 2));
		world_pass(1000);
	}
	EXPECT_EQ(world.adapter.multicasts, 1);
}

Test(authority, the_kernel_takes_over_from_a_silent_holder_and_gives_way_to_a_late_one)
{
	start_with_two_rails(OUR_DAEMON);
	EXPECT_EQ(lid_of("10.0.0.3"), 3);
	world.nodes[3].daemon = NO_DAEMON;
	kernel_says("10.0.0.3", 4);
	cr_assert_lt(delay_of(by_address("10.0.0.3", 0)), 150);
	EXPECT_EQ(lid_of("10.0.0.3"), 4);
	world.nodes[3].daemon = OUR_DAEMON;
	world_pass(150);
	EXPECT_EQ(lid_of("10.0.0.3"), 3);
	EXPECT_EQ(world.events[ACM_EVENT_ADDRESS_MOVED], 2);
}

Test(authority, one_withdrawal_covers_all_that_a_peer_has_dropped)
{
	world.nodes[3].daemon = OUR_DAEMON;
	world_start("");
	for (unsigned int i = 0; i < 20; i++) {
		node_claim(3, numbered("alias", i));
		EXPECT_EQ(lid_of(numbered("alias", i)), 3);
	}
	EXPECT_EQ(lid_of("node3"), 3);
	node_withdraw(3, "alias19");
	for (unsigned int i = 0; i < 20; i++)
		EXPECT_EQ(lid_of(numbered("alias", i)), TIMED_OUT);
	EXPECT_EQ(lid_of("node3"), 3);
}

Test(authority, an_ip_is_found_after_its_holder_dies_without_a_word)
{
	world.has_ipoib = world.nodes[4].has_ipoib = true;
	world.nodes[3] =
		(struct node){.lid = 3, .daemon = OUR_DAEMON, .extra = key_parse("10.9.9.9")};
	world_start("sa_notices no");
	EXPECT_EQ(lid_of("10.9.9.9"), 3);
	world.nodes[4].extra = world.nodes[3].extra;
	world.nodes[3] = (struct node){0};
	world_pass(5000);
	EXPECT_EQ(lid_of("10.9.9.9"), 4);
}

static int sl_of(unsigned int node)
{
	return be16toh(resolve(by_gid(node))->path.qosclass_sl);
}

Test(authority, both_files_survive_a_flush)
{
	const struct acm_key name = key_parse("file11");

	world_start("addr_preload acm_hosts\nroute_preload opensm_full_v1");
	EXPECT_EQ(lid_of("file10"), 10);
	world.extensions->cache_flush(world.endpoint, NULL);
	EXPECT_EQ(lid_of("file10") + sl_of(10), 10 + 5);
	EXPECT_EQ(world.sa.path_queries + world.adapter.multicasts, 0);
	/* Flushed by itself, a path from the file is checked. */
	world.extensions->cache_flush(world.endpoint, &name);
	EXPECT_EQ(lid_of("file11") + sl_of(11), 11 + 0);
	EXPECT_EQ(world.hosts_file_reads, 1);
}

Test(authority, a_reload_changes_what_the_files_say_and_keeps_the_rest)
{
	world_start("addr_preload acm_hosts\nroute_preload opensm_full_v1");
	EXPECT_EQ(lid_of("file10") + lid_for(by_lid(1024)), 10 + 1024);
	world.wants_fresh = true;
	EXPECT_EQ(sl_of(12), 0);
	world.wants_fresh = false;
	world.hosts_file_shift = 1;
	world.route_file_sl = 6;
	world.extensions->reload_files();
	EXPECT_EQ(lid_of("file10"), 11);
	EXPECT_EQ(sl_of(11) + sl_of(12), 6 + 0);
	EXPECT_EQ(delay_of(by_lid(1024)), 0);
}

Test(authority, a_route_file_never_brings_an_old_lid_back)
{
	for (int way = 0; way < 2; way++) {
		world.nodes[10].lid = 10;
		world_start("route_preload opensm_full_v1");
		if (way) {
			world.nodes[10].lid = 200;
			sa_restart();
		} else {
			node_plug(10, 200);
		}
		EXPECT_EQ(lid_for(by_gid(10)), 200);
		world.extensions->cache_flush(world.endpoint, NULL);
		world.extensions->reload_files();
		EXPECT_EQ(lid_for(by_gid(10)), 200);
		world_flap();
		world.extensions->reload_files();
		EXPECT_EQ(lid_for(by_gid(10)), 200);
		world_close();
	}
}

Test(authority, a_route_file_says_nothing_of_partitions)
{
	world.pkey = 0x8010;
	world_start("route_preload opensm_full_v1");
	EXPECT_EQ(sl_of(10), 0);
}

static size_t rows_for(struct acm_key destination)
{
	struct acm_cache_entry row;
	uint64_t cursor = 0;
	size_t count = 0;

	do
		count += world.extensions->cache_find(world.endpoint, &destination, &cursor, &row,
						      1);
	while (cursor);
	return count;
}

Test(authority, a_destination_finds_its_address_and_its_paths)
{
	const union ibv_gid gid = node_gid(10);

	world_start("addr_preload acm_hosts");
	for (unsigned int node = 5; node < 15; node++)
		resolve(by_gid(node));
	kernel_says("10.0.0.10", 10);
	EXPECT_EQ(rows_for(key_parse("10.0.0.10")), 2);
	EXPECT_EQ(rows_for(key_parse("file10")), 2);
	EXPECT_EQ(rows_for(key_parse("file30")), 1);
	EXPECT_EQ(rows_for(key_parse("node2")), 1);
	EXPECT_EQ(rows_for(key_parse("nobody")), 0);
	EXPECT_EQ(rows_for(key_make(ACM_EP_INFO_ADDRESS_IP6, &gid)), 3);
	EXPECT_EQ(rows_for(key_make(ACM_EP_INFO_LID, "\0\x0a")), 3);
}
