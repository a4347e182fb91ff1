/* Paths by LID and GID: what is asked, what is cached, and the limits. */
#include "checks.h"

WORLD_SUITE(paths);

Test(paths, counts_as_stock_does)
{
	const uint64_t wanted[ACM_MAX_COUNTER] = {0, 3, 0, 0, 0, 2, 1};
	uint64_t values[ACM_MAX_COUNTER];
	uint8_t count;

	world_start("");
	EXPECT_EQ(lid_for(by_lid(10)), 10);
	EXPECT_EQ(lid_for(by_gid(10)), 10);
	EXPECT_EQ(lid_for(by_gid(11)), 11);
	world.provider->query_perf(world.endpoint, values, &count);
	EXPECT_EQ(count, ACM_MAX_COUNTER);
	for (int i = 0; i < ACM_MAX_COUNTER; i++) {
		EXPECT_EQ(be64toh(values[i]), wanted[i]);
		EXPECT_EQ(world.totals[i], i == ACM_CNTR_RESOLVE ? 0 : wanted[i]);
	}
	EXPECT_EQ(delay_of(by_lid(11)), 0);
	cr_assert(ask(by_lid(11))->is_from_lease);
}

Test(paths, the_first_answer_waits_for_nothing_but_the_sa)
{
	world_open("");
	EXPECT_EQ(delay_of(by_lid(10)), SA_LATENCY_MS);
	EXPECT_EQ(world.adapter.objects, 0);
}

Test(paths, a_lid_and_a_gid_that_disagree)
{
	const struct ibv_path_record pair = {.dlid = htobe16(14), .dgid = node_gid(15)};
	struct answer *confused, *other;

	world_start("");
	confused = ask(by_path(pair, 0));
	other = ask(by_lid(14));
	EXPECT_EQ(outcome(await(confused)), INVALID);
	EXPECT_EQ(outcome(other), 14);
	confused = ask(by_path(pair, 0));
	EXPECT_EQ(outcome(confused), 14);
	EXPECT_EQ(confused->lease_ms, 0);
}

Test(paths, no_delay_fails_at_once_and_fills_the_cache)
{
	const struct ibv_path_record path = {.dlid = htobe16(10)};

	world_start("");
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(outcome(ask(by_path(path, ACM_FLAGS_NODELAY))), NO_DATA);
	EXPECT_EQ(world.sa.last_user, user_in_background(world.user));
	world_pass(SA_LATENCY_MS);
	EXPECT_EQ(outcome(ask(by_path(path, ACM_FLAGS_NODELAY))), 10);
	EXPECT_EQ(world.sa.path_queries, 1);
}

Test(paths, asking_the_sa_passes_the_cache_by)
{
	struct ibv_path_record path = {.dlid = htobe16(10)};
	struct answer *answer;

	world_start("");
	resolve(by_lid(10));
	answer = resolve(by_path(path, ACM_FLAGS_QUERY_SA));
	EXPECT_EQ(be16toh(answer->path.slid), SELF);
	EXPECT_EQ(answer->lease_ms, 0);
	EXPECT_EQ(world.sa.path_queries, 2);
	path.dlid = htobe16(500);
	answer = resolve(by_path(path, ACM_FLAGS_QUERY_SA));
	EXPECT_EQ(outcome(answer), NO_DATA);
}

Test(paths, a_request_with_no_destination_is_not_passed_on)
{
	world_start("");
	EXPECT_EQ(lid_for(by_lid(0)), -ACM_STATUS_EDESTADDR);
	EXPECT_EQ(world.sa.path_queries, 0);
}

Test(paths, with_lmc_a_gid_gets_the_base_lid)
{
	world.lmc = 2;
	world_start("");
	EXPECT_EQ(lid_for(by_lid(42)), 42);
	EXPECT_EQ(lid_for(by_gid(10)), 40);
	EXPECT_EQ(delay_of(by_lid(40)) + delay_of(by_lid(42)), 0);
	world.nodes[10].lid = 0;
	world_pass(1000);
	EXPECT_EQ(lid_for(by_lid(42)), NO_DATA);
}

Test(paths, an_absence_is_brief)
{
	world_start("");
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	world.nodes[10].lid = 500;
	world_pass(5000);
	EXPECT_EQ(lid_for(by_lid(500)), 500);
}

Test(paths, route_timeout_ends_a_path_and_its_lease)
{
	world_start("route_timeout 1");
	resolve(by_lid(10));
	world.sa.is_down = true;
	world_pass(58 * 1000);
	EXPECT_EQ(lid_for(by_lid(10)), 10);
	world_pass(800);
	EXPECT_EQ(lid_for(by_lid(10)), TIMED_OUT);
}

Test(paths, listing_shows_each_entry_once_and_flush_forgets)
{
	const struct acm_key name = key_parse("node3"), lid = key_make(ACM_EP_INFO_LID, "\0\x0a");
	const union ibv_gid gid = node_gid(11);
	const struct acm_key as_ip6 = key_make(ACM_EP_INFO_ADDRESS_IP6, &gid);
	size_t origins[ACM_ORIGIN_COUNT] = {0}, lid_sum = 0;
	struct acm_cache_entry rows[3];
	uint64_t cursor = 0;

	world.nodes[3].has_daemon = true;
	world_start("sa_tables no");
	lid_of("node3");
	for (unsigned int node = 4; node < NODES; node++)
		resolve(by_lid(node));
	do {
		const size_t count = world.extensions->cache_list(world.endpoint, &cursor, rows, 3);

		ARRAY_FOREACH(row, rows, count) {
			origins[row->origin]++;
			lid_sum += row->has_path ? be16toh(row->path.dlid) : 0;
			cr_assert(row->key.type != ACM_EP_INFO_GID ||
				  gid_equal(&row->question.dgid, &row->path.dgid));
		}
	} while (cursor);
	cr_assert(origins[ACM_ORIGIN_LOCAL] == 2 && origins[ACM_ORIGIN_PEER] == 1);
	EXPECT_EQ(origins[ACM_ORIGIN_SA], NODES - 3);
	EXPECT_EQ(lid_sum, NODES * (NODES - 1) / 2);

	EXPECT_EQ(world.extensions->cache_flush(world.endpoint, &name), 2);
	EXPECT_EQ(world.extensions->cache_flush(world.endpoint, &lid), 1);
	EXPECT_EQ(world.extensions->cache_flush(world.endpoint, &as_ip6), 1);
	cr_assert(delay_of(by_lid(10)) && delay_of(by_lid(11)) && !delay_of(by_lid(12)));
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	world.nodes[20].lid = 500;
	EXPECT_EQ(world.extensions->cache_flush(world.endpoint, NULL), NODES - 4);
	EXPECT_EQ(lid_for(by_lid(500)), 500);
}

static void answer_with_lid_10(struct acm_sa_mad *reply)
{
	((struct ibv_path_record *)reply->sa_mad.data)->dlid = htobe16(10);
}

Test(paths, two_gids_can_share_a_lid)
{
	const struct ibv_path_record pair = {.dlid = htobe16(10), .dgid = node_gid(11)};
	union ibv_gid gid = node_gid(10);

	world_start("");
	resolve(by_lid(10));
	world.sa.tamper = answer_with_lid_10;
	EXPECT_EQ(lid_for(by_gid(11)), 10);
	cr_assert(gid_equal(&resolve(by_lid(10))->path.dgid, &gid));
	cr_assert(gid_equal(&resolve(by_path(pair, 0))->path.dgid, &pair.dgid));
}

Test(paths, no_delay_waits_for_a_probe_but_not_for_a_check)
{
	const struct ibv_path_record path = {.dlid = htobe16(10)};

	world_start("");
	resolve(by_lid(10));
	world.sa.latency_ms = 300;
	world.nodes[10].sl = 3;
	world_pass(5000);
	EXPECT_EQ(delay_of(by_path(path, ACM_FLAGS_NODELAY)), PORT_LATENCY_MS);
	world_pass(1500);
	EXPECT_EQ(sl_for(by_path(path, ACM_FLAGS_NODELAY)), 3);
}

Test(paths, service_ids_count_only_under_qos)
{
	struct answer *overtaken;

	world_start("");
	EXPECT_EQ(be64toh(resolve(by_service(10, 3))->path.service_id), 3);
	EXPECT_EQ(be64toh(resolve(by_service(10, 4))->path.service_id), 4);
	cr_assert(world.sa.path_queries == 1 && resolve(by_service(10, 5))->serves_any_service);

	ask(by_service(11, 6));
	overtaken = ask(by_service(11, 5));
	world.sa.has_qos = true;
	sa_restart();
	EXPECT_EQ(sl_for(by_service(10, 3)), 3);
	EXPECT_EQ(be16toh(await(overtaken)->path.qosclass_sl), 5);
	cr_assert(!overtaken->serves_any_service);
	world_pass(1000);
	EXPECT_EQ(sl_for(by_service(10, 4)), 4);
	EXPECT_EQ(sl_for(by_lid(10)), 0);
}

Test(paths, only_listed_service_ids_get_paths_of_their_own)
{
	world.sa.has_qos = true;
	world_start("service_id_routing 0x1001-0x1002 0x2005");
	EXPECT_EQ(sl_for(by_service(10, 0x1000)) + sl_for(by_service(10, 0x1003)), 0);
	cr_assert(world.sa.path_queries == 1 && !resolve(by_service(10, 7))->serves_any_service);
	EXPECT_EQ(sl_for(by_service(10, 0x1001)), 1);
	EXPECT_EQ(sl_for(by_service(10, 0x1002)), 2);
	EXPECT_EQ(sl_for(by_service(10, 0x2005)), 5);
}

Test(paths, the_status_tells_when_many_service_ids_gave_the_same_paths)
{
	world.sa.has_qos = true;
	world_start("");
	for (unsigned int id = 0; id <= 20; id++) {
		job(10, 12, 16 * id);
		world_pass(500);
		EXPECT_EQ(world.path_status.alike_service_ids, id < 16 ? 0 : id);
	}
	resolve(by_service(10, 1));
	world_pass(500);
	EXPECT_EQ(world.path_status.alike_service_ids, 0);
}

Test(paths, a_class_of_zero_reaches_the_sa)
{
	world.sa.has_qos = true;
	world_start("");
	EXPECT_EQ(sl_for(by_gid(10)), 0);
	world.components = ACM_COMPONENT_QOS_CLASS;
	EXPECT_EQ(sl_for(by_gid(10)), 9);
	world.components = ACM_COMPONENT_TRAFFIC_CLASS;
	EXPECT_EQ(sl_for(by_gid(10)), 0);
	cr_assert(world.sa.last_mask & ACM_COMPONENT_TRAFFIC_CLASS);

	/* Without QoS the answer cannot differ, so the kernel shares the plain paths. */
	world.sa.has_qos = false;
	sa_restart();
	resolve(by_gid(10));
	world.components = ACM_COMPONENT_QOS_CLASS;
	EXPECT_EQ(delay_of(by_gid(10)), 0);
}

Test(paths, a_limited_member_gets_the_pkey_that_it_asked_for)
{
	const struct ibv_path_record full = {.dgid = node_gid(10), .pkey = 0xffff};

	world.pkey = 0x7fff;
	world_start("");
	for (int round = 0; round < 2; round++) {
		EXPECT_EQ(be16toh(resolve(by_gid(10))->path.pkey), 0x7fff);
		EXPECT_EQ(be16toh(resolve(by_path(full, 0))->path.pkey), 0xffff);
		world_pass(1000);
	}
}

Test(paths, a_link_local_gid_is_a_cache_hit_under_another_prefix)
{
	struct ibv_path_record link_local = {.dgid = node_gid(10)};

	world.subnet_prefix = 0xfec0000000000001;
	world_start("");
	resolve(by_gid(10));
	EXPECT_EQ(outcome(ask(by_path(link_local, 0))), 10);
}

Test(paths, a_reply_from_before_a_new_sm_or_a_flush_is_not_used)
{
	struct answer *answer;

	world_start("");
	answer = ask(by_gid(11));
	world.nodes[11].lid = 501;
	sa_restart();
	EXPECT_EQ(outcome(await(answer)), 501);
	ask(by_gid(12));
	world.nodes[12].sl = 4;
	world.extensions->cache_flush(world.endpoint, NULL);
	EXPECT_EQ(sl_for(by_gid(12)), 4);
}

Test(paths, re_registration_is_spread_unless_a_client_waits)
{
	uint64_t restarted_ms;

	world.nodes[SELF].lid = 8000;
	world_start("");
	restarted_ms = world.now_ms;
	sa_restart();
	world_pass(5000);
	cr_assert_geq(world.sa.first_request_ms - restarted_ms, 4000);
	cr_assert(world.sa.is_joined && !world.status.may_use_qos);

	world.nodes[10].has_daemon = true;
	sa_restart();
	cr_assert_lt(delay_of(by_address("node10", 0)), 10);
}

Test(paths, all_that_the_daemon_forwards_can_wait_and_are_answered_at_close)
{
	world_start("sa_tables no");
	world.sa.latency_ms = 500;
	for (unsigned int i = 0; i < 16384 + 8192; i++)
		EXPECT_EQ(outcome(ask(by_lid(1024 + i / 2))), WAITING);
	EXPECT_EQ(world.sa.path_queries, (16384 + 8192) / 2);
	ask(by_address("nobody", 0));
	world_close();
}

Test(paths, one_user_cannot_crowd_out_another)
{
	struct ibv_path_record path = {0};

	world_start("sa_tables no");
	for (unsigned int i = 0; i < 100000; i++) {
		path.dgid = node_gid(0x10000 + i);
		ask(by_path(path, i % 2 ? ACM_FLAGS_NODELAY : 0));
	}
	EXPECT_EQ(world.sa.path_queries, (MAX_WAITING_REQUESTS + MAX_BACKGROUND_REQUESTS) / 4 * 3);
	EXPECT_EQ(lid_for(by_lid(11)), LIMITED);
	world.user++;
	ask(by_path((struct ibv_path_record){.dlid = htobe16(12)}, ACM_FLAGS_NODELAY));
	EXPECT_EQ(world.sa.last_user, user_in_background(world.user));
	EXPECT_EQ(lid_for(by_lid(11)), 11);
}

Test(paths, invented_questions_fill_the_cache_only_to_its_limits)
{
	const struct path_cache *cache;

	world.size = 30000;
	world.sa.has_qos = true;
	world_start("sa_tables no");
	cache = &world.endpoint->paths.cache;
	for (unsigned int service = 1; service <= 1000; service++)
		resolve(by_service(10, service));
	EXPECT_EQ(cache->by_gid.count, MAX_PATHS_PER_GID);
	EXPECT_EQ(cache->classes.count, MAX_PATHS_PER_GID);
	for (unsigned int i = 0; i < MAX_PATHS + 1000; i++)
		EXPECT_EQ(sl_for(by_service(NODES + i % 29000, i)), i % 16);
	EXPECT_EQ(cache->by_gid.count, MAX_PATHS);
}

Test(paths, an_endpoint_is_listed_with_both_ages)
{
	const union ibv_gid gid = node_gid(10);
	const struct acm_key key = key_make(ACM_EP_INFO_GID, &gid);
	struct acm_cache_entry rows[2];
	uint64_t cursor = 0;

	world_start("");
	resolve(by_gid(10));
	world_pass(2000 - SA_LATENCY_MS);
	resolve(by_gid(10));
	world_pass(300 - PORT_LATENCY_MS);
	EXPECT_EQ(world.extensions->cache_find(world.endpoint, &key, &cursor, rows, 2), 1);
	EXPECT_EQ(rows[0].age_ms, 2300);
	EXPECT_EQ(world.extensions->port_age_ms(world.endpoint, &rows[0].path), 300);
}
