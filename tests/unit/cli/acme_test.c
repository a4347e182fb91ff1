/* ib_acme against a service whose replies are written beforehand, and are often wrong. */
#include <sys/socket.h>

#include "broker/tools/ib_acme/acme.h"
#include "support.h"

static struct service service = {.name = "svc"};
static struct job job = {.format = FORMAT_LID, .repetitions = 1};
static int daemon_fd;

static void connect_pair(void)
{
	int fds[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
	service.fd = fds[0];
	daemon_fd = fds[1];
}

static void release_job(void)
{
	names_free(&job.destinations);
}

TestSuite(acme, .init = connect_pair, .fini = release_job);

static void reply(uint8_t opcode, uint8_t status, uint8_t count, const void *body, size_t size)
{
	struct acm_msg message = {.hdr = {ACM_VERSION, opcode, status, {count}}};
	const size_t length = ACM_MSG_HDR_LENGTH + size;

	message.hdr.length = opcode == ACM_OP_RESOLVE ? length : htobe16(length);
	memcpy(message.data, body, size);
	cr_assert_eq(write(daemon_fd, &message, length), (ssize_t)length);
}

static void reply_path(struct ibv_path_record path)
{
	const struct acm_ep_addr_data entry = {
		.flags = 0x2b, .type = ACM_EP_INFO_PATH, .info.path = path};

	reply(ACM_OP_RESOLVE, 0, 0, &entry, sizeof(entry));
}

static const char *resolve(const char *destinations, bool expected)
{
	bool resolved;
	const char *text;

	shutdown(daemon_fd, SHUT_WR);
	cr_assert_eq(range_expand(&job.destinations, destinations), 0);
	capture_begin();
	resolved = resolve_all(&service, &job);
	text = capture_end();
	cr_assert_eq(resolved, expected, "%s", text);
	return text;
}

Test(acme, an_early_failure_is_not_forgotten)
{
	const char *text;

	reply(ACM_OP_RESOLVE, ACM_STATUS_ENODATA, 0, "", 0);
	reply_path(path_to(10));
	text = resolve("[9-10]", false);
	assert_contains(text, "Destination: 9\nib_acm_resolve_path failed: No data available\n\n"
			      "Destination: 10\nPath information\n  dgid: fe80::a\n");
}

Test(acme, a_mismatch_with_the_sa_is_a_failure)
{
	struct ibv_path_record other_port = path_to(10);
	const char *text;

	other_port.dgid.raw[15] = 0xbb;
	reply_path(path_to(10));
	reply_path(other_port);
	job.verify = true;
	text = resolve("10", false);
	assert_contains(text, "SA verification: failed dgid is fe80::a, the SA says fe80::bb\n");
}

Test(acme, a_lid_does_not_wrap_round)
{
	const char *text;

	reply_path(path_to(10));
	text = resolve("65546", false);
	assert_contains(text, "out of range");
}

Test(acme, the_start_of_a_word_is_no_lid)
{
	reply_path(path_to(10));
	cr_assert_null(strstr(resolve("10[1-2].0.0.3,10x,-10", false), "Path information"));
}

Test(acme, success_without_a_path_is_a_failure)
{
	const char *text;

	reply_path(path_to(10));
	reply(ACM_OP_RESOLVE, 0, 0, "", 0);
	text = resolve("[10-11]", false);
	assert_contains(text, "Destination: 11\nib_acm_resolve_path failed: Protocol error\n");
}

Test(acme, nothing_is_believed_after_a_reply_out_of_step)
{
	const char *text;

	reply(ACM_OP_PERF_QUERY, 0, 0, "", 0);
	reply_path(path_to(10));
	text = resolve("[10-11]", false);
	cr_assert_null(strstr(text, "Path information"));
	cr_assert_eq(service.fd, -1);
}

Test(acme, counters_end_with_the_reply_whatever_its_count_says)
{
	const __be64 values[] = {htobe64(3), htobe64(UINT64_MAX)};

	reply(ACM_OP_PERF_QUERY, 0, 200, values, sizeof(values));
	job.counters = COUNTERS_ROW;
	capture_begin();
	counters_show(&service, &job);
	cr_assert_str_eq(capture_end(),
			 "svc,Error Count,Resolve Count\nsvc,3,18446744073709551615\n");
}

Test(acme, endpoint_text_is_escaped_and_ends_with_the_reply)
{
	const struct acm_ep_config_data about = {
		.port_num = 1, .addr_cnt = 0xffff, .prov_name = HOSTILE};
	uint8_t body[sizeof(about) + ACM_MAX_ADDRESS];
	const char *text;

	memcpy(body, &about, sizeof(about));
	memset(body + sizeof(about), 'x', ACM_MAX_ADDRESS);
	body[sizeof(body) - 1] = ',';
	for (int pass = 0; pass < 2; pass++) {
		reply(ACM_OP_EP_QUERY, 0, 0, body, sizeof(body));
		reply(ACM_OP_EP_QUERY, ACM_STATUS_EINVAL, 0, "", 0);
	}
	capture_begin();
	endpoints_show(&service, &job);
	text = capture_end();
	assert_contains(text, ",1,0x0000,1," HOSTILE_ESCAPED ",xxx");
	cr_assert_str_eq(strrchr(text, '\\'), "\\x2c\n");
}
