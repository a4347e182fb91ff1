/* What one node costs the SA. With no daemon, each look-up costs one request and one packet. */
#include "checks.h"

WORLD_SUITE(budget);

enum {
	HOSTS = 1000,
	HOUR_MS = 3600 * 1000,
};

static void start(unsigned int hosts, const char *options)
{
	world.size = hosts;
	world_start(options);
	/* The largest LID stands for the size of the subnet. */
	resolve(by_gid(hosts));
}

static size_t requests_for_job(unsigned int last, uint64_t service_id)
{
	const size_t before = world.sa.requests;

	job(3, last, service_id);
	return world.sa.requests - before;
}

static void check_a_day_of_jobs(uint64_t service_id)
{
	start(HOSTS, "");
	cr_assert_leq(requests_for_job(HOSTS, service_id), 130, "the first job");
	for (int again = 0; again < 3; again++) {
		world_pass(3 * 60 * 1000);
		cr_assert_leq(requests_for_job(HOSTS, service_id), 8, "within 10 minutes");
	}
	EXPECT_EQ(world.sa.table_queries, 1);
	world_pass(HOUR_MS);
	cr_assert_leq(requests_for_job(HOSTS, service_id), 20, "after an idle hour");
	sa_restart();
	cr_assert_leq(requests_for_job(HOSTS, service_id), 20, "after a new SM");
	world_flap();
	cr_assert_leq(requests_for_job(HOSTS, service_id), 20, "after a flap");

	sa_restart();
	world_pass(1000);
	EXPECT_EQ(requests_for_job(3, service_id), 1);
	EXPECT_EQ(world.sa.table_queries, 4);
}

Test(budget, a_day_of_all_to_all_jobs)
{
	check_a_day_of_jobs(0);
}

Test(budget, the_same_with_qos_on_one_port_number)
{
	world.sa.has_qos = true;
	check_a_day_of_jobs(0x1061c06);
	EXPECT_EQ(sl_for(by_service(900, 0x1061c06)), 6);
}

Test(budget, a_job_again_on_a_small_subnet_gets_no_table)
{
	start(NODES - 1, "");
	requests_for_job(NODES - 1, 0);
	world.sa.table_queries = 0;
	for (int again = 0; again < 10; again++) {
		world_pass(again * 10 * 1000 + 1500);
		cr_assert_leq(requests_for_job(NODES - 1, 0), 8);
	}
	EXPECT_EQ(world.sa.table_queries, 0);
}

Test(budget, ranks_that_ask_at_once_wait_for_one_table_even_at_a_slow_sa)
{
	start(HOSTS, "");
	world.sa.latency_ms = 900;
	for (unsigned int i = 0; i < 6 * HOSTS; i++)
		ask(by_gid(3 + i % (HOSTS - 2)));
	world_pass(900);
	cr_assert(!world.unanswered && world.sa.path_queries <= 130 && world.sa.table_queries == 1);
}

/* At random times, to random peers, for an hour. */
static void check_trickle(unsigned int hosts, unsigned int per_second, bool is_mute)
{
	uint64_t seed = hosts + per_second;
	size_t look_ups = 0;

	world_reset();
	world.is_mute = is_mute;
	start(hosts, "");
	job(3, hosts, 0);
	sa_restart();
	world.sa.packets = 0;
	for (const uint64_t end_ms = world.now_ms + HOUR_MS / per_second; world.now_ms < end_ms;) {
		const unsigned int node = 3 + dice(&seed, hosts - 2);

		EXPECT_EQ(lid_for(by_gid(node)), node);
		cr_assert_leq(world.sa.packets, 1.2 * ++look_ups, "%u hosts, %u a second", hosts,
			      per_second);
		world_pass(dice(&seed, 2000 / per_second));
	}
	world_close();
}

Test(budget, a_trickle_never_costs_more_than_no_daemon)
{
	static const unsigned int sizes[] = {64, 240, 1000}, rates[] = {1, 3, 10};

	ARRAY_FOREACH(hosts, sizes, ARRAY_SIZE(sizes))
		ARRAY_FOREACH(rate, rates, ARRAY_SIZE(rates)) {
			check_trickle(*hosts, *rate, false);
			check_trickle(*hosts, *rate, true);
		}
}

/* Each burst is as long as it takes to get a table, which is then left unused. */
Test(budget, the_worst_workload_costs_twice_what_no_daemon_does)
{
	size_t look_ups = 0;

	world.sa.has_qos = true;
	start(HOSTS, "");
	for (uint64_t service_id = 1; service_id <= 30; service_id++) {
		const size_t tables = world.sa.table_queries;

		for (unsigned int node = 3; world.sa.table_queries == tables; node++, look_ups++)
			EXPECT_EQ(lid_for(by_service(node, service_id)), node);
		cr_assert_leq(world.sa.packets, 2 * look_ups + HOSTS / 3);
	}
}

Test(budget, ephemeral_ports_get_no_table_under_qos)
{
	world.sa.has_qos = true;
	start(HOSTS, "");
	for (unsigned int node = 3; node < HOSTS; node++)
		resolve(by_service(node, 0x1068000 + node));
	EXPECT_EQ(world.sa.packets, HOSTS - 2);
}

Test(budget, a_small_job_fetches_no_table_and_the_option_none_at_all)
{
	start(NODES - 1, "");
	job(3, 21, 0);
	world_close();
	start(HOSTS, "sa_tables no");
	job(3, HOSTS, 0);
	EXPECT_EQ(world.sa.table_queries, 0);
}

Test(budget, tables_go_on_after_most_hosts_were_switched_off)
{
	start(NODES - 1, "");
	job(3, NODES - 1, 0);
	for (unsigned int node = 25; node < NODES; node++)
		world.nodes[node].lid = 0;
	world_pass(HOUR_MS);
	job(3, 24, 0);
	for (unsigned int node = 25; node < NODES; node++)
		world.nodes[node].lid = node;
	world_pass(HOUR_MS);
	cr_assert_leq(requests_for_job(NODES - 1, 0), 21);
	EXPECT_EQ(world.sa.table_queries, 3);
}

static void drop_tables(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE_RESP)
		reply->umad.status = ETIMEDOUT;
}

Test(budget, a_dropped_table_delays_requests_once_in_10_minutes)
{
	uint64_t began_ms;

	world.sa.tamper = drop_tables;
	start(HOSTS, "");
	began_ms = world.now_ms;
	for (int round = 0; round < 10; round++) {
		job(3, HOSTS, 0);
		world.extensions->cache_flush(world.endpoint, NULL);
	}
	cr_assert_leq(world.now_ms - began_ms, 10 * HOSTS * SA_LATENCY_MS + 500);
	cr_assert(world.sa.table_queries == 1 && world.warnings == 1);
	world.sa.tamper = NULL;
	world_pass(10 * 60 * 1000);
	cr_assert_leq(requests_for_job(HOSTS, 0), 130);
}

Test(budget, checks_are_one_a_second_on_a_host_and_a_thousand_on_the_subnet)
{
	static const unsigned int sizes[] = {300, 10000};

	ARRAY_FOREACH(hosts, sizes, ARRAY_SIZE(sizes)) {
		const size_t earned = 100 / MAX(*hosts / 1000, 1);

		start(*hosts, "");
		job(3, 300, 0);
		world_pass(5000);
		world.sa.requests = 0;
		for (const uint64_t end_ms = world.now_ms + 100 * 1000; world.now_ms < end_ms;) {
			job(3, 300, 0);
			world_pass(500);
		}
		cr_assert(world.sa.requests >= earned && world.sa.requests <= earned + 5, "%zu",
			  world.sa.requests);
		world_close();
	}
}

Test(budget, route_preload_sa_fetches_a_table_for_each_sm)
{
	world_open("route_preload sa");
	for (int round = 1; round <= 2; round++) {
		job(3, NODES - 1, 0);
		cr_assert(world.sa.table_queries == (size_t)round && !world.sa.path_queries);
		world.nodes[11].lid = 500;
		sa_restart();
	}
}

static void refuse_tables(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE_RESP)
		reply->sa_mad.mad_hdr.status = htobe16(UMAD_SA_STATUS_NO_RESOURCES << 8);
}

Test(budget, a_refused_preload_is_given_up)
{
	world.sa.tamper = refuse_tables;
	world_open("route_preload sa");
	EXPECT_EQ(delay_of(by_lid(10)), 2 * SA_LATENCY_MS);
	world_pass(HOUR_MS);
	EXPECT_EQ(world.sa.table_queries, 3);
}
