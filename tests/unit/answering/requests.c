#include "broker/workers/heartbeat.h"
#include "broker/workers/lease.h"
#include "tests/unit/answering/world.h"

enum {
	PEER_LID = 77,
	WAITING = -1
};

static const struct query from_kernel = {
	.question = {.form = QUESTION_BY_PATH, .path.dgid.raw = {0xfe, 0x80, [15] = 9}},
	.asker = ASKER_KERNEL,
	.adapter = "hca",
	.port = 1};
static const struct query from_tool = {
	.question = {.form = QUESTION_BY_ADDRESS,
		     .destination = {ACM_EP_INFO_ADDRESS_IP, {10, 0, 0, 9}}},
	.source = {ACM_EP_INFO_ADDRESS_IP, {10, 0, 0, 1}}};
static struct query from_librdmacm;
static int outcome; /* an enum refusal, or WAITING */

static void start(void)
{
	world_start();
	from_librdmacm = from_tool;
	from_librdmacm.asker = ASKER_LIBRDMACM;
}

TestSuite(requests, .init = start);

static void answered(void *owner, const struct answer *answer)
{
	cr_assert_eq(outcome, WAITING, "a second answer");
	cr_assert(answer->status ? answer->refusal : answer->path.dlid == htobe16(PEER_LID));
	outcome = answer->refusal;
}

static int ask(const struct query *query)
{
	struct answer answer;

	outcome = WAITING;
	if (!request_start(query, &kernel_user, answered, NULL, &answer))
		answered(NULL, &answer);
	return outcome;
}

static int worker_answers(void)
{
	struct ipc_answer answer = {.lease_end_ms = now_ms() + 60000,
				    .path.dlid = htobe16(PEER_LID)};
	struct ipc_message request;

	cr_assert(worker_receives(IPC_RESOLVE, &request));
	answer.id = request.RESOLVE.id;
	cr_assert_eq(request_answer(&worker, &answer), 0);
	return outcome;
}

/* Returns the port that was asked. */
static uint8_t worker_finds_nothing(void)
{
	struct ipc_answer answer = {.status = ACM_STATUS_ENODATA};
	struct ipc_message request;

	cr_assert(worker_receives(IPC_RESOLVE, &request));
	answer.id = request.RESOLVE.id;
	cr_assert_eq(request_answer(&worker, &answer), 0);
	return request.RESOLVE.endpoint == ports[0].endpoints->binding->id ? 1 : 2;
}

static void cache(const struct query *query)
{
	cr_assert_eq(ask(query), WAITING);
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
	cr_assert_eq(ask(query), REFUSAL_NONE);
}

Test(requests, the_kernel_gets_no_cached_path_once_an_event_is_raised)
{
	cache(&from_kernel);
	ports[0].adapter->is_outdated = true;
	cr_assert_eq(ask(&from_kernel), REFUSAL_PORT_CHANGING);
}

Test(requests, nor_one_that_was_on_its_way)
{
	cr_assert_eq(ask(&from_kernel), WAITING);
	event_is_unread = true;
	cr_assert_eq(worker_answers(), REFUSAL_PORT_CHANGING);
}

Test(requests, an_answer_from_before_a_new_sm_is_asked_for_again)
{
	cr_assert_eq(ask(&from_tool), WAITING);
	ports[0].endpoints->binding->reregistrations++;
	cr_assert_eq(worker_answers(), WAITING);
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
}

Test(requests, under_qos_only_librdmacm_is_sent_to_the_kernel)
{
	cache(&from_librdmacm);
	ports[0].endpoints->binding->status.may_use_qos = true;
	cr_assert_eq(ask(&from_librdmacm), REFUSAL_QOS);
	cr_assert_eq(ask(&from_tool), REFUSAL_NONE);
}

Test(requests, an_sa_that_has_yet_to_speak_decides_by_the_time_of_the_answer)
{
	ports[0].sa_state = SA_UNKNOWN;
	ports[0].endpoints->binding->status.may_use_qos = true;
	cr_assert_eq(ask(&from_librdmacm), WAITING);
	cr_assert_eq(worker_answers(), REFUSAL_QOS);
	cr_assert_eq(ask(&from_librdmacm), WAITING);
	ports[0].endpoints->binding->status.may_use_qos = false;
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
}

Test(requests, a_route_over_one_rail_with_the_others_address_is_the_kernels_to_follow)
{
	cache(&from_librdmacm);
	route.interface_index = 2;
	cr_assert_eq(ask(&from_librdmacm), REFUSAL_AMBIGUOUS_INTERFACE);
	/* Any other source can only have been bound. */
	route.source.s6_addr[3] = 2;
	cr_assert_eq(ask(&from_librdmacm), REFUSAL_NONE);
}

Test(requests, librdmacm_is_refused_by_gid_where_it_could_mean_another_partition)
{
	struct query by_gid = from_kernel;
	struct endpoint two[] = {*ports[0].endpoints, {.port = ports, .pkey = 0x8001}};

	by_gid.asker = ASKER_LIBRDMACM;
	cache(&by_gid);
	ports[0].endpoints = two;
	ports[0].endpoint_count = ARRAY_SIZE(two);
	cr_assert_eq(ask(&by_gid), REFUSAL_AMBIGUOUS_PARTITION);
}

Test(requests, librdmacm_is_refused_by_ip_address_from_another_namespace)
{
	cache(&from_librdmacm);
	from_librdmacm.asker = ASKER_LIBRDMACM_ELSEWHERE;
	cr_assert_eq(ask(&from_librdmacm), REFUSAL_NAMESPACE);
}

Test(requests, a_gid_with_no_source_is_looked_for_from_each_port)
{
	const struct query by_gid = {.question = from_kernel.question};

	ARRAY_FOREACH(port, ports, RAILS)
		port->gids[port->gid_count++] =
			(union ibv_gid){.raw = {0xfe, 0x80, [15] = port->number}};
	cr_assert_eq(ask(&by_gid), WAITING);
	cr_assert_eq(worker_finds_nothing(), 1);
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
	cr_assert_eq(ask(&by_gid), REFUSAL_NONE, "the second port's lease was not used");
}

Test(requests, a_source_address_on_two_links_is_tried_on_both_but_not_for_librdmacm)
{
	struct address *twin = host_add_address(ports[1].endpoints, &from_tool.source, "");

	twin->binding = STAILQ_FIRST(&ports[1].endpoints->addresses)->binding;
	cr_assert_eq(ask(&from_tool), WAITING);
	cr_assert_eq(worker_finds_nothing(), 1);
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
	cr_assert_eq(ask(&from_librdmacm), REFUSAL_AMBIGUOUS_INTERFACE);
}

Test(requests, the_kernel_is_refused_at_once_beyond_its_limit)
{
	struct ipc_message request;
	struct answer answer;

	for (int i = 0; i < QUOTA_KERNEL_LOOKUPS; i++) {
		cr_assert(request_start(&from_kernel, &kernel_user, answered, NULL, &answer));
		cr_assert(worker_receives(IPC_RESOLVE, &request));
	}
	cr_assert_geq(QUOTA_KERNEL_LOOKUPS, 6000);
	cr_assert_eq(ask(&from_kernel), REFUSAL_LIMIT);
}

Test(requests, leases_that_have_run_out_go_though_nobody_asks_for_the_status)
{
	cache(&from_kernel);
	for (int i = 0; i < 620; i++) {
		cr_assert(i > 590 || lease_count() == 1);
		world_wait(100);
		heartbeat_note_pong(&worker);
	}
	cr_assert_eq(ports[0].endpoints->binding->lease_count, 0);
}

Test(requests, a_frozen_worker_holds_librdmacm_for_under_a_second)
{
	cr_assert_eq(ask(&from_librdmacm), WAITING);
	world_wait(900);
	cr_assert_eq(outcome, REFUSAL_WORKER_BUSY);
	cr_assert_eq(ask(&from_kernel), REFUSAL_WORKER_BUSY);
}

Test(requests, a_slow_sa_is_waited_for_while_the_worker_lives)
{
	cr_assert_eq(ask(&from_librdmacm), WAITING);
	for (int i = 0; i < 50; i++) {
		world_wait(100);
		heartbeat_note_pong(&worker);
	}
	cr_assert_eq(worker_answers(), REFUSAL_NONE);
}

Test(requests, leases_stop_with_suspicion_and_return_with_the_worker)
{
	cache(&from_kernel);
	world_wait(750);
	cr_assert_eq(ask(&from_kernel), REFUSAL_WORKER_BUSY);
	heartbeat_note_pong(&worker);
	cr_assert_eq(ask(&from_kernel), REFUSAL_NONE);
}

Test(requests, only_progress_keeps_a_silent_worker_alive_in_a_call)
{
	worker.calls_sent++;
	provider_expect(&worker);
	for (int i = 0; i < 150; i++) {
		world_wait(200);
		heartbeat_note_progress(&worker);
		cr_assert_not(provider_is_suspect(&worker));
	}
	world_wait(4900);
	cr_assert(provider_is_running(&worker));
	world_wait(500);
	cr_assert_not(provider_is_running(&worker));
}

Test(requests, a_provider_that_was_too_slow_to_open_gets_longer_until_it_has)
{
	worker.early_failures = 1;
	worker.calls_sent++;
	provider_expect(&worker);
	world_wait(9000);
	cr_assert(provider_is_running(&worker));
	worker.calls_done++;
	heartbeat_note_work(&worker);
	heartbeat_note_pong(&worker);
	worker.calls_sent++;
	provider_expect(&worker);
	world_wait(6000);
	cr_assert_not(provider_is_running(&worker));
}
