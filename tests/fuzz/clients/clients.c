/*
 * A client's stream, after one byte that says how it is cut into writes. Each whole message gets
 * one well-formed reply, in order, and another client is served throughout.
 */
#include "broker/clients/codecs.h"
#include "tests/fuzz/world/world.h"

static void require_replies(struct input requests, const uint8_t *replies, size_t size)
{
	struct input rest = {replies, size};
	struct acm_hdr request, reply;
	size_t length;

	while (input_take(&requests, &request, sizeof(request)) == sizeof(request)) {
		const enum frame frame = client_frame(&request, &length);
		const size_t body = frame == FRAME_LOST ? 0 : length - sizeof(request);

		if (frame == FRAME_WHOLE && body > requests.size)
			break;
		input_skip(&requests, frame == FRAME_LOST ? requests.size : body);

		REQUIRE(input_take(&rest, &reply, sizeof(reply)) == sizeof(reply));
		REQUIRE(reply.version == ACM_VERSION && reply.tid == request.tid);
		REQUIRE(reply.status <= ACM_STATUS_EDESTTYPE);
		REQUIRE(reply.status || (frame == FRAME_WHOLE && request.version == ACM_VERSION));
		length = (reply.opcode & ACM_OP_MASK) == ACM_OP_RESOLVE ? reply.length
									: be16toh(reply.length);
		REQUIRE(length >= sizeof(reply) && length - sizeof(reply) <= rest.size);
		input_skip(&rest, length - sizeof(reply));
	}
	REQUIRE(!rest.size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t replies[1 << 20];
	struct input input = {data, size};
	const uint8_t cut = input_byte(&input);
	const size_t step = cut ? cut + size / 32 : size;
	struct acm_msg reply;
	size_t received = 0;
	int client, bystander;

	world_begin(false);
	client = world_client();
	bystander = world_client();
	for (size_t at = 0; at < input.size; at += step) {
		ssize_t got;

		send(client, input.data + at, MIN(step, input.size - at), MSG_NOSIGNAL);
		do {
			world_settle();
			got = recv(client, replies + received, sizeof(replies) - received, 0);
			received += (size_t)MAX(got, 0);
		} while (got > 0);
	}
	require_replies(input, replies, received);

	world_ask(bystander, 1, 9);
	world_settle();
	REQUIRE(recv(bystander, &reply, sizeof(reply), 0) > 0 && !reply.hdr.status);
	close(client);
	close(bystander);
	world_end();
	return 0;
}
