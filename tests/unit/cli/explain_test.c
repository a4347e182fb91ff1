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
	cr_assert_str_eq(verdict("9", OUTCOME_PROBLEM_FOUND), "sa_silent");
}

Test(explain, a_class_without_a_path_is_told_from_a_peer_that_is_down)
{
	fake.resolved.status = ACM_STATUS_ENODATA;
	fake.resolved.trace.cause = ACM_CAUSE_NO_PATH;
	fake.qos_class = 7;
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
	strcpy(fake.resolved.left_to_kernel, HOSTILE);
	cr_assert_str_eq(verdict(HOSTILE, OUTCOME_OK), "left_to_kernel");
}
