#include "fake_daemon.h"

struct fake_daemon fake = {
	.text = "plain",
	.options.check = true,
	.provider = {.state = PROVIDER_RUNNING,
		     .pid = 77,
		     .layers = SANDBOX_SECCOMP | SANDBOX_LANDLOCK},
};

struct acm_cache_entry *fake_add_path(uint16_t lid, enum acm_origin origin)
{
	const struct ibv_path_record path = path_to(lid);

	fake.sa[lid].path = path;
	fake.cache[fake.cache_count] = (struct acm_cache_entry){
		.key = key_make(ACM_EP_INFO_GID, &path.dgid),
		.origin = origin,
		.has_path = true,
		.age_ms = 65000,
		.path = path,
		.question.dgid = path.dgid,
	};
	return &fake.cache[fake.cache_count++];
}

void fake_add_address(const char *text, uint16_t lid)
{
	fake.cache[fake.cache_count++] = (struct acm_cache_entry){.key = key_parse(text),
								  .origin = ACM_ORIGIN_PEER,
								  .has_path = true,
								  .path = path_to(lid)};
}

#define ADD(report, kind, body)                                                                    \
	cr_assert_eq(report_add(report,                                                            \
				&(struct ipc_message){.header.type = IPC_##kind, .kind = (body)}), \
		     0)

static void add_note(struct report *report)
{
	struct ipc_text note = {0};

	COPY_TEXT(note.text, fake.text);
	ADD(report, ADMIN_NOTE, note);
}

static void add_status(struct report *report)
{
	struct admin_port port = {
		.number = 1, .is_infiniband = true, .state = IBV_PORT_ACTIVE, .lid = 2};

	report->daemon.kernel = KERNEL_SERVED;
	report->daemon.results[ACM_STATUS_SUCCESS] = UINT64_MAX;
	report->daemon.results[ACM_STATUS_ETIMEDOUT] = 6;
	COPY_TEXT(report->daemon.version, fake.text);
	COPY_TEXT(fake.provider.name, fake.text);
	COPY_TEXT(fake.provider.file, fake.text);
	COPY_TEXT(fake.provider.last_failure, fake.text);
	COPY_TEXT(port.device, fake.text);
	COPY_TEXT(port.provider, fake.text);
	COPY_TEXT(port.problem, fake.port_has_problem ? fake.text : "");
	ADD(report, ADMIN_PROVIDER, fake.provider);
	ADD(report, ADMIN_PORT, port);
	add_note(report);
}

static void add_endpoints(struct report *report)
{
	struct admin_endpoint endpoint = {.id = 1, .port = 1, .pkey = 0xffff, .paths = fake.paths};
	struct admin_address address = {.type = ACM_EP_INFO_NAME};

	COPY_TEXT(endpoint.device, fake.text);
	COPY_TEXT(endpoint.provider, fake.text);
	COPY_TEXT(endpoint.problem, fake.text);
	COPY_TEXT(address.text, fake.text);
	COPY_TEXT(address.interface, fake.text);
	ADD(report, ADMIN_ENDPOINT, endpoint);
	ADD(report, ADMIN_ADDRESS, address);
}

static void add_page(struct report *report, uint64_t cursor, const struct acm_key *key)
{
	struct ipc_cache_page *page = &report->page;

	*page = (struct ipc_cache_page){0};
	for (; page->count < IPC_CACHE_PAGE_SIZE && cursor < fake.cache_count; cursor++)
		if (!fake.can_search || !key->type || key_equal(key, &fake.cache[cursor].key))
			page->entries[page->count++] = fake.cache[cursor];
	fake.entries_sent += page->count;
	page->cursor = cursor < fake.cache_count ? cursor : fake.cursor_never_ends;
}

static void add_resolved(struct report *report)
{
	report->answer = fake.resolved;
	report->answer.from_provider = true;
	report->answer.port = 1;
	report->answer.pkey = 0xffff;
	COPY_TEXT(report->answer.device, fake.text);
}

int daemon_ask(const struct admin_command *command, struct report *report)
{
	const unsigned times = fake.asked[command->verb]++;

	report->done = (struct admin_done){.error = fake.errors[command->verb], .count = 1};
	COPY_TEXT(report->done.text, fake.text);
	if (command->verb == ADMIN_STATUS || command->verb == ADMIN_HEALTH)
		add_status(report);
	if (command->verb == ADMIN_RESOLVE && !command->destination.type)
		fake.by_path = *command;
	if (command->verb == ADMIN_STATUS || command->verb == ADMIN_HEALTH)
		add_endpoints(report);
	else if (command->verb == ADMIN_CACHE)
		add_page(report, command->number, &command->destination);
	else if (command->verb == ADMIN_FLUSH)
		fake.flushed[times] = command->destination;
	else if (command->verb == ADMIN_ASK_SA)
		report->answer = fake.sa[command->path.dgid.raw[15]];
	else if (command->verb == ADMIN_RESOLVE)
		add_resolved(report);
	else if (command->verb == ADMIN_RELOAD)
		add_note(report);
	return -fake.errors[command->verb];
}

struct report daemon_report(enum admin_verb verb)
{
	struct report report = {0};

	cr_assert_eq(daemon_ask(&(struct admin_command){.verb = verb}, &report), 0);
	return report;
}

const char *run(command_fn *command, const char *argument, enum outcome expected)
{
	enum outcome outcome;
	const char *text;

	capture_begin();
	fake.options.arguments = (char *const[]){(char *)argument, NULL};
	outcome = command(&fake.options);
	text = capture_end();
	cr_assert_eq(outcome, expected, "outcome %d after:\n%s", outcome, text);
	assert_printable(text);
	return text;
}

json_object *run_json(command_fn *command, const char *argument, enum outcome expected)
{
	static json_object *result;
	json_tokener *reader = json_tokener_new();
	const char *text;

	output_is_json = true;
	text = run(command, argument, expected);
	output_is_json = false;
	json_object_put(result);
	json_tokener_set_flags(reader, JSON_TOKENER_STRICT);
	result = json_tokener_parse_ex(reader, text, (int)strlen(text));
	json_tokener_free(reader);
	cr_assert_not_null(result, "not one JSON document:\n%s", text);
	return result;
}

const char *member(json_object *object, const char *pointer)
{
	json_object *found;

	if (json_pointer_get(object, pointer, &found))
		return "absent";
	return found ? json_object_get_string(found) : "null";
}
