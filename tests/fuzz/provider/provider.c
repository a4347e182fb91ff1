/*
 * The default provider against a hostile fabric. An input is a script of requests, peers' packets,
 * answers to probes and damaged SA replies. Each packet starts out valid and the input says which
 * bytes to change, so that mutations get past the header checks.
 */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/ibacmp/world.h"

enum {
	PEERS = 8,
	MAX_CALLS = 512,
};

static const char *const addresses[] = {"node2", "node3", "node4",    "10.0.0.3",
					"file5", "::1",	  "10.0.0.4", "10.0.0.2"};
static struct input input;

static const char *address_take(void)
{
	return addresses[input_byte(&input) % ARRAY_SIZE(addresses)];
}

static void damage(void *bytes, size_t size)
{
	for (unsigned int count = input_byte(&input) % 8; count; count--) {
		const size_t at = input_byte(&input) % size;

		((uint8_t *)bytes)[at] = input_byte(&input);
	}
}

static void reply_damage(struct acm_sa_mad *reply)
{
	size_t length;
	void *records = (void *)acm_sa_mad_records(reply, &length);

	damage(&reply->sa_mad, sizeof(reply->sa_mad));
	if (records && length)
		damage(records, length);
}

static void peer_send(void)
{
	const unsigned int node = input_byte(&input) % PEERS;
	struct sender sender = {.gid = node_gid(node), .qpn = node, .lid = node_lid(node)};
	struct peer_message message = world.adapter.last; /* for its tid and groups */
	uint8_t packet[2 * PEER_PACKET_SIZE] = {0};
	const uint8_t shape = input_byte(&input);

	message.kind = shape % 2;
	message.source = key_parse(address_take());
	message.destination = key_parse(address_take());
	peer_packet_build(packet, &message);
	damage(packet, PEER_PACKET_SIZE);
	damage(&sender, sizeof(sender));
	adapter_receive(&sender, packet, shape < 0xf0 ? PEER_PACKET_SIZE : 2 * input_byte(&input));
	world_pass(0);
}

/* The answer to the last probe, whether or not its port would give one. */
static void probe_answer(void)
{
	const struct ibv_ah_attr *target = &world.adapter.last_target;
	struct sender sender = {.gid = target->grh.dgid, .qpn = 1, .lid = target->dlid};
	struct umad_packet packet = {
		.mad_hdr = {.mgmt_class = UMAD_CLASS_SUBN_ADM,
			    .method = UMAD_METHOD_GET_RESP,
			    .tid = htobe64(world.endpoint->paths.prober.last_tid)}};

	damage(&packet, sizeof(packet));
	damage(&sender, sizeof(sender));
	adapter_receive(&sender, &packet, 1 + input_byte(&input));
	world_pass(0);
}

static void cache_list(void)
{
	struct acm_cache_entry rows[16];
	uint64_t cursor = 0;

	do
		world.extensions->cache_list(world.endpoint, &cursor, rows, ARRAY_SIZE(rows));
	while (cursor);
}

static void host_changes(unsigned int choice)
{
	const struct acm_key address = key_parse(address_take());

	if (choice == 0)
		world_flap();
	else if (choice == 1)
		world.extensions->reload_files();
	else if (choice < 4)
		world.extensions->cache_flush(world.endpoint, choice == 2 ? NULL : &address);
	else if (choice == 4)
		world.sa.is_down = !world.sa.is_down;
	else if (choice == 5)
		world.extensions->neighbour_declined(world.endpoint, &address);
	else if (choice == 6)
		world.wants_fresh = world.wants_table = !world.wants_fresh;
	else if (choice == 7)
		world.sa.has_qos = world.sa.picks_sls = !world.sa.has_qos;
	else if (choice == 8)
		adapter_fail();
	else
		kernel_says(choice % 2 ? "10.0.0.3" : "10.0.0.4", input_byte(&input) % PEERS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const options[] = {
		"recv_depth 4\nsend_depth 1",
		"recv_depth 4\nroute_prot acm",
		"recv_depth 4\nroute_preload sa\naddr_timeout 0",
		"recv_depth 4\nroute_preload opensm_full_v1\naddr_preload acm_hosts",
	};
	struct {
		const struct answer *answer;
		struct ibv_path_record question;
	} calls[MAX_CALLS];
	size_t count = 0;

	input = (struct input){data, size};
	world_reset();
	world.nodes[3].has_daemon = world.nodes[5].is_mute = true;
	world.has_ipoib = world.nodes[4].has_ipoib = true;
	world.size = PEERS;
	world.sa.tamper = reply_damage;
	world.lmc = input_byte(&input) % 2;
	world.drift_ms = input_byte(&input) % 2;
	world_open(options[input_byte(&input) % ARRAY_SIZE(options)]);
	while (input.size && count < MAX_CALLS) {
		const uint8_t step = input_byte(&input);
		const uint32_t flags = (uint32_t)step >> 6 << 30; /* NODELAY and ask-the-SA */
		struct ibv_path_record *question = &calls[count].question;

		switch (step % 8) {
		case 0:
			*question = (struct ibv_path_record){0};
			if (step & 8)
				question->dlid = htobe16(1 + input_byte(&input) % PEERS);
			else
				question->dgid = node_gid(input_byte(&input) % PEERS);
			question->tclass = step & 16;
			question->service_id = step & 32;
			calls[count++].answer = ask(by_path(*question, flags));
			break;
		case 1:
			ask(by_address(address_take(), flags & ACM_FLAGS_NODELAY));
			break;
		case 2:
			peer_send();
			break;
		case 3:
			probe_answer();
			break;
		case 4:
			sa_restart();
			break;
		case 5:
			if (step & 8)
				cache_list();
			else
				host_changes(step / 16);
			break;
		default:
			world_pass(1U << step / 16);
		}
	}
	world_pass(100);
	for (size_t i = 0; i < count; i++) {
		const struct ibv_path_record *asked = &calls[i].question;
		const struct ibv_path_record *given = &calls[i].answer->path;

		/* An Omni-Path record with extended LIDs has other GIDs than were asked for. */
		REQUIRE(calls[i].answer->status ||
			be64toh(given->dgid.global.interface_id) >> 40 == 0x00066a ||
			(asked->dlid ? given->dlid == asked->dlid
				     : given->dgid.global.interface_id ==
					       asked->dgid.global.interface_id));
	}
	world_close();
	return 0;
}
