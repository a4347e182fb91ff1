/* The rules of docs/freshness.md, one at a time. */
#include "checks.h"

WORLD_SUITE(freshness);

enum {
	PROBE_PATIENCE_MS = 12,
	PROBE_END_MS = 512,
	MINUTE_MS = 60 * 1000,
};

Test(freshness, the_ports_word_lasts_a_second_and_requests_share_a_probe)
{
	struct answer *first;

	world.sa.has_qos = true;
	world_start("");
	EXPECT_EQ(resolve(by_service(10, 1))->lease_ms, 1000 - SA_LATENCY_MS);
	resolve(by_service(10, 2));
	world_pass(1000 - SA_LATENCY_MS - 1);
	EXPECT_EQ(delay_of(by_service(10, 1)) + world.adapter.probes, 0);
	world_pass(1);
	first = ask(by_service(10, 1));
	EXPECT_EQ(sl_for(by_service(10, 2)), 2);
	EXPECT_EQ(first->lease_ms, 1000 - PORT_LATENCY_MS);
	cr_assert(world.adapter.probes == 1 && world.sa.path_queries == 2);
	EXPECT_EQ(world.probe_outcomes[ACM_PROBE_ANSWERED], 1);
}

Test(freshness, a_word_dates_from_its_question_however_late_the_answer_is_read)
{
	world_start("");
	for (int through_probe = 0; through_probe <= 1; through_probe++) {
		struct answer *late;

		if (through_probe) {
			resolve(by_gid(11));
			world_pass(1000);
		}
		late = ask(by_gid(10 + through_probe));
		world.nodes[10 + through_probe].lid = 0;
		world.now_ms += 1000;
		EXPECT_EQ(await(late)->lease_ms, 0);
		EXPECT_EQ(lid_for(by_gid(10 + through_probe)), NO_DATA);
	}
}

Test(freshness, a_port_that_is_silent_for_milliseconds_is_left_to_the_sa)
{
	world_start("");
	job(10, 12, 0);
	world.nodes[10].lid = 0;
	world.nodes[11].lid = 500;
	world.nodes[12].lid = 11;
	world_pass(1000);
	EXPECT_EQ(delay_of(by_gid(10)), PROBE_PATIENCE_MS + SA_LATENCY_MS);
	EXPECT_EQ(lid_for(by_gid(10)), NO_DATA);
	EXPECT_EQ(lid_for(by_gid(11)), 500);
	EXPECT_EQ(lid_for(by_lid(12)), NO_DATA);
	EXPECT_EQ(world.events[ACM_EVENT_STALE_PATH], 3);
}

Test(freshness, only_the_probed_port_can_answer_for_itself)
{
	const struct sender senders[] = {{node_gid(11), 1, 10, 0}, {node_gid(10), 1, 11, 0}};
	struct umad_packet packet = {
		.mad_hdr = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .method = UMAD_METHOD_GET_RESP}};
	struct answer *answer;

	world_start("");
	resolve(by_gid(10));
	world.nodes[10].lid = 0;
	world_pass(1000);
	answer = ask(by_gid(10));
	adapter_receive(&(struct sender){node_gid(10), 1, 10, 0}, &packet, sizeof(packet));
	packet.mad_hdr.tid = htobe64(world.endpoint->paths.prober.last_tid);
	ARRAY_FOREACH(sender, senders, ARRAY_SIZE(senders))
		adapter_receive(sender, &packet, sizeof(packet));
	EXPECT_EQ(outcome(await(answer)), NO_DATA);
}

Test(freshness, slow_ports_are_soon_waited_for)
{
	world.size = 200;
	world_start("sa_tables no");
	job(3, 200, 0);
	world.port_latency_ms = 20;
	world.sa.path_queries = 0;
	world_pass(1000);
	job(3, 150, 0);
	cr_assert_leq(world.sa.path_queries, 20);
}

Test(freshness, probes_in_flight_are_bounded)
{
	world.size = 2000;
	world_start("");
	job(3, 2000, 0);
	world_pass(1000);
	world.adapter.probes = world.sa.requests = 0;
	for (unsigned int node = 3; node <= 2000; node++)
		ask(by_gid(node));
	world_pass(0);
	EXPECT_EQ(world.adapter.probes, 128);
	world_pass(20);
	cr_assert(!world.unanswered && !world.sa.requests && world.adapter.probes == 1998);
}

Test(freshness, a_mute_port_is_waited_for_once_and_may_find_its_voice)
{
	world.nodes[10].is_mute = true;
	world_start("");
	job(9, 10, 0);
	world_pass(1000);
	EXPECT_EQ(delay_of(by_gid(9)) + delay_of(by_gid(10)),
		  PORT_LATENCY_MS + PROBE_PATIENCE_MS + SA_LATENCY_MS);
	world_pass(1000);
	EXPECT_EQ(delay_of(by_gid(10)), SA_LATENCY_MS);
	cr_assert(world.path_status.mute_ports == 1 && !world.path_status.no_port_answers);
	world.nodes[10].is_mute = false;
	for (int second = 0; second < 3; second++) {
		world_pass(1000);
		resolve(by_gid(10));
	}
	cr_assert(world.sa.path_queries == 5 && !world.path_status.mute_ports);
}

Test(freshness, one_lost_probe_does_not_mark_a_port_mute)
{
	world_start("");
	resolve(by_gid(10));
	world_pass(1000);
	world.is_mute = true;
	resolve(by_gid(10));
	world.is_mute = false;
	world_pass(1000);
	EXPECT_EQ(world.path_status.mute_ports, 0);
}

Test(freshness, on_a_mute_subnet_answers_are_right_and_come_as_soon_as_with_no_daemon)
{
	world.size = 1000;
	world.is_mute = true;
	world_start("sa_tables no");
	for (int round = 0; round < 3; round++) {
		const uint64_t began_ms = world.now_ms;

		world.nodes[10].lid = 2000 + round;
		job(3, 1000, 0);
		cr_assert_leq(world.now_ms - began_ms, 998 * SA_LATENCY_MS + 4 * PROBE_PATIENCE_MS);
		world_pass(1000);
	}
	cr_assert(world.path_status.no_port_answers && world.path_status.mute_ports > 900);
	world.is_mute = false;
	resolve(by_gid(3));
	world_pass(1000);
	cr_assert(!world.path_status.no_port_answers && !world.path_status.mute_ports);
}

Test(freshness, with_no_sm_live_and_mute_ports_are_served_and_dead_ones_are_not)
{
	world.nodes[11].is_mute = true;
	world_start("");
	for (int second = 0; second < 2; second++) {
		job(10, 12, 0);
		world_pass(1000);
	}
	job(13, 13, 0);
	world.sa.is_down = true;
	world.nodes[12].lid = world.nodes[13].lid = 0;
	world_pass(60 * MINUTE_MS);
	cr_assert_lt(delay_of(by_gid(10)), 1500, "the daemon gives the kernel up after this");
	for (int minute = 0; minute < 20; minute++) {
		job(10, 11, 0);
		cr_assert_leq(delay_of(by_gid(10)) + delay_of(by_gid(11)), PORT_LATENCY_MS);
		cr_assert_leq(delay_of(by_gid(12)), PROBE_END_MS);
		EXPECT_EQ(lid_for(by_gid(12)) + lid_for(by_gid(13)), 2 * TIMED_OUT);
		world_pass(MINUTE_MS);
	}
}

Test(freshness, with_no_sm_one_lost_probe_does_not_refuse_a_live_port)
{
	struct answer *answer;

	world_start("");
	resolve(by_gid(10));
	world.sa.is_down = true;
	resolve(by_gid(11));
	world.is_mute = true;
	answer = ask(by_gid(10));
	world_pass(0);
	world.is_mute = false;
	EXPECT_EQ(outcome(await(answer)), 10);
	EXPECT_EQ(world.adapter.probes, 2);
}

Test(freshness, a_quiet_host_gets_the_sl_of_5_s_ago_for_the_path_that_it_asks_for)
{
	world.size = 1000;
	world.sa.has_qos = true;
	world_start("");
	for (int round = 0; round < 2; round++) {
		job(3, 1000, 1);
		world_pass(5000);
	}
	world.nodes[40].sl = 2;
	EXPECT_EQ(sl_for(by_service(40, 1)), 3);
	world.nodes[40].sl = 3;
	for (int tenth = 0; tenth < 50; tenth++) {
		resolve(by_service(40, 1));
		world_pass(100);
	}
	EXPECT_EQ(sl_for(by_service(40, 1)), 4);
}

Test(freshness, a_busy_host_gets_no_sl_older_than_10_minutes)
{
	uint64_t changed_ms;

	world.size = 1000;
	world_start("sa_tables no");
	job(3, 1000, 0);
	world.nodes[40].sl = 2;
	changed_ms = world.now_ms;
	while (world.now_ms < changed_ms + 10 * MINUTE_MS) {
		world_pass(4000);
		job(NODES, NODES + 20, 0);
	}
	EXPECT_EQ(sl_for(by_gid(40)), 2);
}

Test(freshness, one_check_that_finds_a_new_sl_ends_the_sas_word_for_all)
{
	world.size = 1000;
	world_start("");
	job(3, 1000, 0);
	world_pass(5000);
	world.sa.sl = 1;
	world.sa.path_queries = world.sa.table_queries = 0;
	for (unsigned int node = 3; node <= 1000; node++)
		EXPECT_EQ(sl_for(by_gid(node)), 1);
	cr_assert(world.sa.path_queries <= 20 && world.sa.table_queries == 1);
}

Test(freshness, an_sa_that_picks_sls_at_random_is_no_change)
{
	world.size = 1000;
	world.sa.picks_sls = true;
	world_start("");
	for (int round = 0; round < 20; round++) {
		job(3, 1000, 0);
		world_pass(5000);
	}
	cr_assert(world.sa.table_queries == 1 && !world.events[ACM_EVENT_STALE_PATH]);
}

Test(freshness, qos_that_comes_unannounced_is_found_by_a_check_or_a_flush)
{
	for (int flushes = 0; flushes <= 1; flushes++) {
		world_reset();
		world_start("");
		EXPECT_EQ(sl_for(by_service(10, 1)) + sl_for(by_service(10, 2)), 0);
		world.sa.has_qos = true;
		if (flushes)
			world.extensions->cache_flush(world.endpoint, NULL);
		else
			world_pass(5000);
		EXPECT_EQ(sl_for(by_service(10, 1)), 1);
		EXPECT_EQ(sl_for(by_service(10, 2)), 2);
		cr_assert(world.status.may_use_qos);
		world_close();
	}
}

Test(freshness, an_idle_provider_never_wakes)
{
	world.nodes[3].has_daemon = world.nodes[4].is_mute = true;
	world_start("");
	for (int round = 0; round < 2; round++) {
		job(3, NODES - 1, 0);
		EXPECT_EQ(lid_of("node3") + lid_of("nobody"), 3 + TIMED_OUT);
		world_pass(1500);
	}
	world.wakeups = 0;
	world_pass(7 * 24 * 60 * (uint64_t)MINUTE_MS);
	EXPECT_EQ(world.wakeups + world.warnings, 0);
}
