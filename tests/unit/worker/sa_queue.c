/* The SA queue against a socket pair, with a clock that the tests move. */
#include <criterion/criterion.h>

#include "mock_umad.h"
#include "worker/sa/sa_queue.h"

enum {
	SM_LID = 9,
	SLOTS = 16,
	TIMEOUT_US = 2000000,
	LIFETIME_US = 3 * TIMEOUT_US,
	MANY = SA_BACKLOG_MAX + 100
};

static struct sa_queue queue;
static struct sa_requests finished;
static struct sa_statistics statistics;
static struct sa_request *requests;
static struct umad_sa_packet report;
static size_t used;
static uint64_t now;
static int sa;

static void start(unsigned depth)
{
	int pair[2];

	umad_pair(pair);
	sa = pair[1];
	TAILQ_INIT(&finished);
	queue = (struct sa_queue){.fd = pair[0],
				  .read = umad_read,
				  .agent = 3,
				  .sm = {SM_LID, 5, 2},
				  .depth = depth,
				  .slots = SLOTS,
				  .timeout_ms = TIMEOUT_US / 1000,
				  .retries = 2,
				  .finished = &finished,
				  .statistics = &statistics};
	sa_queue_init(&queue);
	requests = calloc(MANY, sizeof(*requests));
	used = 0;
	now = 1000000;
}

static void stop(void)
{
	sa_queue_expire(&queue, now + 2 * LIFETIME_US);
	close(queue.fd);
	close(sa);
	free(requests);
}

TestSuite(sa_queue, .fini = stop);

/* Every request has the same transaction id, and its own number as its attribute modifier. */
static int submit(uint32_t user)
{
	struct sa_request *request = &requests[used];
	int error;

	request->owner = user;
	request->mad.sa_mad.mad_hdr = path_query_header();
	request->mad.sa_mad.mad_hdr.tid = 77;
	request->mad.sa_mad.mad_hdr.attr_mod = (__be32)used;
	error = sa_queue_submit(&queue, request, user, now);
	used += !error;
	return error;
}

static void submit_many(uint32_t user, int count)
{
	int errors = 0;

	while (count--)
		errors += submit(user) != 0;
	cr_assert_eq(errors, 0);
}

static bool arrives(struct umad_message *packet)
{
	return read(sa, packet, sizeof(*packet)) == sizeof(*packet);
}

static struct umad_message arrival(void)
{
	struct umad_message packet;

	cr_assert(arrives(&packet));
	return packet;
}

static size_t arrivals(struct umad_message *packets)
{
	struct umad_message scratch;
	size_t count = 0;

	while (arrives(packets ? &packets[count] : &scratch))
		count++;
	return count;
}

static int deliver(const void *packet, size_t size)
{
	if (write(sa, packet, size) != (ssize_t)size)
		abort();
	return sa_queue_receive(&queue, &report, now);
}

static void answer(const struct umad_message *request, uint16_t status)
{
	const struct umad_message reply = reply_to(request, status);

	deliver(&reply, sizeof(reply));
}

static void time_out(struct umad_message request)
{
	request.umad.status = ETIMEDOUT;
	deliver(&request, sizeof(request.umad) + sizeof(struct umad_hdr));
}

static size_t finished_with(uint32_t status)
{
	struct sa_request *request;
	size_t count = 0;

	TAILQ_FOREACH(request, &finished, link)
		count += request->mad.umad.status == status;
	return count;
}

/* Answers a whole window after `latency_us`, and returns its size. */
static size_t answer_round(uint64_t latency_us, uint16_t status)
{
	struct umad_message packets[300];
	const size_t count = arrivals(packets);

	now += latency_us;
	for (size_t i = 0; i < count; i++)
		answer(&packets[i], status);
	return count;
}

Test(sa_queue, a_request_goes_to_the_sm_and_its_reply_comes_back)
{
	struct umad_message sent;

	start(0);
	submit_many(1, 1);
	sent = arrival();
	cr_assert(sent.umad.agent_id == 3 && sent.umad.timeout_ms == 2000 && !sent.umad.retries);
	cr_assert(be16toh(sent.umad.addr.lid) == SM_LID && sent.umad.addr.sl == 2);
	cr_assert(be32toh(sent.umad.addr.qpn) == 1 && be32toh(sent.umad.addr.qkey) == 0x80010000);
	cr_assert_eq(sent.umad.addr.pkey_index, 5);
	now += 300;
	answer(&sent, 0x0300);
	cr_assert_eq(finished_with(0), 1);
	cr_assert_eq(requests[0].mad.sa_mad.mad_hdr.tid, 77);
	cr_assert_eq(be16toh(requests[0].mad.sa_mad.mad_hdr.status), 0x0300);
	cr_assert(statistics.sent == 1 && statistics.latency[2] == 1);
	cr_assert_eq(statistics.latency_sum_us, 300);
	sa_queue_expire(&queue, now);
	cr_assert_eq(queue.due_us, UINT64_MAX, "an idle queue needs no wake-up");
}

Test(sa_queue, only_the_matching_reply_from_the_sm_counts)
{
	struct umad_message sent, good, bad[6];

	start(0);
	submit_many(1, 1);
	sent = arrival();
	good = reply_to(&sent, 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = good;
	bad[0].umad.addr.lid = htobe16(SM_LID + 1);
	bad[1].mad.mad_hdr.tid ^= htobe64(1);
	bad[2].mad.mad_hdr.mgmt_class = UMAD_CLASS_CM;
	bad[3].mad.mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_NODE_REC);
	bad[4].mad.mad_hdr.method = UMAD_METHOD_GET;
	bad[5].mad.mad_hdr.base_version = 2;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		deliver(&bad[i], sizeof(bad[i]));
	deliver(&good, sizeof(good.umad) + SA_HEADER_SIZE - 1);
	cr_assert(TAILQ_EMPTY(&finished));
	deliver(&good, sizeof(good));
	deliver(&good, sizeof(good));
	cr_assert_eq(finished_with(0), 1);
}

Test(sa_queue, reports_from_the_sm_alone_are_acknowledged_and_passed_on)
{
	struct umad_message notice = {.mad = {.mad_hdr = path_query_header(), .data = {42}}}, ack;

	start(0);
	notice.mad.mad_hdr.method = UMAD_METHOD_REPORT;
	notice.mad.mad_hdr.attr_id = htobe16(UMAD_ATTR_NOTICE);
	notice.mad.mad_hdr.tid = 0x1122334455667788;
	notice.umad.addr.lid = htobe16(SM_LID + 1);
	cr_assert_eq(deliver(&notice, sizeof(notice)), 0);
	cr_assert_eq(arrivals(NULL), 0);
	notice.umad.addr.lid = htobe16(SM_LID);
	cr_assert_eq(deliver(&notice, sizeof(notice)), 1);
	ack = arrival();
	cr_assert(ack.mad.mad_hdr.method == UMAD_METHOD_REPORT_RESP && !ack.umad.timeout_ms);
	cr_assert_eq(ack.mad.mad_hdr.tid, notice.mad.mad_hdr.tid);
	cr_assert(report.data[0] == 42 && statistics.reports == 1);
}

Test(sa_queue, a_long_reply_arrives_whole_and_a_cut_one_fails)
{
	static uint8_t table[sizeof(struct ib_user_mad) + SA_HEADER_SIZE + 1000 * 64];
	struct umad_message sent, reply;

	start(0);
	submit_many(1, 2);
	sent = arrival();
	reply = reply_to(&sent, 0);
	memcpy(table, &reply, sizeof(reply));
	table[sizeof(table) - 1] = 0x5a;
	deliver(table, sizeof(table));
	cr_assert(finished_with(0) == 1 && requests[0].records_length == 64000);
	cr_assert_eq(statistics.packets, 64000 / 200 + 1, "its segments, and the other request");
	cr_assert_eq(((uint8_t *)requests[0].long_records)[63999], 0x5a);
	free(requests[0].long_records);

	sent = arrival();
	reply = reply_to(&sent, 0);
	reply.umad.length += 64;
	deliver(&reply, sizeof(reply));
	cr_assert_eq(finished_with(EMSGSIZE), 1);
}

static struct umad_message huge_reply;

static ssize_t read_huge_reply(UNUSED int fd, void *buffer, size_t size)
{
	memcpy(buffer, &huge_reply, sizeof(huge_reply));
	errno = ENOSPC;
	return size < huge_reply.umad.length ? -1 : (ssize_t)huge_reply.umad.length;
}

Test(sa_queue, a_reply_past_the_limit_is_read_and_fails)
{
	start(0);
	queue.read = read_huge_reply;
	for (uint32_t excess = 0; excess <= 1; excess++) {
		submit_many(1, 1);
		huge_reply = arrival();
		huge_reply = reply_to(&huge_reply, 0);
		huge_reply.umad.length = SA_REPLY_MAX_BYTES + excess;
		cr_assert_eq(sa_queue_receive(&queue, &report, now), 0);
		cr_assert(finished_with(0) == 1 && finished_with(EMSGSIZE) == excess);
		free(requests[excess].long_records);
	}
}

Test(sa_queue, a_timeout_is_retried_under_the_same_id_and_then_fails)
{
	struct umad_message first;

	start(0);
	submit_many(1, 1);
	first = arrival();
	for (int retry = 0; retry < 2; retry++) {
		time_out(first);
		cr_assert_eq(arrival().mad.mad_hdr.tid, first.mad.mad_hdr.tid);
	}
	time_out(first);
	cr_assert(finished_with(ETIMEDOUT) == 1 && !arrivals(NULL) && statistics.timeouts == 3);
}

Test(sa_queue, with_the_sa_gone_misses_fail_together_and_nothing_spins)
{
	const uint64_t deadline = 1000000 + LIFETIME_US;
	int wake_ups = 0;

	start(1);
	submit_many(1, 1000);
	for (; queue.due_us != UINT64_MAX; wake_ups++) {
		cr_assert(TAILQ_EMPTY(&finished));
		now = queue.due_us;
		sa_queue_expire(&queue, now);
	}
	cr_assert(now == deadline && finished_with(ETIMEDOUT) == 1000);
	cr_assert(wake_ups < 10 && arrivals(NULL) == 3 + 1, "three tries and a ping");
}

Test(sa_queue, busy_pauses_for_longer_each_time_and_costs_no_retry)
{
	uint64_t least = 10000;

	start(0);
	submit_many(1, 1);
	for (int i = 0; i < 6; i++, least *= 2) {
		cr_assert_eq(answer_round(100, UMAD_STATUS_BUSY), 1);
		sa_queue_expire(&queue, now + least - 1);
		cr_assert_eq(arrivals(NULL), 0);
		now += 2 * least;
		sa_queue_expire(&queue, now);
	}
	cr_assert_eq(queue.window, 2);
	answer_round(100, 0);
	cr_assert(finished_with(0) == 1 && statistics.busy == 6);
}

static void pass(uint64_t us)
{
	const uint64_t end = now + us;

	while (queue.due_us <= end)
		sa_queue_expire(&queue, now = MAX(now, queue.due_us));
	now = end;
}

Test(sa_queue, the_window_stays_within_the_kernels_slots_and_recovers_from_a_busy_sa)
{
	size_t size = 0;

	start(0);
	submit_many(1, 5000);
	for (int round = 0; round < 3; round++)
		cr_assert_eq(answer_round(1000, 0), SLOTS - 1);
	answer_round(1000, UMAD_STATUS_BUSY);
	cr_assert_eq(queue.window, SLOTS / 2 - 1);
	pass(50000);
	for (int round = 0; round < 12; round++)
		size = answer_round(1000, 0);
	cr_assert_eq(size, SLOTS - 1);
}

Test(sa_queue, an_sa_that_takes_900_ms_causes_no_timeout_and_is_not_silent)
{
	start(0);
	submit_many(1, 300);
	while (finished_with(0) < 300) {
		pass(900000);
		cr_assert_neq(queue.state, SA_SILENT);
		cr_assert_leq(answer_round(0, 0), SLOTS);
	}
	cr_assert_eq(statistics.timeouts, 0);
}

Test(sa_queue, abandoned_requests_keep_their_slots_until_the_kernel_gives_them_up)
{
	struct umad_message held[SLOTS];

	start(0);
	submit_many(1, SLOTS - 1);
	cr_assert_eq(arrivals(held), SLOTS - 1);
	sa_queue_cancel(&queue, 1, now);
	submit_many(2, SLOTS - 1);
	pass(100000);
	cr_assert_eq(arrivals(NULL), 0);
	time_out(held[0]);
	answer(&held[1], 0);
	pass(400000);
	cr_assert_eq(arrivals(NULL), 2);
	sa_queue_redirect(&queue, &(struct ipc_sm){.lid = 20}, now);
	cr_assert_eq(arrivals(NULL), 0);
}

Test(sa_queue, the_state_tells_an_answer_from_a_refusal_and_from_silence)
{
	start(0);
	submit_many(1, 1);
	cr_assert_eq(queue.state, SA_UNKNOWN);
	answer_round(100, UMAD_SA_STATUS_NO_RECORDS << 8);
	cr_assert(queue.state == SA_ANSWERING && queue.errors[UMAD_SA_STATUS_NO_RECORDS] == 1);
	submit_many(1, 1);
	answer_round(100, UMAD_STATUS_ATTR_NOT_SUPPORTED);
	cr_assert(queue.state == SA_ABSENT && queue.errors[SA_ERROR_ABSENT] == 1);
	cr_assert_eq(statistics.latency[0], 1, "a refusal is not an answer");
	pass(10 * TIMEOUT_US);
	submit_many(1, 1);
	pass(1199000);
	cr_assert(queue.state == SA_ABSENT && arrivals(NULL) == 2);
	pass(1000);
	cr_assert_eq(queue.state, SA_SILENT);
}

Test(sa_queue, a_process_that_was_held_up_gives_the_ping_its_time)
{
	start(0);
	submit_many(1, 1);
	arrivals(NULL);
	sa_queue_expire(&queue, now += 1500000);
	cr_assert_eq(queue.state, SA_UNKNOWN);
	cr_assert_eq(answer_round(100, 0), 1);
	cr_assert_eq(queue.state, SA_ANSWERING);
}

Test(sa_queue, a_table_of_paths_is_asked_for_once_and_its_loss_is_not_silence)
{
	struct umad_message sent;

	start(0);
	requests[0].mad.sa_mad.mad_hdr = path_query_header();
	requests[0].mad.sa_mad.mad_hdr.method = UMAD_SA_METHOD_GET_TABLE;
	cr_assert_eq(sa_queue_submit(&queue, requests, 1, now), 0);
	cr_assert_eq(arrival().umad.timeout_ms, LIFETIME_US / 1000);
	while (!finished_with(ETIMEDOUT)) {
		pass(100000);
		while (arrives(&sent)) {
			cr_assert_eq(be16toh(sent.mad.mad_hdr.attr_id), UMAD_ATTR_CLASS_PORT_INFO);
			answer(&sent, 0);
		}
		cr_assert_neq(queue.state, SA_SILENT);
	}
}

Test(sa_queue, a_ping_passes_the_backlog_and_ends_within_one_timeout)
{
	struct umad_message ping;

	start(1);
	submit_many(1, 10);
	arrivals(NULL);
	sa_queue_ping(&queue, now);
	sa_queue_ping(&queue, now);
	ping = arrival();
	cr_assert(be16toh(ping.mad.mad_hdr.attr_id) == UMAD_ATTR_CLASS_PORT_INFO &&
		  !arrivals(NULL));
	sa_queue_expire(&queue, now += TIMEOUT_US);
	cr_assert(queue.pings_ended == 1 && queue.state == SA_SILENT && TAILQ_EMPTY(&finished));
	sa_queue_ping(&queue, now);
	answer_round(100, 0);
	cr_assert(queue.pings_ended == 2 && queue.state == SA_ANSWERING);
}

Test(sa_queue, a_port_that_needs_a_grh_sends_to_the_well_known_gid)
{
	static const uint8_t gid[16] = {0xfe, 0x80, [7] = 9, 2, [15] = 2};
	struct umad_message sent;

	start(0);
	queue.sm.needs_grh = 1;
	memcpy(&queue.subnet_prefix, gid, sizeof(queue.subnet_prefix));
	submit_many(1, 1);
	sent = arrival();
	cr_assert(sent.umad.addr.grh_present && !memcmp(sent.umad.addr.gid, gid, sizeof(gid)));
}

Test(sa_queue, a_configured_depth_never_moves)
{
	start(3);
	submit_many(1, 100);
	for (int round = 0; round < 10; round++)
		cr_assert_eq(answer_round(round < 5 ? 100 : 500000, 0), 3);
}

Test(sa_queue, users_take_turns)
{
	uint64_t order[6];

	start(1);
	submit_many(1, 1000);
	submit_many(2, 2);
	submit_many(0, 1);
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		answer_round(100, 0);
		order[i] = TAILQ_LAST(&finished, sa_requests)->owner;
	}
	cr_assert_arr_eq(order, ((uint64_t[]){1, 1, 2, 0, 1, 2}), sizeof(order));
}

Test(sa_queue, greedy_users_leave_room_for_others_and_the_daemon)
{
	start(1);
	submit_many(1, 1 + SA_BACKLOG_MAX / 4 * 3);
	cr_assert_eq(submit(1), -ENOBUFS);
	submit_many(2, SA_BACKLOG_MAX / 16 * 3);
	cr_assert_eq(submit(2), -ENOBUFS);
	submit_many(0, 1000);
}

Test(sa_queue, a_new_sm_gets_what_is_in_flight_at_once)
{
	struct umad_message old, new;

	start(0);
	submit_many(1, 1);
	old = arrival();
	sa_queue_redirect(&queue, &(struct ipc_sm){.lid = 20}, now);
	new = arrival();
	cr_assert(be16toh(new.umad.addr.lid) == 20 && new.mad.mad_hdr.tid != old.mad.mad_hdr.tid);
	answer(&old, 0);
	time_out(old);
	cr_assert(TAILQ_EMPTY(&finished) && !arrivals(NULL));
	answer(&new, 0);
	cr_assert_eq(finished_with(0), 1);
}

static void random_step(unsigned *seed, struct umad_message *held, size_t room)
{
	const struct umad_message *some = &held[(size_t)rand_r(seed) % room];
	const int choice = rand_r(seed) % 100;

	if (choice < 40)
		submit((uint32_t)rand_r(seed) % 4);
	else if (choice < 80)
		answer(some, 0);
	else if (choice < 87)
		answer(some, UMAD_STATUS_BUSY);
	else if (choice < 93)
		time_out(*some);
	else if (choice < 98)
		now += (uint64_t)rand_r(seed) % 700000;
	else if (choice < 99)
		sa_queue_redirect(&queue, &(struct ipc_sm){.lid = SM_LID + rand_r(seed) % 2}, now);
	else
		sa_queue_cancel(&queue, (uint64_t)rand_r(seed) % 4, now);
	if (queue.due_us <= now)
		sa_queue_expire(&queue, now);
}

/* The SA answers out of order, twice, late or never. */
static void check_random_run(unsigned seed, size_t outcomes[3])
{
	static bool done[MANY];
	struct umad_message held[24] = {0};
	const unsigned most = queue.depth ? queue.depth : SLOTS - 1;
	size_t next = 0, done_count = 0, broken = 0;
	const unsigned first_seed = seed;
	unsigned flying;

	memset(done, 0, sizeof(done));
	for (int step = 0; step <= 3000; step++) {
		if (step < 3000)
			random_step(&seed, held, ARRAY_SIZE(held));
		else
			sa_queue_expire(&queue, now += LIFETIME_US);
		while (arrives(&held[next]))
			next = (next + 1) % ARRAY_SIZE(held);
		QUEUE_FOREACH_SAFE(request, &finished, link) {
			const size_t number = (size_t)(request - requests);
			const uint32_t status = request->mad.umad.status;

			broken += done[number] || request->mad.sa_mad.mad_hdr.attr_mod != number ||
				  (!status && request->mad.sa_mad.mad_hdr.status);
			outcomes[!status ? 0 : status == ETIMEDOUT ? 1 : 2]++;
			done[number] = true;
			done_count++;
			TAILQ_REMOVE(&finished, request, link);
		}
		flying = queue.flying - queue.is_pinging;
		broken += flying > most || flying + queue.backlog.total + done_count != used;
		broken += queue.backlog.total && flying < queue.window;
		QUEUE_FOREACH_SAFE(request, &queue.in_flight, link)
			broken += request->deadline_us <= now;
		QUEUE_FOREACH_SAFE(request, &queue.waiting, link)
			broken += MAX(request->submitted_us, queue.answered_us) + LIFETIME_US <=
					  now ||
				  request->submitted_us + SA_MAX_LIFETIMES * LIFETIME_US <= now;
		if (broken)
			cr_assert_fail("seed %u, step %d", first_seed, step);
	}
	cr_assert_eq(done_count, used);
}

Test(sa_queue, every_request_finishes_once_in_time_with_its_own_reply)
{
	size_t outcomes[3] = {0};

	for (unsigned seed = 1; seed <= 30; seed++) {
		if (seed > 1)
			stop();
		start(seed % 3 * 4);
		check_random_run(seed, outcomes);
	}
	cr_assert(outcomes[0] > 1000 && outcomes[1] > 100 && outcomes[2] > 100, "%zu %zu %zu",
		  outcomes[0], outcomes[1], outcomes[2]);
}
