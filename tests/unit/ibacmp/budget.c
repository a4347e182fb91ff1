/* What the provider costs the SA: tables, subscriptions and routine checks. */
#include "checks.h"

WORLD_SUITE(budget);

enum {
	FIRST = 1024, /* the job's peers have the LIDs from here on */
	PEERS = 900,
};

/* Returns the number of requests that the SA got meanwhile. */
static size_t job(unsigned int peers, unsigned int step)
{
	const size_t before = world.sa.path_queries + world.sa.table_queries;

	for (unsigned int i = 0; i < peers; i++)
		EXPECT_EQ(lid_for(by_gid(FIRST + i * step)), FIRST + i * step);
	return world.sa.path_queries + world.sa.table_queries - before;
}

static void start_large(const char *options)
{
	world.sa.more_rows = PEERS;
	world_start(options);
}

Test(budget, a_day_of_all_to_all_jobs)
{
	const size_t most_for_first = (FIRST + PEERS) / 8 + 1;

	start_large("route_preload none");
	cr_assert_leq(job(PEERS, 1), most_for_first);
	EXPECT_EQ(world.sa.table_queries, 1);
	EXPECT_EQ(world.sa.subscribed, 0);
	world_pass(35 * 1000);
	cr_assert_leq(job(PEERS, 1), 8);
	world_pass(3600 * 1000);
	cr_assert_leq(job(PEERS, 1), 8);
	sa_restart();
	world_pass(1000);
	EXPECT_EQ(job(PEERS, 1), 1);
	world_flap();
	world_pass(1000);
	EXPECT_EQ(job(PEERS, 1), 1);
	world_pass(2 * 24 * 3600 * 1000ULL);
	EXPECT_EQ(job(PEERS, 1), 1);
	EXPECT_EQ(world.sa.subscribed + world.sa.needless_unsubscribes, 0);
}

Test(budget, a_small_job_fetches_no_table_and_the_option_none_at_all)
{
	start_large("");
	for (unsigned int node = 3; node < 23; node++)
		resolve(by_gid(node));
	EXPECT_EQ(world.sa.table_queries, 0);
	world_close();
	start_large("sa_tables no");
	EXPECT_EQ(job(PEERS, 1), PEERS);
}

Test(budget, on_a_very_large_subnet_tables_are_spread_after_a_new_sm_too)
{
	world.sa.more_rows = 9000;
	world_start("");
	job(9000, 1);
	sa_restart();
	world_pass(1000);
	cr_assert_geq(job(9000, 1), 10000 / 16);
	EXPECT_EQ(world.sa.table_queries, 2);
}

static void drop_tables(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE_RESP)
		reply->umad.status = ETIMEDOUT;
}

Test(budget, a_dropped_table_delays_requests_once_for_each_sm)
{
	start_large("");
	world.sa.tamper = drop_tables;
	for (size_t sm = 1; sm <= 2; sm++) {
		size_t delayed = 0;

		for (unsigned int lid = FIRST; lid < FIRST + PEERS; lid++) {
			const uint64_t delay = delay_of(by_lid(lid));

			cr_assert_leq(delay, 501);
			delayed += delay > SA_LATENCY_MS;
			EXPECT_EQ(lid_for(by_lid(lid)), lid);
			world_pass(20);
		}
		EXPECT_EQ(delayed, 1);
		EXPECT_EQ(world.sa.table_queries, sm);
		sa_restart();
	}
}

Test(budget, one_check_and_one_table_follow_a_new_policy)
{
	world_start("");
	for (unsigned int node = 3; node < NODES; node++)
		resolve(by_gid(node));
	for (unsigned int node = 1; node < NODES; node++)
		world.nodes[node].sl = 3;
	world_pass(30 * 1000);
	world.sa.path_queries = world.sa.table_queries = 0;
	for (unsigned int node = 3; node < NODES; node++)
		EXPECT_EQ(be16toh(resolve(by_gid(node))->path.qosclass_sl), 3);
	EXPECT_EQ(world.sa.path_queries, 1);
	EXPECT_EQ(world.sa.table_queries, 1);
	EXPECT_EQ(world.events[ACM_EVENT_STALE_PATH], 1);
}

static uint64_t oldest_path_ms(void)
{
	uint64_t oldest = 0;

	TABLE_FOREACH_SAFE(link, &world.endpoint->paths.by_gid)
		oldest =
			MAX(oldest,
			    stamp_age_ms(CONTAINER_OF(link, struct path_entry, gid_link)->checked));
	return oldest;
}

static void use_in_a_fixed_order(const char *options)
{
	world_start(options);
	for (int round = 0; round < 5 * 300; round++) {
		for (unsigned int lid = 10; lid < 50; lid++)
			EXPECT_EQ(lid_for(by_lid(lid)), lid);
		world_pass(200);
		cr_assert_lt(oldest_path_ms(), 90 * 1000);
	}
	cr_assert_leq(world.sa.path_queries + world.sa.table_queries, 40 + 8 + 300 + 2);
}

Test(budget, checks_come_round_to_every_path_in_use)
{
	use_in_a_fixed_order("sa_tables no");
}

Test(budget, checks_add_up_to_a_table_that_renews_every_path)
{
	use_in_a_fixed_order("");
}

Test(budget, a_large_subnet_has_a_thousand_checks_a_second_in_all)
{
	world_start("sa_tables no");
	resolve(by_lid(10000));
	job(100, 1);
	world.sa.path_queries = 0;
	for (int second = 0; second < 200; second++) {
		world_pass(1000);
		job(100, 1);
	}
	cr_assert(world.sa.path_queries > 15 && world.sa.path_queries <= 8 + 21, "%zu",
		  world.sa.path_queries);
}

Test(budget, a_subscription_ends_with_the_port_or_when_the_subnet_proves_large)
{
	world_start("");
	cr_assert(world.sa.subscribed == 3 && world.status.subscription == ACM_MEMBERSHIP_ACTIVE);
	world_close();
	EXPECT_EQ(world.sa.subscribed, 0);
	world_start("");
	resolve(by_lid(FIRST));
	cr_assert(!world.sa.subscribed && world.status.subscription == ACM_MEMBERSHIP_UNWANTED);
	world_close();
	world_start("sa_notices yes");
	resolve(by_lid(FIRST));
	EXPECT_EQ(world.sa.subscribed, 3);
	EXPECT_EQ(world.sa.needless_unsubscribes, 0);
}

static void start_among(int nodes, uint16_t own_lid, const char *options)
{
	world.sa.known_nodes = nodes;
	world.nodes[SELF].lid = own_lid;
	world_start(options);
}

Test(budget, a_port_with_a_low_lid_learns_the_size_of_its_subnet_from_the_sa)
{
	static const struct {
		int nodes;
		uint32_t at_most;
	} subnets[] = {{8, 32}, {32, 32}, {33, 64}, {100, 128}, {256, 256}, {1000, 512}};

	ARRAY_FOREACH(subnet, subnets, ARRAY_SIZE(subnets)) {
		start_among(subnet->nodes, SELF, "");
		EXPECT_EQ(subnet_size_at_most(world.port), subnet->at_most);
		EXPECT_EQ(world.sa.subscribed, subnet->nodes <= 256 ? 3 : 0);
		world_close();
	}
	EXPECT_EQ(world.sa.needless_unsubscribes, 0);
}

Test(budget, all_ports_at_once_cannot_cause_more_reports_than_opensm_has_room_for)
{
	static const int sizes[] = {31, 32, 33, 64, 65, 128, 200, 256};

	ARRAY_FOREACH(size, sizes, ARRAY_SIZE(sizes)) {
		int subscribers = 0;

		for (int lid = 1; lid <= *size; lid++) {
			start_among(*size, lid, "");
			subscribers += world.sa.subscribed != 0;
			world_close();
		}
		cr_assert(subscribers && subscribers * *size < 1000, "%d of %d", subscribers,
			  *size);
		cr_assert(*size > 31 || subscribers == *size);
	}
}

Test(budget, a_small_subnet_is_fresh_within_two_seconds_with_no_room_for_reports)
{
	uint64_t seed = 1;

	start_among(100, 100, "");
	EXPECT_EQ(world.sa.subscribed, 0);
	for (int round = 0; round < 200; round++) {
		const unsigned int node = 3 + dice(&seed, NODES - 3), peers = dice(&seed, 60);

		for (unsigned int peer = 3; peer < 3 + peers; peer++)
			EXPECT_EQ(lid_for(by_gid(peer)), peer);
		world_pass(dice(&seed, 2000));
		EXPECT_EQ(lid_for(by_gid(node)), node);
		node_unplug(node);
		world_pass(2000);
		EXPECT_EQ(lid_for(by_gid(node)), NO_DATA);
		node_plug(node, node);
		world_pass(settings.failure_life_ms + 1000);
	}
}

Test(budget, that_freshness_costs_a_busy_host_only_tables_and_a_quiet_one_none)
{
	start_among(100, 100, "");
	for (int tenth = 0; tenth < 300; tenth++, world_pass(100))
		for (unsigned int node = 3; node < NODES; node++)
			EXPECT_EQ(lid_for(by_gid(node)), node);
	cr_assert_leq(world.sa.path_queries, 100 / 8);
	cr_assert_leq(world.sa.table_queries, 30 * 1000 / 1400);

	world_pass(60 * 1000);
	world.sa.path_queries = world.sa.table_queries = 0;
	for (unsigned int node = 3; node < NODES; node++, world_pass(1000))
		EXPECT_EQ(lid_for(by_gid(node)), node);
	EXPECT_EQ(world.sa.path_queries, NODES - 3);
	world_pass(3600 * 1000);
	EXPECT_EQ(world.sa.path_queries, NODES - 3);
	EXPECT_EQ(world.sa.table_queries, 0);
}

static void drop_node_records(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.attr_id == htobe16(UMAD_SA_ATTR_NODE_REC))
		reply->umad.status = ETIMEDOUT;
}

Test(budget, a_table_comes_early_only_where_the_subnet_is_known_to_be_small)
{
	static const struct {
		int nodes;
		bool drops;
		size_t tables;
	} subnets[] = {{63, false, 1}, {63, true, 0}, {200, false, 0}, {1000, false, 0}};

	ARRAY_FOREACH(subnet, subnets, ARRAY_SIZE(subnets)) {
		world.sa.table_queries = 0;
		world.sa.tamper = subnet->drops ? drop_node_records : NULL;
		start_among(subnet->nodes, SELF, "");
		for (unsigned int node = 40; node < 60; node++)
			EXPECT_EQ(lid_for(by_gid(node)), node);
		EXPECT_EQ(world.sa.table_queries, subnet->tables);
		world_close();
	}
}

Test(budget, an_sa_that_drops_node_records_is_asked_three_times)
{
	world_start("");
	const size_t usual = world.sa.requests;

	world_close();
	world.sa.requests = 0;
	world.sa.tamper = drop_node_records;
	world_start("");
	world_pass(3600 * 1000);
	EXPECT_EQ(world.sa.requests, usual + 2);
}

Test(budget, what_an_earlier_run_left_is_cleared_unless_it_is_another_programs)
{
	world.sa.subscribed = 3;
	world.has_no_report_agent = true;
	world_start("");
	cr_assert(world.sa.subscribed == 3 && world.status.subscription == ACM_MEMBERSHIP_FAILED);
	world_close();
	for (int run = 0; run < 2; run++) {
		world_start("sa_notices no");
		EXPECT_EQ(world.sa.subscribed + world.sa.needless_unsubscribes, 0);
		world_close();
	}
}

static void answer_with_an_alias(struct acm_sa_mad *reply)
{
	((struct ibv_path_record *)reply->sa_mad.data)->dlid = htobe16(10);
}

static void answer_with_a_route(struct acm_sa_mad *reply)
{
	((struct ibv_path_record *)reply->sa_mad.data)->flowlabel_hoplimit = htobe32(64);
}

Test(budget, traps_are_trusted_only_for_what_they_report)
{
	world_start("");
	cr_assert_gt(resolve(by_gid(10))->lease_ms, 5000);
	world.sa.tamper = answer_with_an_alias;
	cr_assert_leq(resolve(by_gid(11))->lease_ms, 5000);
	world.sa.tamper = answer_with_a_route;
	cr_assert_leq(resolve(by_gid(12))->lease_ms, 5000);
	world.sa.tamper = NULL;
	world_close();

	world.needs_grh = true;
	world_start("");
	EXPECT_EQ(world.sa.subscribed, 0);
	world_close();
	world_start("sa_notices yes");
	cr_assert_leq(resolve(by_gid(10))->lease_ms, 5000);
}

Test(budget, a_link_local_gid_is_a_cache_hit_under_another_prefix)
{
	const struct ibv_path_record link_local = {.dgid = node_gid(10)};

	world.subnet_prefix = 0xfec0ULL << 48;
	world_start("");
	EXPECT_EQ(lid_for(by_path(link_local, 0)), 10);
	EXPECT_EQ(lid_for(by_path(link_local, ACM_FLAGS_NODELAY)) + lid_for(by_gid(10)), 20);
	EXPECT_EQ(world.sa.path_queries, 1);
}

Test(budget, an_endpoint_with_no_address_costs_nothing_until_it_is_asked)
{
	const struct acm_endpoint other = {.pkey = 0x7fff};
	size_t requests, objects;
	void *context;

	world_start("route_preload sa\naddr_preload acm_hosts");
	requests = world.sa.requests;
	objects = world.adapter.objects;
	cr_assert_eq(world.provider->open_endpoint(&other, world.port, &context), 0);
	world_pass(60 * 1000);
	EXPECT_EQ(world.status.join, ACM_MEMBERSHIP_UNWANTED);
	EXPECT_EQ(world.sa.requests, requests);
	EXPECT_EQ(world.adapter.objects, objects);
	EXPECT_EQ(world.hosts_file_reads, 1);
	cr_assert_lt(sizeof(struct endpoint), 4096);
	world.provider->close_endpoint(context);
}
