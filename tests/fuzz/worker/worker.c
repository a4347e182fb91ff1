/*
 * The worker, between a broker and an SA that say anything. Each request gets one answer, each MAD
 * one handler call, and closing the devices leaves nothing behind.
 */
#include <poll.h>
#include <signal.h>

#include "tests/fuzz/fuzz.h"
#include "tests/providers/simple.h"
#include "tests/unit/worker/mock_host.h"
#include "tests/unit/worker/mock_umad.h"
#include "worker/api/dispatch.h"
#include "worker/base/objects.h"

static long open_requests, open_mads;
static int sa = -1;

static void hear(const struct ipc_message *message)
{
	open_requests -= message->header.type == IPC_ANSWER;
	REQUIRE(open_requests >= 0);
}

static void handle_reply(struct acm_sa_mad *mad)
{
	struct acm_msg answer = answer_with_lid(1);
	size_t length;
	const uint8_t *records = acm_sa_mad_records(mad, &length);

	REQUIRE(!records == !!mad->umad.status);
	if (records && length)
		answer.hdr.status = records[length - 1];
	acm_resolve_response_leased((uintptr_t)mad->context, &answer, 1, 0);
	acm_free_sa_mad(mad);
	open_mads--;
}

static int add_address(const struct acm_address *address, UNUSED void *endpoint, void **context)
{
	char text[20];

	acm_format_name(0, text, sizeof(text), (uint8_t)address->type, address->info.addr,
			sizeof(address->info));
	*context = address->endpoint;
	return 0;
}

static int resolve(void *endpoint, struct acm_msg *msg, uint64_t id)
{
	struct acm_sa_mad *mad = acm_alloc_sa_mad(endpoint, (void *)(uintptr_t)id, handle_reply);

	REQUIRE(mad && msg->hdr.length <= sizeof(*msg));
	mad->sa_mad.mad_hdr = path_query_header();
	if (acm_send_sa_mad(mad)) {
		acm_free_sa_mad(mad);
		return -1;
	}
	open_mads++;
	return 0;
}

static void sa_report(UNUSED void *port, const struct umad_sa_packet *report)
{
	REQUIRE(report->mad_hdr.method == UMAD_METHOD_REPORT);
	acm_revoke_leases(NULL, NULL);
}

static void tell(struct ipc_message message)
{
	struct port *port;
	int pair[2] = {-1, -1};

	if (message.header.type == IPC_OPEN_PORT) {
		umad_pair(pair);
		close_fd(&sa);
		sa = pair[1];
	}
	open_requests += message.header.type == IPC_RESOLVE;
	mock_umad = pair[0];
	dispatch(&message);
	port = (struct port *)TAILQ_LAST(&objects[OBJECT_PORT], objects);
	if (port)
		port->sa.read = umad_read;
}

#define TELL(kind, ...) tell((struct ipc_message){{IPC_VERSION, IPC_##kind}, .kind = {__VA_ARGS__}})

static void broker_speaks(struct input *input)
{
	const enum ipc_type type = input_byte(input) % IPC_TYPE_COUNT;
	struct ipc_message message = {.header = {IPC_VERSION, type}};

	input_take(input, &message.PING, MIN(input_byte(input), ipc_body_size(type)));
	if (!ipc_check(&message, sizeof(message.header) + ipc_body_size(type), 0, TO_WORKER))
		tell(message);
}

/* A true reply to the next request, with the input's changes to it, at the input's length. */
static void sa_speaks(struct input *input)
{
	union {
		struct umad_message packet;
		uint8_t bytes[1024];
	} reply = {0};

	if (read(sa, &reply.packet, sizeof(reply.packet)) > 0)
		reply.packet = reply_to(&reply.packet, 0);
	for (unsigned changes = input_byte(input) % 8; changes; changes--) {
		const uint8_t at = input_byte(input);

		reply.bytes[at % 128] = input_byte(input);
	}
	send(sa, &reply, 1 + input_byte(input) * 4U, MSG_NOSIGNAL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	uint64_t next_id = UINT32_MAX;

	if (!mock_broker) {
		signal(SIGPIPE, SIG_IGN);
		worker.provider = (struct acm_provider){
			.add_address = add_address, .resolve = resolve, .query = resolve};
		worker.ext.sa_report = sa_report;
		worker.has_ext = true;
		worker.options.timeout = 60000;
		worker.options.retries = 1;
		mock_broker = hear;
		mock_host_start();
	}
	TELL(OPEN_DEVICE, .id = 1, .name = "mock0");
	TELL(OPEN_PORT, .id = 2, .device = 1, .number = 1, .sm.lid = 1);
	TELL(OPEN_ENDPOINT, .id = 3, .port = 2);
	TELL(ADD_ADDRESS, .id = 4, .endpoint = 3);
	while (input.size) {
		const uint8_t choice = input_byte(&input);

		if (choice % 4 == 0)
			broker_speaks(&input);
		else if (choice % 4 == 1)
			sa_speaks(&input);
		else
			TELL(RESOLVE, .id = next_id++, .address = 4, .user = choice / 64U);
		if (poll(&(struct pollfd){worker.loop.epoll_fd, POLLIN, 0}, 1, 0) > 0)
			loop_turn(&worker.loop);
	}
	while (!TAILQ_EMPTY(&objects[OBJECT_DEVICE]))
		TELL(CLOSE, TAILQ_FIRST(&objects[OBJECT_DEVICE])->id);
	REQUIRE(!open_requests && !open_mads && !mock_open_devices);
	return 0;
}
