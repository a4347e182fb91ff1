/* What `explain` makes of answers that a fabric does not readily give. */
#include "fake_daemon.h"

static const char *verdict(const char *word, enum outcome outcome)
{
	run(command_explain, word, outcome);
	return member(run_json(command_explain, word, outcome), "/verdict");
}

Test(explain, a_provider_without_traces_is_judged_by_its_status)
{
	fake.resolved.path = path_to(9);
	cr_assert_str_eq(verdict("9", OUTCOME_OK), "resolved");
	fake.resolved.status = ACM_STATUS_ETIMEDOUT;
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "failed");
	fake.resolved.steps.asked_sa = fake.sa[0].steps.asked_sa = true;
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "sa_silent");
	fake.resolved.status = fake.sa[0].status = ACM_STATUS_ENODATA;
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "peer_down");
	fake.resolved.status = ACM_STATUS_EINVAL;
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "failed");
}

Test(explain, an_sa_that_stops_midway_does_not_make_the_peer_down)
{
	fake.resolved.status = ACM_STATUS_ENODATA;
	fake.resolved.trace.cause = ACM_CAUSE_NO_PATH;
	fake.sa[0].status = ACM_STATUS_ETIMEDOUT;
	fake.sa[0].steps.asked_sa = true;
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "sa_silent");
}

Test(explain, a_class_without_a_path_is_told_from_a_peer_that_is_down)
{
	fake.resolved.status = ACM_STATUS_ENODATA;
	fake.resolved.trace.cause = ACM_CAUSE_NO_PATH;
	fake.options.qos_class = 7;
	fake.sa[0].path = path_to(9);
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "no_such_class");
}

Test(explain, hostile_text_and_numbers_out_of_range_are_shown_safely)
{
	fake.text = HOSTILE;
	fake.resolved.status = 200;
	memset(&fake.resolved.trace, 0xee, sizeof(fake.resolved.trace));
	cr_assert_str_eq(verdict(HOSTILE, OUTCOME_PROBLEM_FOUND), "failed");
	fake.resolved.status = ACM_STATUS_SUCCESS;
	memset(&fake.resolved.steps, 0xee, sizeof(fake.resolved.steps));
	cr_assert_str_eq(verdict(HOSTILE, OUTCOME_OK), "sources_disagree");
}

static void peer_on_ipoib(void)
{
	fake.text = "mlx5_0";
	fake.resolved.path = path_to(12);
	fake_node.neighbour_lid = 12;
	fake_node.route.link_index = 1;
}

Test(explain, asks_for_the_path_as_the_kernel_does, .init = peer_on_ipoib)
{
	cr_assert_str_eq(verdict("10.0.0.12@o2ib1", OUTCOME_OK), "resolved");
	cr_assert_eq(be64toh(fake.by_path.path.service_id), 0x010603dc);
	cr_assert_eq(fake.by_path.components, ACM_COMPONENT_QOS_CLASS);
	cr_assert_eq(fake.by_path.path.dgid.raw[15], 12);
	cr_assert_str_eq(verdict("2001:db8::c", OUTCOME_OK), "resolved");
	cr_assert_eq(fake.by_path.components, ACM_COMPONENT_TRAFFIC_CLASS);
}

Test(explain, says_who_disagrees_with_arp, .init = peer_on_ipoib)
{
	fake.resolved.steps.holder = path_to(12).dgid;
	cr_assert_str_eq(verdict("10.0.0.12", OUTCOME_OK), "resolved");
	fake_add_address("10.0.0.12", 13);
	fake.cache[0].origin = ACM_ORIGIN_FILE;
	assert_contains(run(command_explain, "10.0.0.12", OUTCOME_OK), "fe80::d by the hosts file");
	fake.resolved.steps.holder = path_to(14).dgid;
	assert_contains(run(command_explain, "10.0.0.12", OUTCOME_OK),
			"a peer's ibacm says fe80::e");
}

Test(explain, stops_at_an_interface_that_is_down, .init = peer_on_ipoib)
{
	fake_node.links[0].is_up = false;
	fake_node.route = (struct ip_route){.link_index = 7, .has_gateway = true};
	assert_contains(run(command_explain, "10.0.0.12", OUTCOME_PROBLEM_FOUND),
			"interface_down: ib0 is down");
	cr_assert_eq(fake.asked[ADMIN_RESOLVE] + fake.asked[ADMIN_ASK_SA], 0);
}
