/*
 * The IPC protocol. The input is first one packet for the message table, on every route. Then it
 * is a script for the first worker and the administrator. Whatever it says, the broker sends only
 * valid messages, each client gets one reply, and the second worker never fails.
 */
#include <errno.h>
#include <fcntl.h>

#include "tests/fuzz/world/world.h"

enum step {
	STEP_WORKER_SAYS,
	STEP_WORKER_CALLS,
	STEP_ADMIN_SAYS,
	STEP_CLIENT_ASKS,
	STEP_WAIT,
	STEP_WORKER_CHANGES_MOOD,
	STEP_COUNT
};

enum {
	MAX_STEPS = 24,
	LONGER_THAN_A_DEADLINE_MS = 21000
};

/* How a message departs from the table. */
enum {
	SPOIL_SIZE = 0xfd,
	SPOIL_VERSION,
	SPOIL_DESCRIPTOR
};

static void check_packet(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	struct ipc_message message;

	size = input_take(&input, &message, sizeof(message));
	for (unsigned route = TO_WORKER; route <= TO_ADMIN; route *= 2)
		for (unsigned fds = 0; fds <= 2; fds++)
			if (!ipc_check(&message, size, fds, route))
				REQUIRE(fds < 2 &&
					size == sizeof(message.header) +
							ipc_body_size(message.header.type));
}

/* Ids count up for ever, so the input picks among those that were really sent. */
static void put_id(struct ipc_message *message, struct input *input)
{
	const size_t at = input_byte(input) * sizeof(uint64_t);
	const uint8_t which = input_byte(input);
	const struct world_worker *worker = &workers[which >> 7];
	const uint64_t id =
		which & 0x40 ? worker->endpoint : worker->ids[which % WORLD_REMEMBERED_IDS];

	if (sizeof(message->header) + at + sizeof(id) <= sizeof(*message))
		memcpy((char *)message + sizeof(message->header) + at, &id, sizeof(id));
}

/* Takes a type, a spoiler, two places and choices of an id, a length, and that much of the body. */
static void say(int socket, struct input *input)
{
	const enum ipc_type type = input_byte(input) % IPC_TYPE_COUNT;
	const uint8_t spoiler = input_byte(input);
	struct input ids = *input;
	struct ipc_message message;
	char *body = (char *)&message + sizeof(message.header);
	size_t length;

	memset(&message, 0, sizeof(message));
	message.header = (struct ipc_header){IPC_VERSION + (spoiler == SPOIL_VERSION), type};
	input_skip(input, 4);
	length = input_byte(input) * sizeof(uint32_t);
	input_take(input, body, MIN(length, ipc_body_size(type)));
	put_id(&message, &ids);
	put_id(&message, &ids);
	if (spoiler == SPOIL_SIZE || spoiler == SPOIL_VERSION) {
		send(socket, &message,
		     sizeof(message.header) + ipc_body_size(type) - (spoiler == SPOIL_SIZE),
		     MSG_NOSIGNAL);
	} else {
		const bool has_fd = (type == IPC_SET_QKEY) != (spoiler == SPOIL_DESCRIPTOR);
		AUTO_CLOSE int fd = has_fd ? open("/dev/null", O_RDONLY) : -1;

		ipc_send(socket, type, body, fd);
	}
}

static void read_reports(int *admin)
{
	struct ipc_message message;
	int fd, error;

	while (!(error = ipc_receive(*admin, TO_ADMIN, &message, &fd)))
		continue;
	REQUIRE(error == -EAGAIN || error == -EPIPE);
	if (error == -EPIPE) {
		close(*admin);
		*admin = world_admin();
	}
}

static void require_one_reply(int client)
{
	struct acm_msg reply;
	const ssize_t size = recv(client, &reply, sizeof(reply), 0);

	REQUIRE(size >= ACM_MSG_HDR_LENGTH && size == reply.hdr.length);
	REQUIRE(reply.hdr.status <= ACM_STATUS_EDESTTYPE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	int clients[MAX_STEPS], admin;
	size_t client_count = 0;

	check_packet(data, size);
	world_begin(input_byte(&input) % 2);
	workers[0].is_silent = true;
	admin = world_admin();
	for (int steps = 0; input.size && steps < MAX_STEPS; steps++) {
		const uint8_t byte = input_byte(&input), detail = byte / STEP_COUNT;

		switch (byte % STEP_COUNT) {
		case STEP_WORKER_SAYS:
			say(workers[0].events, &input);
			break;
		case STEP_WORKER_CALLS:
			say(workers[0].calls, &input);
			break;
		case STEP_ADMIN_SAYS:
			say(admin, &input);
			break;
		case STEP_CLIENT_ASKS:
			clients[client_count] = world_client();
			world_ask(clients[client_count++], 1 + detail % 2, 1 + detail / 2);
			break;
		case STEP_WAIT:
			world_wait((uint64_t)detail * detail * 20);
			break;
		default:
			workers[0].is_silent = !workers[0].is_silent;
		}
		world_settle();
		read_reports(&admin);
	}
	if (client_count)
		world_wait(LONGER_THAN_A_DEADLINE_MS);
	ARRAY_FOREACH(client, clients, client_count) {
		require_one_reply(*client);
		close(*client);
	}
	REQUIRE(!world_provider(1)->failures);
	close(admin);
	world_end();
	return 0;
}
