/*
 * `ibacmctl selftest`: tries, on each served port, what depends on the adapter and its driver. It
 * only makes look-ups, as any program may. The SM's port is the far end that is sure to be there.
 */
#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "broker/tools/ibacmctl/explanation.h"
#include "broker/tools/ibacmctl/node.h"
#include "broker/tools/ibacmctl/rdma_cm.h"
#include "ipc/lib/loop.h"
#include "ipc/paths.h"

enum {
	ANSWER_WAIT_MS = 3000,
	TABLE_WAIT_MS = 10000,
	/* No port or peer is begun after this, and none takes more than 25 s. */
	TIME_LIMIT_MS = 30000,
	KERNEL_PATIENCE_MS = 2000, /* after which it asks the SA itself */
	DEFAULT_PARTITION = 0x7fff,
	NEEDED_LAYERS =
		SANDBOX_OWN_USER | SANDBOX_NO_CAPABILITIES | SANDBOX_NO_NEW_PRIVS | SANDBOX_SECCOMP
};

enum check_result {
	RESULT_OK,
	RESULT_FAILED,
	RESULT_SKIPPED
};

struct selftest {
	struct report daemon; /* as it was at the start */
	uint64_t end_ms;
	struct text subject; /* the port or peer in hand */
	json_object *checks;
	unsigned counts[RESULT_SKIPPED + 1];
};

PRINTF_LIKE(4)
static void check(struct selftest *test, const char *name, enum check_result result,
		  const char *format, ...)
{
	static const char *const marks[] = {"ok", "FAIL", "skip"};
	static const char *const names[] = {"ok", "failed", "skipped"};
	json_object *object = json_add_object(test->checks, NULL);
	struct text line;

	TEXT_FORMAT(line, format);
	test->counts[result]++;
	json_add(object, "check", as_text(name));
	json_add(object, "subject", as_text(test->subject.text));
	json_add(object, "result", as_text(names[result]));
	json_add(object, "text", as_text(line.text));
	output_line("%-4s  %-7s  %s: %s", marks[result], name, test->subject.text, line.text);
	fflush(stdout);
}

static const char *failure_text(const struct admin_answer *answer)
{
	return answer->from_provider ? status_text(answer->status) : answer->refusal;
}

static void check_probe(struct selftest *test, const struct admin_answer *answer,
			bool may_be_switch)
{
	const unsigned lid = be16toh(answer->path.dlid);

	if (answer->status)
		check(test, "probe", RESULT_FAILED, "no path: %s", failure_text(answer));
	else if (answer->steps.probe == ACM_PROBE_ANSWERED)
		check(test, "probe", RESULT_OK, "LID %u answers in %u us", lid,
		      answer->steps.probe_us);
	else if (answer->steps.probe == ACM_PROBE_UNSENT)
		check(test, "probe", RESULT_FAILED, "none could be sent");
	else if (answer->steps.probe == ACM_PROBE_NONE)
		check(test, "probe", RESULT_SKIPPED, "the provider sends none to LID %u", lid);
	else
		check(test, "probe", may_be_switch ? RESULT_SKIPPED : RESULT_FAILED,
		      "LID %u does not answer%s", lid,
		      may_be_switch ? ", but the SM may be on a switch; name a PEER" : "");
}

static uint64_t paths_given_to_kernel(void)
{
	AUTO_REPORT struct report report = daemon_report(ADMIN_CLIENTS);

	ARRAY_FOREACH(client, report.clients, report.client_count)
		if (client->user.kind == ADMIN_USER_KERNEL)
			return client->requests - client->failures;
	return 0;
}

/* A kernel that never gets our reply finds the path all the same, so count, and watch the time. */
static void check_kernel(struct selftest *test, const struct ibv_path_record *path)
{
	const uint64_t given = paths_given_to_kernel(), start_us = now_us();
	__be16 dlid = 0;
	const int error = rdma_cm_find_lid(path, &dlid);
	const uint64_t time_us = now_us() - start_us;

	if (test->daemon.daemon.kernel != KERNEL_SERVED)
		check(test, "kernel", RESULT_FAILED, "it %s",
		      kernel_service_text(test->daemon.daemon.kernel));
	else if (error)
		check(test, "kernel", RESULT_FAILED, "%s",
		      error == -ENXIO ? "cannot use " RDMA_CM_DEVICE "; load rdma_ucm"
				      : strerror(-error));
	else if (time_us >= KERNEL_PATIENCE_MS * 1000ULL || paths_given_to_kernel() == given)
		check(test, "kernel", RESULT_FAILED,
		      "it took no path from the daemon, and asked the SA");
	else if (dlid != path->dlid)
		check(test, "kernel", RESULT_FAILED, "it has LID %u, not %u; does ibarr run?",
		      be16toh(dlid), be16toh(path->dlid));
	else
		check(test, "kernel", RESULT_OK, "it took the daemon's path in %" PRIu64 " us",
		      time_us);
}

/* Of the port's open endpoints, the one in the SM's partition if there is a choice. */
static const struct admin_endpoint *endpoint_of(const struct report *daemon,
						const struct admin_port *port)
{
	const struct admin_endpoint *best = NULL;

	ARRAY_FOREACH(each, daemon->endpoints, daemon->endpoint_count)
		if (each->about.id && endpoint_is_on_port(&each->about, port) &&
		    (!best || same_partition(each->about.pkey, DEFAULT_PARTITION)))
			best = &each->about;
	return best;
}

static void test_port(struct selftest *test, const struct admin_port *port,
		      const struct admin_endpoint *endpoint)
{
	const struct explanation asker = {.wait_ms = ANSWER_WAIT_MS};
	struct admin_command to_sm = {
		.verb = ADMIN_ASK_SA,
		.endpoint = endpoint->id,
		.path = {.dlid = htobe16(port->sm_lid),
			 .pkey = htobe16(endpoint->pkey),
			 .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1}};
	const struct admin_answer query = explanation_ask(&asker, to_sm);
	struct admin_answer answer;

	if (query.status) {
		check(test, "query", RESULT_FAILED, "no path to the SM at LID %u: %s", port->sm_lid,
		      failure_text(&query));
		return;
	}
	check(test, "query", RESULT_OK, "the SA at LID %u answers in %" PRIu64 " us", port->sm_lid,
	      query.time_us);
	to_sm.verb = ADMIN_RESOLVE;
	answer = explanation_ask(&asker, to_sm);
	check_probe(test, &answer, true);
	check_kernel(test, &query.path);

	to_sm.wants_table = true;
	to_sm.number = TABLE_WAIT_MS;
	answer = explanation_ask(&asker, to_sm);
	if (answer.steps.table_paths)
		check(test, "table", RESULT_OK, "%u paths in %" PRIu64 " us",
		      answer.steps.table_paths, answer.time_us);
	else if (!answer.status && is_zero(&answer.trace, sizeof(answer.trace)))
		check(test, "table", RESULT_SKIPPED, "provider %s does not say", port->provider);
	else
		check(test, "table", RESULT_FAILED, "none came from the SA");
}

static struct text port_subject(const struct admin_port *port)
{
	return text_of("%s/%u", port->device, port->number);
}

/* Last, since the other checks are what makes the worker use the driver and set the Q_Key. */
static void check_worker(struct selftest *test, const struct admin_port *port)
{
	static const char *const qkeys[] = {
		[ACM_QKEY_UNTRIED] = "the provider has not asked for it",
		[ACM_QKEY_SET] = "it is set on the provider's queue pair",
		[ACM_QKEY_WITHHELD] = "it was refused; check withhold_qkey, and CAP_NET_RAW",
		[ACM_QKEY_NO_QP] = "the provider could not make its queue pair; see the log",
	};
	AUTO_REPORT struct report now = daemon_report(ADMIN_STATUS);
	const struct admin_endpoint *endpoint = endpoint_of(&now, port);
	const struct admin_provider *before = report_find_provider(&test->daemon, port->provider);
	const struct admin_provider *after = report_find_provider(&now, port->provider);
	const uint8_t qkey = endpoint ? endpoint->paths.qkey : ACM_QKEY_UNTRIED;

	test->subject = port_subject(port);
	check(test, "qkey",
	      qkey == ACM_QKEY_SET ? RESULT_OK
	      : qkey		   ? RESULT_FAILED
				   : RESULT_SKIPPED,
	      "%s", NAME_OF(qkeys, qkey));
	if (before && after &&
	    (after->failures > before->failures || after->state == PROVIDER_BACKOFF))
		check(test, "sandbox", RESULT_FAILED, "%s failed: %s", port->provider,
		      after->last_failure);
	else if (!after || !endpoint)
		check(test, "sandbox", RESULT_FAILED, "the port is not served: %s",
		      *port->problem ? port->problem : "no endpoint is open");
	else if (~after->layers & NEEDED_LAYERS)
		check(test, "sandbox", RESULT_FAILED,
		      "%s is not fully confined; see `ibacmctl status`", port->provider);
	else
		check(test, "sandbox", RESULT_OK, "%s runs confined, %s Landlock", port->provider,
		      after->layers & SANDBOX_LANDLOCK ? "with" : "but the kernel has no");
}

static void test_peer(struct selftest *test, const char *word)
{
	struct explanation explanation = {.word = word,
					  .options = &(struct invocation){0},
					  .daemon = &test->daemon,
					  .wait_ms = ANSWER_WAIT_MS};

	explain(&explanation);
	if (explanation.answer.status) {
		check(test, "query", RESULT_FAILED, "%s: %s", explanation.verdict,
		      explanation.message.text);
		return;
	}
	check_probe(test, &explanation.answer, false);
	check_kernel(test, &explanation.answer.path);
}

/* Returns false if the time is up. */
static bool subject_begin(struct selftest *test, struct text subject)
{
	test->subject = subject;
	if (now_ms() < test->end_ms)
		return true;
	check(test, "time", RESULT_FAILED, "not tried, as the others took too long");
	return false;
}

static void show_versions(json_object *result, const struct report *daemon)
{
	json_object *versions = json_add_object(result, "versions");
	json_object *adapters = json_add_array(result, "adapters");
	struct utsname system = {0};

	uname(&system);
	json_add(versions, "ibacm", as_text(daemon->daemon.version));
	json_add(versions, "ibacmctl", as_text(IBACM_VERSION));
	json_add(versions, "linux", as_text(system.release));
	json_add(versions, "machine", as_text(system.machine));
	output_line("ibacm %s, ibacmctl " IBACM_VERSION ", Linux %s on %s", daemon->daemon.version,
		    system.release, system.machine);
	ARRAY_FOREACH(port, daemon->ports, daemon->port_count) {
		const struct text type = node_device_text(port->device, "hca_type");
		const struct text firmware = node_device_text(port->device, "fw_ver");
		json_object *adapter;

		if (port != daemon->ports && !strcmp(port->device, port[-1].device))
			continue;
		adapter = json_add_object(adapters, NULL);
		json_add(adapter, "device", as_text(port->device));
		json_add(adapter, "type", as_text(type.text));
		json_add(adapter, "firmware", as_text(firmware.text));
		output_line("%s: type %s, firmware %s", port->device,
			    *type.text ? type.text : "unknown",
			    *firmware.text ? firmware.text : "unknown");
	}
}

enum outcome command_selftest(const struct invocation *invocation)
{
	struct selftest test = {.daemon = daemon_report(ADMIN_STATUS),
				.end_ms = now_ms() + TIME_LIMIT_MS,
				.subject = {"this host"}};
	json_object *result = json_new();

	show_versions(result, &test.daemon);
	test.checks = json_add_array(result, "checks");
	ARRAY_FOREACH(port, test.daemon.ports, test.daemon.port_count) {
		const struct admin_endpoint *endpoint = endpoint_of(&test.daemon, port);

		if (endpoint && subject_begin(&test, port_subject(port)))
			test_port(&test, port, endpoint);
	}
	for (char *const *peer = invocation->arguments; *peer; peer++)
		if (subject_begin(&test, text_of("%s", *peer)))
			test_peer(&test, *peer);
	ARRAY_FOREACH(port, test.daemon.ports, test.daemon.port_count)
		if (port->is_infiniband && port->state == IBV_PORT_ACTIVE)
			check_worker(&test, port);
	if (!json_object_array_length(test.checks))
		check(&test, "port", RESULT_FAILED, "none is active; `ibacmctl status` says why");
	output_line("%u passed, %u failed, %u skipped", test.counts[RESULT_OK],
		    test.counts[RESULT_FAILED], test.counts[RESULT_SKIPPED]);
	json_add(result, "passed", as_bool(!test.counts[RESULT_FAILED]));
	report_free(&test.daemon);
	return output_finish(result,
			     test.counts[RESULT_FAILED] ? OUTCOME_PROBLEM_FOUND : OUTCOME_OK);
}
