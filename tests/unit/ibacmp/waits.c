/* Nobody waits much longer than with no daemon, and failures say why. */
#include "checks.h"

WORLD_SUITE(waits);

static int cause_of(const struct acm_msg *message)
{
	return resolve(message)->trace.cause;
}

Test(waits, an_absent_ip_is_sought_for_as_long_as_arp_would_be)
{
	const struct acm_key off_link = key_parse("203.0.113.5");
	struct answer *answer;

	world.has_ipoib = true;
	world_start("");
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 100 + 3000);
	EXPECT_EQ(delay_of(by_address("10.0.0.9", 0)), 0);
	EXPECT_EQ(cause_of(by_address("10.0.0.9", 0)), ACM_CAUSE_NO_HOLDER);
	world.nodes[9].has_ipoib = true;
	kernel_says("10.0.0.9", 9);
	EXPECT_EQ(lid_of("10.0.0.9"), 9);

	answer = ask(by_address("203.0.113.5", 0));
	world_pass(100);
	world.extensions->neighbour_declined(world.endpoint, &off_link);
	world_pass(300);
	EXPECT_EQ(outcome(answer), TIMED_OUT);
}

Test(waits, a_silent_sa_costs_one_timeout_once_and_service_resumes)
{
	world_start("");
	world.sa.is_down = true;
	EXPECT_EQ(delay_of(by_gid(3)), 2000);
	world.sa.path_queries = 0;
	for (int second = 0; second < 100; second++) {
		cr_assert_leq(delay_of(by_gid(4)) + delay_of(by_gid(5)) + delay_of(by_gid(6)), 100);
		EXPECT_EQ(cause_of(by_gid(4)), ACM_CAUSE_SA_SILENT);
		world_pass(900);
	}
	EXPECT_EQ(world.sa.path_queries, 100);
	world.sa.is_down = false;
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

Test(waits, a_new_request_does_not_fail_with_a_query_that_was_lost)
{
	struct answer *lost, *joined;

	world_start("");
	world.sa.tamper = lose_path_queries;
	lost = ask(by_gid(3));
	world.sa.tamper = NULL;
	joined = ask(by_gid(3));
	world_pass(1000);
	EXPECT_EQ(delay_of(by_gid(3)), SA_LATENCY_MS);
	EXPECT_EQ(outcome(await(joined)), 3);
	EXPECT_EQ(outcome(await(lost)), 3);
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

Test(waits, an_administrator_has_everything_asked_and_sees_each_step)
{
	const union ibv_gid gid = node_gid(3);
	const struct answer *answer;

	world.nodes[3].has_daemon = world.nodes[4].is_mute = true;
	world_start("");
	EXPECT_EQ(lid_of("node3") + lid_for(by_lid(200)), 3 + NO_DATA);
	cr_assert(!resolve(by_lid(200))->steps.asked_sa);
	world.nodes[10].lid = 200;
	world.wants_fresh = true;
	answer = resolve(by_address("node3", 0));
	cr_assert(answer->trace.has_address && answer->trace.address_origin == ACM_ORIGIN_PEER);
	cr_assert(answer->trace.path_origin == ACM_ORIGIN_SA &&
		  gid_equal(&answer->trace.gid, &gid));
	cr_assert(answer->steps.asked_sa && answer->steps.probe == ACM_PROBE_ANSWERED);
	EXPECT_EQ(answer->steps.probe_us, 1000 * PORT_LATENCY_MS);
	EXPECT_EQ(lid_for(by_lid(200)), 200);
	answer = resolve(by_gid(4));
	cr_assert(outcome(answer) == 4 && answer->steps.probe == ACM_PROBE_SILENT);
	cr_assert_lt(answer->answered_ms - answer->asked_ms, 1000);
	cr_assert_lt(delay_of(by_address("nobody", 0)), 1000);
	world.wants_table = true;
	EXPECT_EQ(resolve(by_gid(3))->steps.table_paths, world.size);
}
