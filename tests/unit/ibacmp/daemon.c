/* The daemon as a provider sees it: opens and closes, clock, requests and leases. */
#include "world.h"

#include "ipc/options/options.h"

enum {
	LEASES = 128,
	MAX_ADDRESSES = 2,
};

struct acm_timer {
	TAILQ_ENTRY(acm_timer) link;
	bool is_running;
	bool is_event; /* the world's own, freed when it has run */
	uint64_t due_ms;
	void (*expired)(void *context);
	void *context;
};

struct acm_watch {
	void (*readable)(void *context);
	void *context;
};

struct lease {
	uint64_t until_ms;
	struct ibv_path_record path;
	struct acm_msg question;
};

struct call {
	struct answer answer;
	struct call *next;
};

struct world world;

static TAILQ_HEAD(timers, acm_timer) timers = TAILQ_HEAD_INITIALIZER(timers);
static size_t timer_count;
static struct acm_watch *the_watch;
static struct lease leases[LEASES];
static struct call *calls;
static struct options options;
static void *addresses[MAX_ADDRESSES];
static size_t address_count;
static struct acm_device device = {.verbs = &mock_verbs};
static struct acm_port port = {&device, 1};
static struct acm_endpoint endpoint = {&port, 0xffff};

/* The provider's jitter and transaction ids are the same on every run. */
ssize_t getrandom(void *buffer, size_t length, unsigned int flags)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)buffer)[i] = (uint8_t)rand_r(&world.seed);
	return (ssize_t)length;
}

uint64_t acm_now_us(void)
{
	const uint64_t now_ms = world.now_ms;

	world.now_ms += world.drift_ms;
	return now_ms * 1000;
}

struct acm_timer *acm_timer_new(void (*expired)(void *context), void *context)
{
	struct acm_timer *timer = calloc(1, sizeof(*timer));

	timer->expired = expired;
	timer->context = context;
	timer_count++;
	return timer;
}

void acm_timer_stop(struct acm_timer *timer)
{
	if (timer->is_running)
		TAILQ_REMOVE(&timers, timer, link);
	timer->is_running = false;
}

void acm_timer_start(struct acm_timer *timer, uint64_t delay_ms)
{
	struct acm_timer *before;

	acm_timer_stop(timer);
	timer->is_running = true;
	timer->due_ms = world.now_ms + delay_ms;
	TAILQ_FOREACH_REVERSE(before, &timers, timers, link)
		if (before->due_ms <= timer->due_ms)
			break;
	if (before)
		TAILQ_INSERT_AFTER(&timers, before, timer, link);
	else
		TAILQ_INSERT_HEAD(&timers, timer, link);
}

void acm_timer_free(struct acm_timer *timer)
{
	acm_timer_stop(timer);
	timer_count--;
	free(timer);
}

void world_later(uint64_t delay_ms, void (*run)(void *data), const void *data, size_t size)
{
	struct acm_timer *event = acm_timer_new(run, memcpy(malloc(size), data, size));

	event->is_event = true;
	acm_timer_start(event, delay_ms);
}

struct acm_watch *acm_watch_new(int fd, void (*readable)(void *context), void *context)
{
	MUST(!the_watch);
	the_watch = malloc(sizeof(*the_watch));
	*the_watch = (struct acm_watch){readable, context};
	return the_watch;
}

void acm_watch_free(struct acm_watch *watch)
{
	free(watch);
	the_watch = NULL;
}

/* Does the next thing that is due by `end_ms`, if there is one. */
static bool world_step(uint64_t end_ms)
{
	struct acm_timer *timer = TAILQ_FIRST(&timers), fired;

	if (the_watch && adapter_has_event()) {
		world.wakeups++;
		the_watch->readable(the_watch->context);
		return true;
	}
	if (!timer || timer->due_ms > end_ms)
		return false;
	world.wakeups++;
	world.now_ms = MAX(world.now_ms, timer->due_ms);
	fired = *timer;
	(fired.is_event ? acm_timer_free : acm_timer_stop)(timer);
	fired.expired(fired.context);
	if (fired.is_event)
		free(fired.context);
	return true;
}

void world_pass(uint64_t ms)
{
	const uint64_t end_ms = world.now_ms + ms;

	while (world_step(end_ms))
		continue;
	world.now_ms = MAX(world.now_ms, end_ms);
}

static struct lease *lease_slot(const struct acm_msg *question)
{
	return &leases[hash_bytes(question, question->hdr.length) % LEASES];
}

int acm_resolve_response_until(uint64_t id, struct acm_msg *msg, uint64_t end_ms, uint32_t flags)
{
	struct answer *answer = (struct answer *)id;
	struct acm_ep_addr_data entry;

	MUST(answer->status == PENDING);
	memcpy(&entry, msg->data, sizeof(entry));
	answer->status = msg->hdr.status;
	answer->path = entry.info.path;
	answer->lease_ms = end_ms - MIN(end_ms, world.now_ms);
	answer->answered_ms = world.now_ms;
	answer->serves_any_service = flags & ACM_LEASE_ANY_SERVICE;
	world.unanswered--;
	MUST(answer->status ? !end_ms : entry.type == ACM_EP_INFO_PATH && answer->path.dlid);
	if (end_ms)
		*lease_slot(answer->question) =
			(struct lease){end_ms, answer->path, *answer->question};
	free(answer->question);
	answer->question = NULL;
	world.now_ms += world.drift_ms;
	return 0;
}

void acm_revoke_leases(const struct acm_endpoint *owner, const union ibv_gid *dgid)
{
	world.revocations++;
	ARRAY_FOREACH(lease, leases, LEASES)
		if (!dgid || gid_equal(dgid, &lease->path.dgid))
			lease->until_ms = 0;
}

struct answer *ask(const struct acm_msg *message)
{
	struct call *call = calloc(1, sizeof(*call));
	const struct lease *lease = lease_slot(message);
	struct acm_msg copy = *message;
	uint32_t flags;

	call->next = calls;
	calls = call;
	if (lease->until_ms > world.now_ms && !world.wants_fresh && !world.components &&
	    !memcmp(&lease->question, message, sizeof(copy))) {
		call->answer = (struct answer){.is_from_lease = true,
					       .asked_ms = world.now_ms,
					       .answered_ms = world.now_ms,
					       .path = lease->path};
		return &call->answer;
	}
	call->answer.status = PENDING;
	call->answer.asked_ms = world.now_ms;
	call->answer.question = memcpy(malloc(sizeof(copy)), message, sizeof(copy));
	world.unanswered++;
	memcpy(&flags, message->data, sizeof(flags));
	(flags & ACM_FLAGS_QUERY_SA ? world.provider->query : world.provider->resolve)(
		addresses[0], &copy, (uint64_t)&call->answer);
	return &call->answer;
}

struct answer *await(struct answer *answer)
{
	const uint64_t end_ms = world.now_ms + 60 * 1000;

	while (answer->status == PENDING)
		MUST(world_step(end_ms));
	return answer;
}

struct answer *resolve(const struct acm_msg *message)
{
	return await(ask(message));
}

static const struct acm_msg *message_of(const struct acm_ep_addr_data *entries, size_t count)
{
	static struct acm_msg message;

	memset(&message, 0, sizeof(message));
	message.hdr.version = ACM_VERSION;
	message.hdr.opcode = ACM_OP_RESOLVE;
	message.hdr.dst_index = count - 1;
	message.hdr.length = ACM_MSG_HDR_LENGTH + count * ACM_MSG_EP_LENGTH;
	memcpy(message.data, entries, count * sizeof(*entries));
	return &message;
}

const struct acm_msg *by_path(struct ibv_path_record path, uint32_t flags)
{
	return message_of(&(struct acm_ep_addr_data){flags, ACM_EP_INFO_PATH, .info.path = path},
			  1);
}

const struct acm_msg *by_lid(uint16_t lid)
{
	return by_path((struct ibv_path_record){.dlid = htobe16(lid)}, 0);
}

const struct acm_msg *by_gid(unsigned int node)
{
	return by_path((struct ibv_path_record){.dgid = node_gid(node)}, 0);
}

const struct acm_msg *by_service(unsigned int node, uint64_t service_id)
{
	return by_path(
		(struct ibv_path_record){.dgid = node_gid(node), .service_id = htobe64(service_id)},
		0);
}

const struct acm_msg *by_address(const char *text, uint32_t flags)
{
	const struct acm_key key = key_parse(text);
	struct acm_ep_addr_data entries[] = {
		{.flags = ACM_EP_FLAG_SOURCE, .type = ACM_EP_INFO_NAME, .info.name = "node2"},
		{.flags = ACM_EP_FLAG_DEST | flags, .type = key.type},
	};

	memcpy(entries[1].info.addr, key.bytes, sizeof(key.bytes));
	return message_of(entries, 2);
}

void world_reset(void)
{
	world = (struct world){
		.now_ms = 5000,
		.size = NODES - 1,
		.port_latency_ms = PORT_LATENCY_MS,
		.peer_latency_ms = PEER_LATENCY_MS,
		.user = 1000,
		.pkey = 0xffff,
		.subnet_prefix = LINK_LOCAL_PREFIX,
		.route_file_sl = 5,
		.sa = {.latency_ms = SA_LATENCY_MS, .mlid = 0xc001},
	};
	for (unsigned int node = 1; node < NODES; node++)
		world.nodes[node].lid = node;
}

void *world_add_address(const char *text)
{
	const struct acm_key key = key_parse(text);
	struct acm_address address = {.endpoint = &endpoint, .type = key.type};
	void *context;

	memcpy(address.info.addr, key.bytes, sizeof(key.bytes));
	MUST(!world.provider->add_address(&address, world.endpoint, &context));
	return context;
}

static void port_open(void)
{
	void *context;

	endpoint.pkey = world.pkey;
	MUST(!world.provider->open_port(&port, NULL, &context));
	world.port = context;
	MUST(!world.provider->open_endpoint(&endpoint, world.port, &context));
	world.endpoint = context;
	addresses[address_count++] = world_add_address("node2");
	addresses[address_count++] = world_add_address("10.0.0.2");
}

static void port_close(void)
{
	while (address_count)
		world.provider->remove_address(addresses[--address_count]);
	sa_cancel_mads();
	world.provider->close_endpoint(world.endpoint);
	world.provider->close_port(world.port);
	memset(leases, 0, sizeof(leases));
}

void world_flap(void)
{
	port_close();
	port_open();
}

void world_open(const char *text)
{
	struct diagnostics diagnostics = {0};
	FILE *file = *text ? fmemopen((void *)text, strlen(text), "r") : NULL;
	uint32_t version;
	void *context;

	MUST(!options_read(&options, file, "options", &diagnostics) && !diagnostics.errors);
	if (file)
		fclose(file);
	MUST(!provider_query(&world.provider, &version));
	world.extensions = provider_query_ext();
	MUST(!world.provider->open_device(&device, &context));
	port_open();
}

void world_start(const char *text)
{
	world_open(text);
	world_pass(2048);
}

void world_close(void)
{
	if (!world.endpoint)
		return;
	port_close();
	world.provider->close_device(NULL);
	world.endpoint = NULL;
	options_free(&options);
	QUEUE_FOREACH_SAFE(event, &timers, link) {
		MUST(event->is_event);
		free(event->context);
		acm_timer_free(event);
	}
	MUST(!world.unanswered && !timer_count && !the_watch && !world.adapter.objects);
	for (struct call *call; (call = calls); free(call))
		calls = call->next;
}

uint32_t acm_current_user(void)
{
	return world.user;
}

uint8_t acm_gid_index(struct acm_port *which, union ibv_gid *gid)
{
	const union ibv_gid own = node_gid(SELF);

	return !gid_equal(gid, &own);
}

const char *acm_option_text(const char *name)
{
	return options_text(&options, name);
}

int64_t acm_option_number(const char *name)
{
	return options_number(&options, name);
}

void acm_increment_counter(int type)
{
	world.totals[type]++;
}

void acm_write(int level, const char *format, ...)
{
	world.warnings += !level;
}

/* The hosts file calls each node fileN. */
int acm_read_hosts(void (*each)(void *, const struct acm_key *, const union ibv_gid *),
		   void *context)
{
	world.hosts_file_reads++;
	if (world.file_error)
		return world.file_error;
	for (unsigned int node = 1; node < NODES; node++) {
		const union ibv_gid gid = node_gid(node + world.hosts_file_shift);
		char name[16];
		struct acm_key key;

		snprintf(name, sizeof(name), "file%u", node);
		key = key_parse(name);
		each(context, &key, &gid);
	}
	return 0;
}

/* The route file has each node's first LID, and an SL to tell it by. */
int acm_read_routes(__be64 port_guid, uint16_t lid, void (*each)(void *, const struct acm_route *),
		    void *context)
{
	if (world.file_error)
		return world.file_error;
	for (unsigned int node = 1; node < NODES; node++)
		each(context,
		     &(struct acm_route){node_gid(node).global.interface_id, node,
					 world.route_file_sl, IBV_MTU_2048, IBV_RATE_10_GBPS});
	return 0;
}

void acm_report_status(const struct acm_endpoint *which, const struct acm_endpoint_status *status)
{
	world.status = *status;
}

void acm_report_event(const struct acm_endpoint *which, enum acm_event kind, const char *text)
{
	world.events[kind]++;
}

void acm_resolve_trace(uint64_t id, const struct acm_trace *trace)
{
	((struct answer *)id)->trace = *trace;
}

bool acm_request_wants_fresh(void)
{
	return world.wants_fresh;
}

bool acm_request_wants_table(void)
{
	return world.wants_table;
}

uint16_t acm_request_components(void)
{
	return world.components;
}

void acm_resolve_steps(uint64_t id, const struct acm_steps *steps)
{
	((struct answer *)id)->steps = *steps;
}

void acm_report_path_status(const struct acm_endpoint *which, const struct acm_path_status *status)
{
	world.path_status = *status;
}

void acm_count_probe(enum acm_probe outcome)
{
	world.probe_outcomes[outcome]++;
}
