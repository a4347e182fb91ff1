/* The hosts file and the route file. */
#include "checks.h"

WORLD_SUITE(files);

static const char both[] = "addr_preload acm_hosts\nroute_preload opensm_full_v1";

Test(files, the_hosts_file_comes_before_daemons_and_never_ages)
{
	const union ibv_gid rival = node_gid(4);
	const struct answer *answer;

	world.nodes[4].has_daemon = true;
	address_move("file3", 4);
	world_start("addr_preload acm_hosts");
	world_pass(2 * 24 * 3600 * 1000ULL);
	node_ask(4, "file3", "nobody");
	EXPECT_EQ(lid_of("file3"), 3);
	EXPECT_EQ(world.adapter.multicasts, 0);
	world.wants_fresh = true;
	answer = resolve(by_address("file3", 0));
	cr_assert(outcome(answer) == 3 && gid_equal(&answer->steps.holder, &rival));
	EXPECT_EQ(lid_of("file5"), 5);
}

Test(files, both_survive_a_flush_and_a_reload_that_cannot_read_them)
{
	world_start(both);
	world.extensions->cache_flush(world.endpoint, NULL);
	world.file_error = -EIO;
	world.extensions->reload_files();
	EXPECT_EQ(sl_for(by_address("file3", 0)), 5);
	cr_assert(!world.sa.path_queries && world.adapter.probes == 1);
}

Test(files, a_reload_changes_what_they_say_and_keeps_what_the_sa_said)
{
	world.nodes[10].sl = 1;
	world_start(both);
	world.wants_fresh = true;
	resolve(by_gid(10));
	world.wants_fresh = false;
	EXPECT_EQ(lid_of("file3"), 3);
	world.hosts_file_shift = 1;
	world.route_file_sl = 6;
	world.extensions->reload_files();
	EXPECT_EQ(lid_of("file3"), 4);
	EXPECT_EQ(sl_for(by_gid(4)), 6);
	EXPECT_EQ(sl_for(by_gid(10)), 1);
}

Test(files, a_route_file_serves_until_the_sa_contradicts_it_and_does_not_come_back)
{
	world.nodes[10].lid = 500;
	world_start(both);
	EXPECT_EQ(sl_for(by_lid(11)) + sl_for(by_gid(12)), 10);
	EXPECT_EQ(lid_for(by_gid(10)), 500);
	cr_assert(world.warnings == 1 && world.sa.path_queries == 1);
	EXPECT_EQ(sl_for(by_gid(13)), 0);
	world_flap();
	world.extensions->reload_files();
	EXPECT_EQ(sl_for(by_gid(14)), 0);
}

Test(files, a_route_file_says_nothing_of_partitions)
{
	world.pkey = 0x8010;
	world_start(both);
	EXPECT_EQ(sl_for(by_gid(10)), 0);
}
