/* The other nodes: their ports, their daemons, and what our kernel knows of them. */
#include "world.h"

#define FIRST_GUID 0xc90300000000ULL

union ibv_gid node_gid(unsigned int node)
{
	return (union ibv_gid){
		.global = {htobe64(world.subnet_prefix), htobe64(FIRST_GUID + node)}};
}

uint16_t node_lid(unsigned int node)
{
	if (node > world.size)
		return 0;
	return (node < NODES ? world.nodes[node].lid : node) << world.lmc;
}

unsigned int node_with_gid(const union ibv_gid *gid)
{
	const uint64_t node = be64toh(gid->global.interface_id) - FIRST_GUID;

	return node <= world.size ? node : 0;
}

unsigned int node_with_lid(uint16_t lid)
{
	const unsigned int base = lid >> world.lmc;

	for (unsigned int node = 1; node < NODES; node++)
		if (base && world.nodes[node].lid == base)
			return node;
	return base >= NODES && base <= world.size ? base : 0;
}

static unsigned int node_holding(const struct acm_key *key)
{
	char text[KEY_TEXT_SIZE];
	unsigned long node = 0;

	key_format(key, text);
	if (!strncmp(text, "node", 4))
		node = strtoul(text + 4, NULL, 10);
	else if (!strncmp(text, "10.0.0.", 7))
		node = strtoul(text + 7, NULL, 10);
	for (unsigned int other = 1; !node && other < NODES; other++)
		if (key->type && key_equal(key, &world.nodes[other].extra))
			node = other;
	return node < NODES && node_lid(node) ? node : 0;
}

static void node_deliver(unsigned int node, struct peer_message message)
{
	const struct sender sender = {
		.gid = node_gid(node), .qpn = 0x100 + node, .lid = node_lid(node)};
	uint8_t packet[PEER_PACKET_SIZE];

	if (!message.group_count)
		message.groups[message.group_count++] =
			(union ibv_gid){{0xff, 0x15, 0x40, 0x01, 0xff, 0xff, 0, 3, 4}};
	peer_packet_build(packet, &message);
	adapter_receive(&sender, packet, sizeof(packet));
}

void node_send(unsigned int node, struct peer_message message)
{
	node_deliver(node, message);
	world_pass(0);
}

void node_ask(unsigned int node, const char *source, const char *destination)
{
	node_send(node, (struct peer_message){.tid = 77,
					      .source = key_parse(source),
					      .destination = key_parse(destination)});
}

void address_move(const char *address, unsigned int to)
{
	for (unsigned int node = 1; node < NODES; node++)
		world.nodes[node].extra = node == to ? key_parse(address) : (struct acm_key){0};
}

static void datagram_arrive(void *data)
{
	const struct datagram *datagram = data;

	adapter_receive(&datagram->sender, datagram->packet, datagram->length);
}

/* A port answers only at its own LID, and for its own GID. */
static unsigned int node_at(const struct ibv_ah_attr *target)
{
	const unsigned int node = node_with_lid(target->dlid);

	return node == node_with_gid(&target->grh.dgid) ? node : 0;
}

static void probe_carry(const struct ibv_ah_attr *target, const void *packet)
{
	static const uint8_t start[] = {1, UMAD_CLASS_SUBN_ADM, 1, UMAD_METHOD_GET, 0, 0, 0, 0};
	const unsigned int node = node_at(target);
	struct datagram answer = {{target->grh.dgid, 1, target->dlid, 0}, PEER_PACKET_SIZE, {0}};

	MUST(!memcmp(packet, start, sizeof(start)));
	world.adapter.probes++;
	memcpy(answer.packet, packet, sizeof(answer.packet));
	answer.packet[3] = UMAD_METHOD_GET_RESP;
	answer.packet[5] = UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (node && !world.is_mute && !(node < NODES && world.nodes[node].is_mute))
		world_later(world.port_latency_ms, datagram_arrive, &answer, sizeof(answer));
}

static void holder_answer(unsigned int holder, const struct peer_message *request)
{
	struct datagram answer = {
		{node_gid(holder), 0x100 + holder, node_lid(holder), 0}, PEER_PACKET_SIZE, {0}};
	struct peer_message response = {.kind = PEER_RESPONSE, .tid = request->tid};

	response.groups[response.group_count++] = request->groups[request->group_count - 1];
	peer_packet_build(answer.packet, &response);
	if (world.nodes[holder].has_daemon)
		world_later(world.peer_latency_ms, datagram_arrive, &answer, sizeof(answer));
}

void subnet_carry(const struct ibv_ah_attr *target, uint32_t qpn, const void *packet)
{
	struct peer_message *message = &world.adapter.last;
	const bool is_multicast = target->dlid >= LID_FIRST_MULTICAST;
	unsigned int holder;

	world.adapter.last_target = *target;
	if (((const struct umad_hdr *)packet)->mgmt_class == UMAD_CLASS_SUBN_ADM) {
		MUST(qpn == 1 && !is_multicast);
		probe_carry(target, packet);
		return;
	}
	MUST(!peer_packet_parse(packet, PEER_PACKET_SIZE, message));
	++*(is_multicast ? &world.adapter.multicasts : &world.adapter.unicasts);
	holder = node_holding(&message->destination);
	if (message->kind == PEER_REQUEST &&
	    (is_multicast ? world.sa.is_joined && target->dlid == world.sa.mlid
			  : holder == node_at(target)))
		holder_answer(holder, message);
}

static void neighbour_answer(void *data)
{
	const unsigned int holder = node_holding(data);
	const union ibv_gid gid = node_gid(world.nodes[holder].arp_rail ?: holder);

	if (world.nodes[holder].has_ipoib)
		world.extensions->neighbour(world.endpoint, data, &gid);
}

int acm_find_neighbour(const struct acm_endpoint *endpoint, const struct acm_key *ip,
		       bool rediscover)
{
	if (!world.has_ipoib)
		return -ENETUNREACH;
	world.adapter.neighbour_requests++;
	world_later(1, neighbour_answer, ip, sizeof(*ip));
	return 0;
}

void kernel_says(const char *address, unsigned int node)
{
	const struct acm_key ip = key_parse(address);
	const union ibv_gid gid = node_gid(node);

	world.extensions->neighbour(world.endpoint, &ip, &gid);
}
