/* The commands of ibacmctl, against a broker that is played by fake_daemon.c. */
#include <errno.h>

#include "fake_daemon.h"
#include "ipc/lib/loop.h"

#define assert_member(object, pointer, expected)                                 \
	cr_assert_str_eq(member(object, pointer), expected, "%s is %s", pointer, \
			 member(object, pointer))

Test(commands, hostile_text_stays_text_everywhere)
{
	static const struct {
		command_fn *command;
		enum outcome outcome;
		const char *pointer;
	} cases[] = {
		{command_status, OUTCOME_PROBLEM_FOUND, "/providers/0/last_failure"},
		{command_endpoints, OUTCOME_OK, "/endpoints/0/addresses/0/address"},
		{command_cache, OUTCOME_OK, "/entries/0/device"},
		{command_verify, OUTCOME_PROBLEM_FOUND, "/differences/0/device"},
		{command_reload, OUTCOME_FAILED, "/notes/0"},
	};

	fake.text = HOSTILE;
	fake.port_has_problem = true;
	fake.errors[ADMIN_RELOAD] = EINVAL;
	fake_add_address(HOSTILE, 9);
	fake_add_path(9, ACM_ORIGIN_SA)->path.dlid = 1;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *text = run(cases[i].command, NULL, cases[i].outcome);
		json_object *result;

		assert_contains(text, HOSTILE_ESCAPED);
		result = run_json(cases[i].command, NULL, cases[i].outcome);
		assert_member(result, cases[i].pointer, HOSTILE_ESCAPED);
	}
}

Test(commands, numbers_out_of_range_and_a_name_without_an_end_are_shown_safely)
{
	json_object *result;

	fake.provider.state = 1000;
	result = run_json(command_status, NULL, OUTCOME_PROBLEM_FOUND);
	assert_member(result, "/providers/0/state", "unknown");
	memset(fake.cache, 'z', 2 * sizeof(fake.cache[0]));
	fake.cache[0].key.type = ACM_EP_INFO_NAME;
	fake.cache_count = 2;
	run(command_cache, NULL, OUTCOME_OK);
	result = run_json(command_cache, NULL, OUTCOME_OK);
	cr_assert_eq(strlen(member(result, "/entries/0/destination")), ACM_MAX_ADDRESS);
	assert_member(result, "/entries/1/type", "unknown");
	assert_member(result, "/entries/1/source", "unknown");
	assert_member(result, "/entries/1/path/rate_mbps", "null");
}

Test(status, a_provider_without_a_worker_has_no_pid_and_no_sandbox)
{
	json_object *result = run_json(command_status, NULL, OUTCOME_OK);
	const char *text;

	assert_member(result, "/healthy", "true");
	assert_member(result, "/daemon/results/success", "18446744073709551615");
	assert_member(result, "/providers/0/sandbox", "[ \"seccomp\", \"landlock\" ]");
	assert_member(result, "/providers/0/retry_in_ms", "null");
	fake.provider.state = PROVIDER_BACKOFF;
	fake.provider.pid = 0;
	fake.provider.retry_in_ms = 400;
	result = run_json(command_status, NULL, OUTCOME_PROBLEM_FOUND);
	assert_member(result, "/healthy", "false");
	assert_member(result, "/providers/0/pid", "null");
	assert_member(result, "/providers/0/sandbox", "[ ]");
	text = run(command_status, NULL, OUTCOME_PROBLEM_FOUND);
	assert_contains(text, "tried again in 400ms");
}

Test(status, names_the_option_that_would_let_service_ids_share_a_path)
{
	assert_member(run_json(command_status, NULL, OUTCOME_OK), "/advice", "[ ]");
	fake.paths.alike_service_ids = 40;
	assert_contains(run(command_status, NULL, OUTCOME_OK), "40 service ids");
	assert_contains(member(run_json(command_status, NULL, OUTCOME_OK), "/advice/0"),
			"service_id_routing");
}

static void fill_cache(void)
{
	for (uint16_t lid = 30; lid >= 10; lid--)
		fake_add_path(lid, ACM_ORIGIN_SA);
	fake_add_address("node12", 12);
	fake_add_address("10.0.0.12", 12);
	fake_add_address("node9", 9);
	fake_add_address("2001:db8::d", 13);
}

static const char *destinations(const char *word)
{
	static char joined[1024];
	json_object *entries =
		json_object_object_get(run_json(command_cache, word, OUTCOME_OK), "entries");

	joined[1] = joined[0] = '\0';
	for (size_t i = 0; i < json_object_array_length(entries); i++)
		sprintf(strchr(joined, 0), " %s",
			member(json_object_array_get_idx(entries, i), "/destination"));
	return joined + 1;
}

Test(cache, lists_every_page_in_order, .init = fill_cache)
{
	const char *all = destinations(NULL);

	assert_contains(all, "node9 node12 10.0.0.12 2001:db8::d fe80::a fe80::b ");
	cr_assert_str_eq(strrchr(all, ' '), " fe80::1e");
	cr_assert_eq(fake.asked[ADMIN_CACHE], 4);
}

Test(cache, selects_by_name_ip_gid_and_lid, .init = fill_cache)
{
	json_object *result;

	cr_assert_str_eq(destinations("NODE12"), "node12 fe80::c");
	cr_assert_str_eq(destinations("10.0.0.12"), "10.0.0.12 fe80::c");
	cr_assert_str_eq(destinations("2001:DB8:0::d"), "2001:db8::d fe80::d");
	cr_assert_str_eq(destinations("fe80::c"), "node12 10.0.0.12 fe80::c");
	cr_assert_str_eq(destinations("012"), "node12 10.0.0.12 fe80::c");
	cr_assert_str_eq(destinations("0x14"), "fe80::14");
	cr_assert_str_eq(destinations("node9"), "node9");
	/* 65536 + 12 */
	result = run_json(command_cache, "65548", OUTCOME_NOT_FOUND);
	assert_member(result, "/error/code", "not_found");
	assert_member(result, "/entries", "[ ]");
}

Test(cache, reads_only_what_it_returns, .init = fill_cache)
{
	fake.can_search = true;
	cr_assert_str_eq(destinations("node12"), "node12 fe80::c");
	cr_assert_leq(fake.entries_sent, 4);
}

Test(cache, an_ip_address_finds_the_paths_of_its_neighbour_entry, .init = fill_cache)
{
	fake_node.neighbour_lid = 12;
	cr_assert_str_eq(destinations("10.0.0.99"), "fe80::c");
	cr_assert_str_eq(destinations("10.0.0.12"), "10.0.0.12 fe80::c");
}

Test(cache, gives_up_on_a_list_without_end)
{
	const char *text;

	fake.cursor_never_ends = true;
	text = run(command_cache, NULL, OUTCOME_FAILED);
	assert_contains(text, "does not end");
}

Test(cache, does_not_call_a_cache_empty_that_it_cannot_see)
{
	const char *text;

	fake.errors[ADMIN_CACHE] = fake.errors[ADMIN_FLUSH] = ENOTSUP;
	text = run(command_cache, NULL, OUTCOME_FAILED);
	assert_contains(text, "`ibacmctl restart plain` empties it");
	run(command_flush, NULL, OUTCOME_FAILED);
	run(command_verify, NULL, OUTCOME_FAILED);
}

static bool was_flushed(struct acm_key key)
{
	for (unsigned i = 0; i < fake.asked[ADMIN_FLUSH]; i++)
		if (key_equal(&key, &fake.flushed[i]))
			return true;
	return false;
}

static struct acm_key gid_key(uint16_t lid)
{
	const struct ibv_path_record path = path_to(lid);

	return key_make(ACM_EP_INFO_GID, &path.dgid);
}

Test(flush, a_name_takes_its_path_along_and_nothing_else, .init = fill_cache)
{
	run(command_flush, "node12", OUTCOME_OK);
	cr_assert_str_eq((const char *)fake.flushed[0].bytes, "node12");
	cr_assert(was_flushed(gid_key(12)));
	cr_assert_not(was_flushed(gid_key(13)));
	cr_assert_not(was_flushed((struct acm_key){0}));
}

Test(verify, drops_what_differs_and_only_that)
{
	json_object *result;

	fake_add_address("node10", 10);
	fake_add_path(10, ACM_ORIGIN_SA);
	fake_add_path(11, ACM_ORIGIN_SA_TABLE);
	fake.sa[11].path.dlid = htobe16(500);
	fake_add_path(12, ACM_ORIGIN_FILE);
	fake.sa[12].status = ACM_STATUS_ENODATA;
	fake_add_path(13, ACM_ORIGIN_PEER)->path.rate = IBV_RATE_10_GBPS;
	fake_add_path(2, ACM_ORIGIN_LOCAL)->path.packetlifetime = 0;

	result = run_json(command_verify, NULL, OUTCOME_PROBLEM_FOUND);
	assert_member(result, "/paths", "5");
	assert_member(result, "/matched", "3");
	assert_member(result, "/differences/0/difference", "dlid is 11, the SA says 500");
	assert_member(result, "/differences/1/sa_path", "null");
	cr_assert_eq(fake.asked[ADMIN_FLUSH], 2);
	cr_assert(was_flushed(gid_key(11)) && was_flushed(gid_key(12)));
}

Test(verify, an_sl_that_the_sa_keeps_to_is_a_difference)
{
	fake_add_path(10, ACM_ORIGIN_SA)->path.qosclass_sl = htobe16(3);
	fake.options.rate = 100000;
	assert_contains(run(command_verify, NULL, OUTCOME_PROBLEM_FOUND), "sl is 3, the SA says 0");
}

Test(verify, a_silent_sa_is_no_difference_and_is_soon_left_alone, .init = fill_cache)
{
	json_object *result;

	for (int lid = 15; lid <= 30; lid++)
		fake.sa[lid].status = ACM_STATUS_ETIMEDOUT;
	fake.sa[11].status = ACM_STATUS_ETIMEDOUT;
	result = run_json(command_verify, NULL, OUTCOME_FAILED);
	assert_member(result, "/matched", "4");
	assert_member(result, "/unchecked", "17");
	cr_assert_eq(fake.asked[ADMIN_ASK_SA], 7);
	cr_assert_eq(fake.asked[ADMIN_FLUSH], 0);
}

Test(verify, keeps_to_its_rate, .init = fill_cache)
{
	const uint64_t start = now_us();

	fake.options.rate = 1000;
	run(command_verify, NULL, OUTCOME_OK);
	cr_assert_eq(fake.asked[ADMIN_ASK_SA], 21);
	cr_assert_geq(now_us() - start, 20 * 1000);
}

Test(metrics, labels_are_quoted_and_counts_are_exact)
{
	const char *text;

	fake.text = HOSTILE;
	text = run(command_metrics, NULL, OUTCOME_OK);
	assert_contains(text,
			"\nibacm_provider_up{provider=\"a\\\\x1b[2J\\\\x0a\\\"\\\\\\\\xff\"} 1\n");
	assert_contains(text, "\nibacm_requests_total{result=\"success\"} 18446744073709551615\n");
	assert_contains(text, "\nibacm_requests_total{result=\"timed_out\"} 6\n");
}

Test(metrics, the_longest_label_is_still_closed)
{
	char name[IPC_NAME_SIZE] = "";
	const char *text;

	fake.text = memset(name, '\n', sizeof(name) - 1);
	text = run(command_metrics, NULL, OUTCOME_OK);
	assert_contains(text, "\\\\x0a\",le=\"+Inf\"} 0\n");
	assert_contains(text, "\\\\x0a\",port=\"1\",pkey=\"0xffff\"} 1\n");
}

Test(metrics, latency_buckets_are_cumulative_and_in_seconds)
{
	const char *text;

	fake.provider.sa =
		(struct sa_statistics){.sent = 9,
				       .latency_sum_us = 3000050,
				       .latency = {[0] = 1, [2] = 2, [SA_LATENCY_BUCKETS - 1] = 4}};
	text = run(command_metrics, NULL, OUTCOME_OK);
	assert_contains(text, "_bucket{provider=\"plain\",le=\"0.00025\"} 1\n");
	assert_contains(text, "_bucket{provider=\"plain\",le=\"2.5\"} 3\n");
	assert_contains(text, "_bucket{provider=\"plain\",le=\"+Inf\"} 7\n");
	assert_contains(text, "_sum{provider=\"plain\"} 3.000050\n");
	assert_contains(text, "_count{provider=\"plain\"} 7\n");
	assert_contains(text, "\nibacm_sa_queries_total{provider=\"plain\"} 9\n");
}
