/* Nobody waits much longer than with no daemon, and failures say why. */
#include "checks.h"

WORLD_SUITE(waits);

static int cause_of(const struct acm_msg *message)
{
	return resolve(message)->trace.cause;
}

Test(waits, an_absent_ip_holds_a_client_briefly_and_the_search_goes_on)
{
	world.has_ipoib = true;
	world_start("");
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 300);
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 0);
	EXPECT_EQ(cause_of(by_address("10.0.0.9", 0)), ACM_CAUSE_NO_HOLDER);
	world.nodes[9].daemon = STOCK_DAEMON;
	world_pass(1000);
	EXPECT_EQ(lid_of("10.0.0.9"), 9);
}

Test(waits, an_ip_that_arp_will_not_be_tried_for_holds_a_client_less_still)
{
	const struct acm_key ip = key_parse("203.0.113.5");
	const struct answer *answer;

	world.has_ipoib = true;
	world_start("");
	answer = ask(by_address("203.0.113.5", 0));
	world.extensions->neighbour_declined(world.endpoint, &ip);
	world_pass(50);
	EXPECT_EQ(outcome(answer), TIMED_OUT);
}

Test(waits, without_ipoib_there_is_no_falling_back)
{
	world_start("");
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 3 * (2000 + 1024));
}

Test(waits, options_set_the_wait_and_how_long_a_failure_is_remembered)
{
	world.has_ipoib = true;
	world_start("client_wait 40\nfailure_timeout 20s\ntimeout 100\nretries 0");
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 40);
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	world.nodes[10].lid = 500;
	world_pass(19 * 1000);
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 0);
	EXPECT_EQ(lid_for(by_lid(500)), NO_DATA);
	world_pass(3000);
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 40);
	EXPECT_EQ(lid_for(by_lid(500)), 500);
}

Test(waits, a_peer_that_has_just_died_holds_a_client_briefly)
{
	world.has_ipoib = true;
	for (enum daemon_kind daemon = NO_DAEMON; daemon <= OUR_DAEMON; daemon++) {
		world.nodes[3] = (struct node){.lid = 3, .daemon = daemon, .has_ipoib = true};
		world_start("");
		EXPECT_EQ(lid_of("10.0.0.3"), 3);
		node_unplug(3);
		EXPECT_EQ(delay_of(by_address("10.0.0.3", 0)), 300);
		EXPECT_EQ(lid_of("10.0.0.3"), TIMED_OUT);
		world_close();
	}
}

Test(waits, a_silent_sa_costs_one_timeout_once_and_service_resumes)
{
	struct answer *by_name;

	world.nodes[3].daemon = OUR_DAEMON;
	world_start("");
	resolve(by_gid(20));
	world.sa.is_down = true;
	by_name = ask(by_address("node3", 0));
	/* librdmacm asks, and then the kernel does. */
	cr_assert_leq(delay_of(by_address("10.0.0.3", 0)) + delay_of(by_gid(3)), 2000);
	EXPECT_EQ(outcome(by_name), WAITING);
	for (int second = 0; second < 100; second++) {
		cr_assert_leq(delay_of(by_gid(4)) + delay_of(by_gid(5)), 100);
		EXPECT_EQ(cause_of(by_gid(4)), ACM_CAUSE_SA_SILENT);
		EXPECT_EQ(lid_for(by_gid(20)), 20);
		world_pass(1000);
	}
	world.sa.is_down = false;
	world_pass(SA_TIMEOUT_MS);
	EXPECT_EQ(lid_for(by_gid(4)), 4);
}

Test(waits, a_slow_sa_is_waited_for)
{
	world_start("");
	world.sa.latency_ms = 1800;
	for (unsigned int node = 3; node < 10; node++)
		EXPECT_EQ(lid_for(by_gid(node)), node);
}

static void lose_path_queries(struct acm_sa_mad *reply)
{
	if (reply->sa_mad.mad_hdr.attr_id == htobe16(UMAD_SA_ATTR_PATH_REC))
		reply->umad.status = ETIMEDOUT;
}

Test(waits, a_lost_query_is_not_silence)
{
	struct answer *lost;

	world_start("");
	world.sa.tamper = lose_path_queries;
	lost = ask(by_gid(3));
	world.sa.tamper = NULL;
	world_pass(3000);
	EXPECT_EQ(outcome(lost), WAITING);
	EXPECT_EQ(lid_for(by_gid(4)), 4);
}

Test(waits, one_slow_check_does_not_release_a_suspect_path)
{
	world_start("sa_notices no");
	EXPECT_EQ(lid_for(by_gid(10)) + lid_for(by_gid(11)), 21);
	world_pass(6000);
	world.sa.latency_ms = 1500;
	world.nodes[11].lid = 200;
	node_send(11, (struct peer_message){0});
	EXPECT_EQ(delay_of(by_gid(10)), 50);
	EXPECT_EQ(lid_for(by_gid(11)), 200);
}

static uint16_t refusal;

static void refuse(struct acm_sa_mad *reply)
{
	reply->sa_mad.mad_hdr.status = htobe16(refusal);
	reply->sa_mad.data[54] = 0; /* no MTU */
}

Test(waits, each_failure_has_its_cause)
{
	static const struct {
		uint16_t status;
		enum acm_cause cause;
	} cases[] = {{0x000c, ACM_CAUSE_SA_ABSENT},
		     {0x0200, ACM_CAUSE_SA_REFUSED},
		     {0, ACM_CAUSE_SA_BAD_REPLY},
		     {0x0300, ACM_CAUSE_NO_PATH}};

	world_start("");
	world.sa.tamper = refuse;
	ARRAY_FOREACH(each, cases, ARRAY_SIZE(cases)) {
		refusal = each->status;
		for (int repeat = 0; repeat < 2; repeat++) {
			const struct acm_trace trace = resolve(by_lid(10))->trace;

			cr_assert(trace.cause == each->cause && trace.mad_status == refusal);
		}
		EXPECT_EQ(cause_of(by_path((struct ibv_path_record){.dlid = htobe16(10)},
					   ACM_FLAGS_QUERY_SA)),
			  each->cause);
	}
	sa_restart();
	EXPECT_EQ(cause_of(by_address("node3", 0)), ACM_CAUSE_NOT_JOINED);
	cr_assert(world.status.join == ACM_MEMBERSHIP_FAILED &&
		  strstr(world.status.problem, "min_mtu"));
}

Test(waits, an_administrator_can_have_everything_asked_again)
{
	const union ibv_gid gid = node_gid(3);
	const struct answer *answer;

	world.nodes[3].daemon = OUR_DAEMON;
	world_start("");
	EXPECT_EQ(lid_of("node3") + lid_for(by_lid(200)), 3 + NO_DATA);
	world.nodes[10].lid = 200;
	world.wants_fresh = true;
	answer = resolve(by_address("node3", 0));
	cr_assert(answer->trace.has_address && answer->trace.address_origin == ACM_ORIGIN_PEER);
	cr_assert(answer->trace.path_origin == ACM_ORIGIN_SA &&
		  gid_equal(&answer->trace.gid, &gid));
	cr_assert(world.adapter.unicasts == 1 && world.sa.path_queries == 3);
	EXPECT_EQ(lid_for(by_lid(200)), 200);
}

Test(waits, qos_is_assumed_until_each_sm_denies_it)
{
	world_open("service_id_routing no");
	for (int sm = 0; sm < 2; sm++) {
		cr_assert(world.status.may_use_qos);
		world_pass(1000);
		EXPECT_EQ(world.status.may_use_qos, world.sa.has_qos);
		world.sa.has_qos = true;
		sa_restart();
	}
	resolve(by_lid(10));
	world_pass(1000);
	cr_assert(world.status.paths == 1 && world.status.join == ACM_MEMBERSHIP_ACTIVE);
}
