/* Paths by LID and GID: what is asked, what is cached, and when it stops being served. */
#include <malloc.h>

#include "checks.h"

WORLD_SUITE(paths);

static const struct acm_msg *by_service(uint16_t lid, uint64_t service)
{
	return by_path(
		(struct ibv_path_record){.dlid = htobe16(lid), .service_id = htobe64(service)}, 0);
}

static int sl_for(const struct acm_msg *message)
{
	return be16toh(resolve(message)->path.qosclass_sl);
}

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
	for (int i = 0; i < 2 * MAX_BACKGROUND_REQUESTS; i++)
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
	cr_assert_arr_eq(&answer->path, &path, sizeof(path));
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
	node_unplug(10);
	EXPECT_EQ(lid_for(by_lid(42)), NO_DATA);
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

Test(paths, service_ids_count_only_under_qos)
{
	world_start("");
	EXPECT_EQ(be64toh(resolve(by_service(10, 3))->path.service_id), 3);
	EXPECT_EQ(be64toh(resolve(by_service(10, 4))->path.service_id), 4);
	EXPECT_EQ(world.sa.path_queries, 1);

	/* This one is on its way to the old SA, and the next comes before the new one has spoken.
	 */
	struct answer *overtaken = ask(by_service(11, 5));

	world.sa.has_qos = true;
	sa_restart();
	EXPECT_EQ(sl_for(by_service(10, 3)), 3);
	EXPECT_EQ(be16toh(await(overtaken)->path.qosclass_sl), 5);
	world_pass(1000);
	EXPECT_EQ(sl_for(by_service(10, 4)), 4);
	EXPECT_EQ(sl_for(by_lid(10)), 0);
	EXPECT_EQ(sl_for(by_path((struct ibv_path_record){.dlid = htobe16(10),
							  .qosclass_sl = htobe16(7 << 4)},
				 0)),
		  7);
}

Test(paths, notices_end_paths_leases_and_absences)
{
	world_start("");
	EXPECT_EQ(lid_for(by_gid(10)) + lid_for(by_lid(10)) + lid_for(by_lid(11)), 31);
	node_unplug(10);
	EXPECT_EQ(lid_for(by_gid(10)), NO_DATA);
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	EXPECT_EQ(delay_of(by_gid(10)) + delay_of(by_lid(500)) + delay_of(by_lid(11)), 0);
	node_plug(10, 500);
	EXPECT_EQ(lid_for(by_lid(500)), 500);
	EXPECT_EQ(lid_for(by_gid(10)), 500);
}

Test(paths, an_absence_is_brief)
{
	world_start("");
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	world.nodes[10].lid = 500;
	world_pass(5000);
	EXPECT_EQ(lid_for(by_lid(500)), 500);
}

Test(paths, a_reply_that_a_trap_overtakes_is_not_used)
{
	struct answer *by_its_gid, *by_old_lid, *by_new_lid;

	world_start("");
	by_its_gid = ask(by_gid(10));
	by_old_lid = ask(by_lid(10));
	by_new_lid = ask(by_lid(500));
	node_plug(10, 500);
	EXPECT_EQ(outcome(await(by_its_gid)), 500);
	EXPECT_EQ(outcome(await(by_old_lid)), NO_DATA);
	EXPECT_EQ(outcome(await(by_new_lid)), 500);

	by_its_gid = ask(by_gid(11));
	world.nodes[11].lid = 501;
	sa_restart();
	EXPECT_EQ(outcome(await(by_its_gid)), 501);
}

Test(paths, re_registration_is_spread_unless_a_client_waits)
{
	uint64_t restarted_ms;

	world.nodes[SELF].lid = 8000;
	world_start("sa_notices yes");
	resolve(by_gid(10));
	restarted_ms = world.now_ms;
	sa_restart();
	world_pass(5000);
	cr_assert_geq(world.sa.first_request_ms - restarted_ms, 4000);
	cr_assert(world.sa.subscribed == 3 && world.sa.is_joined);

	world.nodes[10] = (struct node){.lid = 500, .daemon = STOCK_DAEMON};
	sa_restart();
	cr_assert_lt(delay_of(by_address("node10", 0)), 10);
	EXPECT_EQ(lid_for(by_gid(10)), 500);
	EXPECT_EQ(world.sa.subscribed, 3);
}

Test(paths, silent_changes_are_found_at_a_polite_rate)
{
	world_start("sa_tables no");
	for (unsigned int lid = 1024; lid < 2024; lid++)
		resolve(by_lid(lid));
	resolve(by_gid(10));
	world.nodes[10].lid = 500;
	world_pass(30 * 1000);
	world.sa.path_queries = 0;
	EXPECT_EQ(lid_for(by_gid(10)), 500);
	for (unsigned int lid = 1024; lid < 2024; lid++) {
		EXPECT_EQ(lid_for(by_lid(lid)), lid);
		world_pass(10);
	}
	cr_assert(world.sa.path_queries >= 10 && world.sa.path_queries <= 8 + 6);
}

Test(paths, without_notices_paths_in_use_are_checked_sooner)
{
	world_start("sa_notices no");
	EXPECT_EQ(world.sa.subscribed, 0);
	for (unsigned int node = 3; node < NODES; node++)
		cr_assert_leq(resolve(by_gid(node))->lease_ms, 5000);
	for (unsigned int node = 3; node < NODES; node++)
		world.nodes[node].lid += 100;
	for (int second = 0; second <= 30; second++) {
		for (unsigned int node = 3; node < NODES; node++)
			cr_assert(lid_for(by_gid(node)) == (int)node + 100 || second < 30);
		world_pass(1000);
	}
}

Test(paths, cached_answers_flow_while_the_sa_is_away)
{
	uint64_t waited_ms = 0;

	world_start("sa_notices no");
	for (unsigned int node = 3; node < NODES; node++)
		resolve(by_gid(node));
	world.sa.is_down = true;
	for (int round = 0; round < 10; round++) {
		world_pass(60 * 1000);
		for (unsigned int node = 3; node < NODES; node++) {
			waited_ms += delay_of(by_gid(node));
			EXPECT_EQ(lid_for(by_lid(node)), node);
		}
	}
	cr_assert_leq(waited_ms, 8 * 50, "one burst of checks, before the SA counts as silent");
	EXPECT_EQ(lid_for(by_lid(2000)), TIMED_OUT);
	world.sa.is_down = false;
	while (lid_for(by_lid(2000)) == TIMED_OUT) {
		cr_assert_lt(waited_ms += 100, 8 * 50 + SA_TIMEOUT_MS + 500);
		world_pass(100);
	}
}

static void ignore_subscriptions(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.attr_id == htobe16(UMAD_ATTR_INFORM_INFO)) {
		reply->umad.status = ETIMEDOUT;
		world.sa.subscribed = 0;
	}
}

Test(paths, a_path_from_before_the_subscription_is_checked)
{
	world.sa.tamper = ignore_subscriptions;
	world_start("");
	EXPECT_EQ(lid_for(by_gid(10)), 10);
	node_plug(10, 200);
	world.sa.tamper = NULL;
	world_pass(10 * 1000);
	EXPECT_EQ(lid_for(by_gid(10)), 200);
	world_pass(10 * 1000);
	EXPECT_EQ(delay_of(by_lid(200)), 0);
}

Test(paths, an_sa_that_never_subscribes_us_does_not_end_caching)
{
	world.sa.tamper = ignore_subscriptions;
	world_start("");
	for (int second = 0; second < 30; second++) {
		resolve(by_gid(10));
		world_pass(1000);
	}
	cr_assert_gt(resolve(by_gid(11))->lease_ms, 4000);
	EXPECT_EQ(world.warnings, 1);
}

Test(paths, an_idle_provider_never_wakes)
{
	world.nodes[3].daemon = OUR_DAEMON;
	world_start("");
	EXPECT_EQ(lid_of("node3") + lid_of("nobody"), 3 + TIMED_OUT);
	world_pass(1000);
	world.wakeups = 0;
	world_pass(7 * 24 * 3600 * 1000ULL);
	EXPECT_EQ(world.wakeups + world.warnings, 0);
}

Test(paths, route_timeout_ends_a_path_and_its_lease)
{
	world_start("route_timeout 1");
	resolve(by_lid(10));
	world.sa.is_down = true;
	world_pass(59 * 1000);
	EXPECT_EQ(lid_for(by_lid(10)), 10);
	world_pass(1000);
	EXPECT_EQ(lid_for(by_lid(10)), TIMED_OUT);
}

Test(paths, a_route_file_serves_until_the_sa_contradicts_it)
{
	world.nodes[10].lid = 500;
	world_start("route_preload opensm_full_v1");
	EXPECT_EQ(sl_for(by_lid(11)) + sl_for(by_gid(12)), 10);
	EXPECT_EQ(world.sa.path_queries, 0);
	world_pass(30 * 1000);
	EXPECT_EQ(lid_for(by_gid(10)), 500);
	EXPECT_EQ(world.warnings, 1);
	EXPECT_EQ(world.endpoint->paths.by_gid.count, 1);
}

Test(paths, one_table_serves_every_destination)
{
	world_open("route_preload sa");
	for (int round = 1; round <= 2; round++) {
		for (unsigned int node = 3; node < NODES; node++)
			EXPECT_EQ(lid_for(node % 2 ? by_gid(node) : by_lid(node_lid(node))),
				  node_lid(node));
		EXPECT_EQ(world.sa.table_queries, round);
		world.nodes[11].lid = 500;
		sa_restart();
	}
	EXPECT_EQ(world.sa.path_queries, 0);
}

Test(paths, a_table_may_be_short_or_overtaken)
{
	world.sa.table_length = 20;
	world_open("route_preload sa");
	node_plug(10, 500);
	EXPECT_EQ(lid_for(by_gid(10)) + lid_for(by_gid(19)) + lid_for(by_gid(20)), 500 + 19 + 20);
	EXPECT_EQ(world.sa.path_queries, 2);
}

static void refuse_tables(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE_RESP)
		reply->sa_mad.mad_hdr.status = htobe16(UMAD_SA_STATUS_NO_RESOURCES << 8);
}

Test(paths, a_refused_table_is_given_up)
{
	world.sa.tamper = refuse_tables;
	world_open("route_preload sa");
	EXPECT_EQ(delay_of(by_lid(10)), 2 * SA_LATENCY_MS);
	world_pass(3600 * 1000);
	EXPECT_EQ(world.sa.table_queries, 3);
}

Test(paths, all_that_the_daemon_forwards_can_wait_and_are_answered_at_close)
{
	world_start("sa_tables no");
	world.sa.is_down = true;
	for (unsigned int i = 0; i < 17408; i++)
		EXPECT_EQ(outcome(ask(by_lid(1024 + i / 2))), WAITING);
	EXPECT_EQ(world.sa.path_queries, 17408 / 2);
	ask(by_address("nobody", 0));
	world_close();
}

Test(paths, one_user_cannot_crowd_out_another)
{
	struct ibv_path_record path = {0};

	world_start("sa_tables no");
	resolve(by_lid(10));
	world.sa.is_down = true;
	for (unsigned int i = 0; i < 100000; i++) {
		path.dgid = node_gid(0x10000 + i);
		ask(by_path(path, i % 2 ? ACM_FLAGS_NODELAY : 0));
	}
	EXPECT_EQ(world.endpoint->path_lookups.count,
		  (MAX_WAITING_REQUESTS + MAX_BACKGROUND_REQUESTS) / 4 * 3);
	EXPECT_EQ(lid_for(by_lid(11)), LIMITED);
	EXPECT_EQ(lid_for(by_gid(10)), 10);
	world.user++;
	ask(by_path((struct ibv_path_record){.dlid = htobe16(12)}, ACM_FLAGS_NODELAY));
	EXPECT_EQ(world.sa.last_user, user_in_background(world.user));
	EXPECT_EQ(outcome(ask(by_lid(11))), WAITING);
}

Test(paths, invented_questions_never_evict_plain_paths)
{
	world.sa.has_qos = true;
	world_start("sa_tables no");
	for (unsigned int lid = 1024; lid <= LAST_LID; lid++)
		resolve(by_lid(lid));
	for (unsigned int service = 1; service <= 1000; service++)
		resolve(by_service(1024, service));
	EXPECT_EQ(world.endpoint->paths.special_count, PATHS_MAX_SPECIAL_PER_GID);
	for (unsigned int i = 0; i < PATHS_MAX_SPECIAL + 1000; i++)
		EXPECT_EQ(sl_for(by_service(1025 + i % 30000, 1 + i)), (1 + i) % 16);
	EXPECT_EQ(world.endpoint->paths.special_count, PATHS_MAX_SPECIAL);
	EXPECT_EQ(world.endpoint->paths.by_gid.count, PATHS_MAX_SPECIAL + LAST_LID - 1023);
}

#ifndef __SANITIZE_ADDRESS__
Test(paths, a_path_takes_under_100_bytes)
{
	struct path_cache *cache;
	struct mallinfo2 before, after;

	world_start("");
	cache = &world.endpoint->paths;
	before = mallinfo2();
	for (unsigned int lid = 1; lid <= 10000; lid++) {
		struct ibv_path_record question = cache->plain, path;

		question.dlid = htobe16(lid);
		path = question;
		path.dgid = node_gid(lid);
		cr_assert(path_cache_store(cache, &question, &path, ACM_ORIGIN_SA));
	}
	after = mallinfo2();
	cr_assert_lt(after.uordblks + after.hblkhd - before.uordblks - before.hblkhd, 100 * 10000);
}
#endif

Test(paths, listing_shows_each_entry_once_and_flush_forgets)
{
	const struct acm_key name = key_parse("node3"), lid = key_make(ACM_EP_INFO_LID, "\0\x0a");
	const union ibv_gid gid = node_gid(11);
	const struct acm_key as_ip6 = key_make(ACM_EP_INFO_ADDRESS_IP6, &gid);
	size_t origins[ACM_ORIGIN_COUNT] = {0}, lid_sum = 0;
	struct acm_cache_entry rows[3];
	uint64_t cursor = 0;

	world.nodes[3].daemon = OUR_DAEMON;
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
