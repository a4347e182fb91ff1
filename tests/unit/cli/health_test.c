/* The judgement of a daemon's health. */
#include "fake_daemon.h"

static struct admin_port ports[2];
static struct admin_provider providers[2];
static struct endpoint_report endpoints[2];
static struct report report;

/* Two rails, each with a provider and an endpoint, and all well. */
static void two_rails(void)
{
	for (uint8_t i = 0; i < 2; i++) {
		ports[i] = (struct admin_port){.device = "mlx5_0",
					       .number = i + 1,
					       .is_infiniband = true,
					       .sa_state = SA_ANSWERING};
		providers[i] = (struct admin_provider){.state = PROVIDER_RUNNING};
		endpoints[i].about = (struct admin_endpoint){.device = "mlx5_0", .port = i + 1};
	}
	report = (struct report){.ports = ports,
				 .port_count = 2,
				 .providers = providers,
				 .provider_count = 2,
				 .endpoints = endpoints,
				 .endpoint_count = 2};
}

TestSuite(health, .init = two_rails);

#define assert_judged(expected_ports, expected_state, healthy, count)                           \
	do {                                                                                    \
		AUTO_HEALTH struct health health =                                              \
			health_judge(&report, &(struct invocation){.ports = (expected_ports)}); \
		cr_assert_eq(health.state, expected_state);                                     \
		cr_assert_eq(health.is_healthy, healthy);                                       \
		cr_assert_eq(health.finding_count, count);                                      \
	} while (0)

Test(health, a_spare_port_counts_only_if_it_is_expected_or_has_failed)
{
	assert_judged(2, HEALTH_OK, true, 0);
	strcpy(ports[1].problem, "it is not active");
	assert_judged(0, HEALTH_OK, true, 0);
	assert_judged(2, HEALTH_CRITICAL, false, 2);
	ports[1].has_failed = true;
	assert_judged(0, HEALTH_WARNING, true, 1);
	strcpy(ports[0].problem, "it is not active");
	assert_judged(0, HEALTH_CRITICAL, false, 3);
	report.port_count = 0;
	assert_judged(0, HEALTH_CRITICAL, false, 1);
}

Test(health, a_dead_sa_on_one_rail_is_critical_and_hides_what_follows_from_it)
{
	ports[1].probe_age_ms = ADMIN_PROBE_WAIT_MS;
	assert_judged(0, HEALTH_WARNING, true, 1);
	ports[1].sa_state = SA_SILENT;
	ports[1].failed_self_test = ACM_STATUS_ETIMEDOUT;
	endpoints[1].about.status.join = ACM_MEMBERSHIP_FAILED;
	assert_judged(0, HEALTH_CRITICAL, false, 1);
}

Test(health, only_warnings_that_make_look_ups_fail_are_unhealthy)
{
	report.daemon.reload.was_refused = true;
	endpoints[0].about.paths.no_port_answers = true;
	endpoints[0].about.status.join = ACM_MEMBERSHIP_PENDING;
	assert_judged(0, HEALTH_WARNING, true, 2);
	endpoints[0].about.status.join = ACM_MEMBERSHIP_FAILED;
	assert_judged(0, HEALTH_WARNING, false, 3);
	two_rails();
	providers[1].state = PROVIDER_BACKOFF;
	assert_judged(0, HEALTH_WARNING, false, 1);
	report.daemon.monitor_is_stalled = true;
	assert_judged(0, HEALTH_WARNING, false, 2);
}

Test(health, the_worst_finding_comes_first)
{
	AUTO_HEALTH struct health health = {0};

	ports[0].probe_age_ms = ADMIN_PROBE_WAIT_MS;
	ports[1].sa_state = SA_ABSENT;
	health = health_judge(&report, &(struct invocation){0});
	cr_assert_eq(health.finding_count, 2);
	assert_contains(health.findings[0].text.text, "port 2: no SA runs");
}

Test(health, outside_text_makes_no_second_line_and_no_performance_data)
{
	const char *text;

	fake.text = "a|b=1\nc";
	fake.port_has_problem = true;
	fake.provider.state = PROVIDER_BACKOFF;
	text = run(command_health, NULL, (enum outcome)HEALTH_CRITICAL);
	assert_contains(text, "a/b=1\\x0ac");
	cr_assert_null(strchr(text, '|'));
	cr_assert_str_eq(strchr(text, '\n'), "\n");
}

static const char *node_is(enum health_state state)
{
	const char *text;

	fake.options.node = true;
	text = run(command_health, NULL, (enum outcome)state);
	cr_assert_eq(fake.asked[ADMIN_HEALTH], 0);
	return text;
}

Test(node, a_port_that_is_down_or_slow_counts_only_if_it_is_needed)
{
	fake.options.rate = 100;
	fake_node.ports[1].rate_gbps = 25;
	node_is(HEALTH_OK);
	fake.options.ports = 2;
	assert_contains(node_is(HEALTH_CRITICAL), "mlx5_1 port 1 runs at 25 Gb/s, not 100");
	fake_node.ports[1].state = IBV_PORT_DOWN;
	assert_contains(node_is(HEALTH_CRITICAL), "1 of 2 expected ports active; mlx5_1 port 1");
	fake.options.ports = 0;
	node_is(HEALTH_OK);
	fake_node.rails = 0;
	node_is(HEALTH_CRITICAL);
}

Test(node, a_lost_partition_is_critical_only_where_it_is_expected)
{
	fake_node.links[1].pkey = fake_node.pkeys[0] = 0x8002;
	fake_node.links[1].has_carrier = false;
	assert_contains(node_is(HEALTH_WARNING),
			"ib1 is cut off, as mlx5_1 port 1 lacks P_Key 0x8002");
	fake.options.pkeys[fake.options.pkey_count++] = 2;
	node_is(HEALTH_CRITICAL);
	fake_node.links[1].is_up = false;
	node_is(HEALTH_OK);
	fake_node.ports[0].state = IBV_PORT_DOWN;
	assert_contains(node_is(HEALTH_CRITICAL), "no active port has P_Key 0x0002");
}

Test(health, rails_in_one_subnet_need_arp_ignore_or_routes_by_source)
{
	node_read();
	fake_node.addresses[1].ip = key_parse("10.0.0.3");
	fake_node.route.link_index = 1;
	node_is(HEALTH_OK);
	assert_judged(0, HEALTH_WARNING, true, 1);
	fake_node.arp_filter = 1;
	assert_judged(0, HEALTH_WARNING, true, 1);
	fake_node.routes_by_source = true;
	assert_judged(0, HEALTH_OK, true, 0);
	fake_node.arp_filter = 0;
	fake_node.arp_ignore = 1;
	assert_judged(0, HEALTH_OK, true, 0);
	fake_node.arp_ignore = 0;
	fake_node.links[1].pkey = 0x8002;
	assert_judged(0, HEALTH_OK, true, 0);
}
