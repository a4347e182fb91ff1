/* The worker as a provider and the broker see it. Each test has a process of its own. */
#include <criterion/criterion.h>
#include <ifaddrs.h>
#include <poll.h>
#include <semaphore.h>

#include <util/key.h>

#include "mock_host.h"
#include "mock_umad.h"
#include "tests/providers/simple.h"
#include "worker/api/dispatch.h"
#include "worker/api/requests.h"
#include "worker/base/log.h"
#include "worker/base/outbox.h"
#include "worker/sa/port_queries.h"

enum {
	DEVICE = 1,
	PORT,
	ENDPOINT,
	ADDRESS
};

static struct ipc_message heard[4 * LOG_LINES_PER_SECOND];
static size_t heard_count;
static struct ipc_sa_status sa_status;
static const struct acm_endpoint *endpoint;
static struct acm_msg asked;
static void (*on_resolve)(uint64_t id);
static int add_result, sa;
static bool in_provider;
static char calls[64];

#define TELL(kind, umad, ...) \
	(mock_umad = (umad),  \
	 dispatch(&(struct ipc_message){{IPC_VERSION, IPC_##kind}, .kind = {__VA_ARGS__}}))

static void hear(const struct ipc_message *message)
{
	if (message->header.type == IPC_SA_STATUS)
		sa_status = message->SA_STATUS;
	else
		heard[heard_count++ % ARRAY_SIZE(heard)] = *message;
}

static void note(char call)
{
	calls[strlen(calls)] = call;
}

static int open_endpoint(const struct acm_endpoint *opened, UNUSED void *port,
			 UNUSED void **context)
{
	endpoint = opened;
	return 0;
}

static void close_endpoint(UNUSED void *context)
{
	note('c');
}

static int add_address(UNUSED const struct acm_address *address, UNUSED void *parent,
		       UNUSED void **context)
{
	return add_result;
}

static int resolve(UNUSED void *address, struct acm_msg *msg, uint64_t id)
{
	asked = *msg;
	in_provider = true;
	if (on_resolve)
		on_resolve(id);
	in_provider = false;
	return 0;
}

static int query(UNUSED void *address, struct acm_msg *msg, UNUSED uint64_t id)
{
	asked = *msg;
	return -1;
}

static void query_perf(UNUSED void *context, uint64_t *values, uint8_t *count)
{
	cr_assert_not(in_provider, "the provider may be holding its locks");
	values[0] = htobe64(11);
	*count = 1;
}

static void start(bool has_ext)
{
	int pair[2];

	worker.provider = (struct acm_provider){.open_endpoint = open_endpoint,
						.close_endpoint = close_endpoint,
						.add_address = add_address,
						.resolve = resolve,
						.query = query,
						.query_perf = query_perf};
	worker.has_ext = has_ext;
	worker.options.timeout = 60000;
	mock_broker = hear;
	mock_host_start();
	umad_pair(pair);
	sa = pair[1];
	TELL(OPEN_DEVICE, -1, .id = DEVICE, .name = "mock0");
	TELL(OPEN_PORT, pair[0], .id = PORT, .device = DEVICE, .number = 1, .sm.lid = 1);
	TELL(OPEN_ENDPOINT, -1, .id = ENDPOINT, .port = PORT, .pkey = 0xffff);
	TELL(ADD_ADDRESS, -1, ADDRESS, ENDPOINT, key_parse("10.0.0.1"), "10.0.0.1", "ib0");
	for (size_t i = 0; i < 4; i++)
		cr_assert(heard[i].DONE.id == i + 1 && !heard[i].DONE.error);
	heard_count = 0;
}

static void ask(uint64_t id)
{
	TELL(RESOLVE, -1, .id = id, .address = ADDRESS, .user = 5,
	     .question.form = QUESTION_BY_PATH);
}

static void require_answer(size_t index, uint64_t id, uint8_t status)
{
	cr_assert_gt(heard_count, index);
	cr_assert_eq(heard[index].header.type, IPC_ANSWER);
	cr_assert(heard[index].ANSWER.id == id && heard[index].ANSWER.status == status);
}

Test(hosting, each_form_of_question_becomes_the_message_that_providers_expect)
{
	struct acm_ep_addr_data entries[3];

	start(true);
	TELL(RESOLVE, -1, .id = 1, .address = ADDRESS, .no_delay = 1, .source_picked = 1,
	     .question = {QUESTION_BY_ADDRESS, 1, 0, key_parse("10.0.0.2"), {.tclass = 9}});
	memcpy(entries, asked.data, sizeof(entries));
	cr_assert(asked.hdr.version == 1 && asked.hdr.opcode == 1 && asked.hdr.length == 232);
	cr_assert_arr_eq(asked.hdr.data, ((uint8_t[]){1, 0, 1}), 3);
	cr_assert(entries[0].flags == ACM_EP_FLAG_SOURCE && entries[0].info.addr[3] == 1);
	cr_assert(entries[1].flags == (ACM_EP_FLAG_DEST | ACM_FLAGS_NODELAY));
	cr_assert(entries[1].type == ACM_EP_INFO_ADDRESS_IP && entries[1].info.addr[3] == 2);
	cr_assert(!entries[2].flags && entries[2].info.path.tclass == 9);

	TELL(RESOLVE, -1, .id = 2, .address = ADDRESS, .question.form = QUESTION_ASK_SA);
	memcpy(entries, asked.data, sizeof(entries));
	cr_assert(asked.hdr.length == 88 && is_zero(asked.hdr.data, 3));
	cr_assert(entries[0].type == ACM_EP_INFO_PATH && entries[0].flags == ACM_FLAGS_QUERY_SA);
	require_answer(0, 2, ACM_STATUS_ENODATA);
}

static void respond_badly(uint64_t id)
{
	acm_increment_counter(ACM_CNTR_NODATA);
	acm_increment_counter(ACM_MAX_COUNTER);
	cr_assert_eq(respond_with_lid(id + 1, 1), -ENOENT);
	cr_assert_eq(respond_with_lid(id, id == 10 ? 7 : 0), 0);
	cr_assert_eq(respond_with_lid(id, 8), -ENOENT);
}

Test(hosting, one_answer_leaves_for_each_request_with_the_counters)
{
	start(true);
	on_resolve = respond_badly;
	ask(10);
	ask(20);
	cr_assert_eq(heard_count, 2);
	require_answer(0, 10, 0);
	require_answer(1, 20, ACM_STATUS_ENODATA);
	cr_assert(be16toh(heard[0].ANSWER.path.dlid) == 7 && heard[0].ANSWER.endpoint == ENDPOINT);
	cr_assert_eq(heard[0].ANSWER.endpoint_counters[0], 11);
	cr_assert_eq(heard[1].ANSWER.worker_counters[ACM_CNTR_NODATA], 2);
}

Test(hosting, what_failed_to_open_refuses_children_and_requests_and_closes)
{
	start(true);
	add_result = -1;
	TELL(ADD_ADDRESS, -1, .id = 5, .endpoint = ENDPOINT);
	TELL(RESOLVE, -1, .id = 1, .address = 5);
	TELL(CLOSE, -1, 5);
	TELL(OPEN_DEVICE, -1, .id = 6, .name = "absent0");
	TELL(OPEN_PORT, dup(sa), .id = 7, .device = 6, .number = 1);
	cr_assert(heard[0].DONE.error == EIO && !heard[2].DONE.error);
	require_answer(1, 1, ACM_STATUS_ENODATA);
	cr_assert(heard[3].DONE.error == ENODEV && heard[4].DONE.error == ENODEV);
}

Test(hosting, the_oldest_request_gives_way_at_the_limit)
{
	start(true);
	for (uint64_t id = 1; id <= REQUESTS_MAX + 1; id++)
		ask(id);
	cr_assert_eq(heard_count, 1);
	require_answer(0, 1, ACM_STATUS_ETIMEDOUT);
	cr_assert(respond_with_lid(1, 1) == -ENOENT && respond_with_lid(2, 1) == 0);
}

static void grant_between_revocations(uint64_t id)
{
	struct acm_msg answer = answer_with_lid(7);

	acm_revoke_leases(endpoint, &(union ibv_gid){.raw = {1}});
	acm_resolve_response_until(id, &answer, 500, ACM_LEASE_ANY_SERVICE);
	for (int i = 0; i < 5 * OUTBOX_MAX_REVOCATIONS; i++)
		acm_revoke_leases(endpoint, &(union ibv_gid){.raw = {2}});
}

Test(hosting, grants_and_revocations_keep_their_order_and_a_flood_revokes_all)
{
	start(true);
	on_resolve = grant_between_revocations;
	ask(1);
	cr_assert(heard[0].header.type == IPC_REVOKE && heard[0].REVOKE.endpoint == ENDPOINT);
	require_answer(1, 1, 0);
	cr_assert(heard[1].ANSWER.lease_end_ms == 500 && heard[1].ANSWER.any_service);
	cr_assert_eq(heard_count, OUTBOX_MAX_REVOCATIONS + 2);
	cr_assert(is_zero(&heard[heard_count - 1].REVOKE, sizeof(struct ipc_revoke)));
}

static pthread_t handler_thread;
static sem_t handled;

static void handle_reply(struct acm_sa_mad *mad)
{
	handler_thread = pthread_self();
	note(mad->umad.status == ECANCELED ? 'x' : 'h');
	if (!mad->umad.status)
		respond_with_lid((uintptr_t)mad->context, 7);
	else if (acm_send_sa_mad(mad) != -ENODEV)
		abort();
	acm_free_sa_mad(mad);
	sem_post(&handled);
}

static void ask_sa(uint64_t id)
{
	struct acm_sa_mad *mad = acm_alloc_sa_mad(endpoint, (void *)(uintptr_t)id, handle_reply);

	sem_init(&handled, 0, 0);
	cr_assert_eq(acm_current_user(), 5);
	mad->sa_mad.mad_hdr = path_query_header();
	cr_assert_eq(acm_send_sa_mad(mad), 0);
}

static void sa_answers(void)
{
	struct umad_message packet;

	cr_assert_eq(read(sa, &packet, sizeof(packet)), sizeof(packet));
	packet = reply_to(&packet, 0);
	cr_assert_eq(write(sa, &packet, sizeof(packet)), sizeof(packet));
}

static void ask_sa_and_wait(uint64_t id)
{
	ask_sa(id);
	sa_answers();
	sem_wait(&handled);
}

Test(hosting, with_extensions_a_handler_runs_on_the_main_thread_after_the_statistics)
{
	start(true);
	on_resolve = ask_sa;
	ask(1);
	sa_answers();
	loop_turn(&worker.loop);
	cr_assert(pthread_equal(handler_thread, pthread_self()));
	cr_assert(heard[0].header.type == IPC_SA_STATISTICS && heard[0].SA_STATISTICS.sent == 1);
	require_answer(1, 1, 0);
}

Test(hosting, a_plain_callback_may_wait_for_its_handler)
{
	start(false);
	on_resolve = ask_sa_and_wait;
	ask(1);
	cr_assert_not(pthread_equal(handler_thread, pthread_self()));
	require_answer(1, 1, 0);
}

Test(hosting, an_answer_from_another_thread_wakes_the_main_one)
{
	start(false);
	on_resolve = ask_sa;
	ask(1);
	sa_answers();
	while (heard_count < 2)
		loop_turn(&worker.loop);
	require_answer(1, 1, 0);
}

Test(hosting, an_answer_says_whether_a_plain_provider_asked_the_sa)
{
	start(false);
	ask(1);
	respond_with_lid(1, 7);
	outbox_flush();
	cr_assert_not(heard[heard_count - 1].ANSWER.steps.asked_sa);
	on_resolve = ask_sa_and_wait;
	ask(2);
	cr_assert(heard[heard_count - 1].ANSWER.steps.asked_sa);
}

static void note_components(UNUSED uint64_t id)
{
	note(acm_request_components() == ACM_COMPONENT_QOS_CLASS ? 'q' : '-');
}

Test(hosting, named_components_reach_the_provider_with_their_request_alone)
{
	start(true);
	on_resolve = note_components;
	TELL(RESOLVE, -1, .id = 1, .address = ADDRESS,
	     .question = {.form = QUESTION_BY_PATH, .components = ACM_COMPONENT_QOS_CLASS});
	cr_assert_eq(acm_request_components(), 0);
	ask(2);
	cr_assert_str_eq(calls, "q-");
}

static void note_sa_away(UNUSED void *context)
{
	note(acm_sa_is_away(endpoint->port) ? 'a' : '-');
}

Test(hosting, a_provider_is_told_when_the_sa_goes_away)
{
	struct umad_message packet;

	start(true);
	worker.ext.sa_went_away = note_sa_away;
	on_resolve = ask_sa;
	ask(1);
	cr_assert_not(acm_sa_is_away(endpoint->port));
	cr_assert_eq(read(sa, &packet, sizeof(packet)), sizeof(packet));
	packet = reply_to(&packet, UMAD_STATUS_ATTR_NOT_SUPPORTED);
	cr_assert_eq(write(sa, &packet, sizeof(packet)), sizeof(packet));
	loop_turn(&worker.loop);
	cr_assert_str_eq(calls, "ha");
}

static void check_probe(bool has_ext)
{
	start(has_ext);
	TELL(PROBE_SA, -1, PORT + 100);
	cr_assert(sa_status.ends_probe && sa_status.state == SA_UNKNOWN);
	TELL(PROBE_SA, -1, PORT);
	sa_answers();
	while (sa_status.port != PORT)
		loop_turn(&worker.loop);
	cr_assert(sa_status.ends_probe && sa_status.state == SA_ANSWERING);
}

Test(hosting, a_probe_ends_with_extensions)
{
	check_probe(true);
}

Test(hosting, a_probe_ends_without)
{
	check_probe(false);
}

static int resolve_path(UNUSED void *context, UNUSED struct acm_msg *msg, uint64_t id)
{
	acm_resolve_trace(id, &(struct acm_trace){.has_address = acm_request_wants_fresh()});
	acm_resolve_trace(id, &(struct acm_trace){.cause = ACM_CAUSE_COUNT});
	return respond_with_lid(id, 7);
}

Test(hosting, a_path_needs_no_address_and_its_answer_has_the_trace)
{
	start(true);
	worker.ext.resolve_path = resolve_path;
	TELL(RESOLVE, -1, .id = 1, .endpoint = ENDPOINT, .wants_fresh = 1,
	     .question.form = QUESTION_BY_PATH);
	TELL(RESOLVE, -1, .id = 2, .endpoint = ENDPOINT, .question.form = QUESTION_BY_ADDRESS);
	require_answer(0, 1, 0);
	cr_assert(heard[0].ANSWER.trace.has_address && !heard[0].ANSWER.trace.cause);
	require_answer(1, 2, ACM_STATUS_ENODATA);
}

static size_t list_a_hundred_lids(UNUSED void *context, uint64_t *cursor,
				  struct acm_cache_entry *entries, UNUSED size_t room)
{
	*entries = (struct acm_cache_entry){.has_path = 1, .path.dlid = htobe16(*cursor + 1)};
	*cursor = (*cursor + 1) % 100;
	return 1;
}

Test(hosting, a_cache_that_can_only_be_listed_is_searched)
{
	start(true);
	worker.ext.cache_list = list_a_hundred_lids;
	TELL(CACHE_LIST, -1, .endpoint = ENDPOINT,
	     .destination = key_make(ACM_EP_INFO_LID, &(__be16){htobe16(70)}));
	cr_assert(heard[0].CACHE_PAGE.count == 1 && heard[0].CACHE_PAGE.cursor == 70);
	cr_assert_eq(be16toh(heard[0].CACHE_PAGE.entries[0].path.dlid), 70);
}

Test(hosting, a_umad_file_that_fails_stops_waking_the_worker_and_refuses_sends)
{
	struct pollfd ready;
	struct acm_sa_mad *mad;

	start(true);
	ready = (struct pollfd){worker.loop.epoll_fd, POLLIN, 0};
	close(sa);
	cr_assert_eq(poll(&ready, 1, 0), 1);
	loop_turn(&worker.loop);
	cr_assert_eq(poll(&ready, 1, 0), 0);
	mad = acm_alloc_sa_mad(endpoint, NULL, handle_reply);
	cr_assert_eq(acm_send_sa_mad(mad), -ENODEV);
	acm_free_sa_mad(mad);
}

static void check_closing(bool has_ext)
{
	start(has_ext);
	on_resolve = ask_sa;
	ask(1);
	TELL(CLOSE, -1, DEVICE);
	cr_assert_str_eq(calls, "xc");
	cr_assert_eq(!!pthread_equal(handler_thread, pthread_self()), has_ext);
	require_answer(1, 1, ACM_STATUS_ENODATA);
	cr_assert(heard[2].header.type == IPC_DONE && !mock_open_devices);
	/* A late look is harmless, and a late call is refused. */
	cr_assert(endpoint->pkey == 0xffff && endpoint->port->port_num == 1);
	cr_assert_null(acm_alloc_sa_mad(endpoint, NULL, handle_reply));
	cr_assert_null(acm_alloc_sa_mad(NULL, NULL, handle_reply));
	cr_assert_eq(acm_get_gid(endpoint->port, 0, &(union ibv_gid){0}), -1);
}

Test(hosting, handlers_run_before_their_endpoint_closes_with_extensions)
{
	check_closing(true);
}

Test(hosting, handlers_run_before_their_endpoint_closes_without)
{
	check_closing(false);
}

Test(hosting, the_host_is_what_the_broker_has_said)
{
	const struct acm_key ip = key_parse("10.0.0.9"), ip6 = key_parse("fe80::9");
	struct ifaddrs *list;
	union ibv_gid gid;

	start(true);
	TELL(ADD_ADDRESS, -1, 5, ENDPOINT, key_parse("node1"), "Node1", "");
	cr_assert(!getifaddrs(&list) && list && !list->ifa_next && list->ifa_flags & IFF_UP);
	cr_assert_eq(((struct sockaddr_in *)list->ifa_addr)->sin_addr.s_addr, htonl(0x0a000001));
	cr_assert(!acm_if_get_sgid(list->ifa_name, &gid) && gid.raw[15] == 1);
	freeifaddrs(list);
	cr_assert(acm_if_get_sgid("ib1", &gid) && acm_if_get_sgid("", &gid));
	cr_assert(!acm_get_gid(endpoint->port, 2, &gid) &&
		  acm_gid_index(endpoint->port, &gid) == 2);
	gid.raw[0] = 1;
	cr_assert_eq(acm_gid_index(endpoint->port, &gid), MOCK_GIDS);
	cr_assert_eq(acm_find_neighbour(endpoint, &ip6, false), -ENETUNREACH);
	cr_assert_eq(acm_find_neighbour(endpoint, &ip, true), 0);
	cr_assert(heard[1].FIND_NEIGHBOUR.rediscover &&
		  key_equal(&heard[1].FIND_NEIGHBOUR.ip, &ip));
}

Test(hosting, logs_follow_the_level_and_a_flood_is_cut)
{
	const uint64_t first_ms = now_ms();
	char name[64] = "untouched";

	start(true);
	acm_write(1, "too detailed\n");
	acm_format_name(1, name, sizeof(name), ACM_EP_INFO_LID, (uint8_t[]){1, 2}, 2);
	cr_assert(!heard_count && !strcmp(name, "untouched"));
	TELL(LOG_LEVEL, -1, 1);
	acm_format_name(1, name, sizeof(name), ACM_EP_INFO_LID, (uint8_t[]){1, 2}, 2);
	acm_write(1, "LID %s\n", name);
	cr_assert_str_eq(heard[0].LOG.text, "LID 258");
	for (int i = 0; i < 1000000; i++)
		acm_write(0, "flood");
	cr_assert_leq(heard_count, (now_ms() - first_ms + 1001) * LOG_LINES_PER_SECOND / 1000);
}
