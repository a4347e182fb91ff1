/* The layout is that of rdma-core's ibacm. */
#include "packet.h"

enum {
	PEER_CLASS = 0x2c,
	PEER_VERSION = 1,
	CONTROL_RESOLVE = 1,
};

struct wire_packet {
	uint8_t base_version;
	uint8_t management_class;
	uint8_t class_version;
	uint8_t method;
	__be16 status;
	__be16 control;
	__be64 tid;
	uint8_t destination_type;
	uint8_t destination_length;
	uint8_t source_type;
	uint8_t source_length;
	uint8_t group_count;
	uint8_t unused[3];
	uint8_t destination[ACM_MAX_ADDRESS];
	uint8_t source[ACM_MAX_ADDRESS];
	union ibv_gid groups[PEER_MAX_GROUPS];
	uint8_t padding[8];
};

_Static_assert(sizeof(struct wire_packet) == PEER_PACKET_SIZE, "a packet is one MAD");

void peer_packet_build(uint8_t packet[PEER_PACKET_SIZE], const struct peer_message *message)
{
	struct wire_packet wire = {
		.base_version = PEER_VERSION,
		.management_class = PEER_CLASS,
		.class_version = PEER_VERSION,
		.method = message->kind == PEER_REQUEST ? UMAD_METHOD_GET : UMAD_METHOD_GET_RESP,
		.control = htobe16(CONTROL_RESOLVE),
		.tid = htobe64(message->tid),
		.destination_type = (uint8_t)message->destination.type,
		.destination_length = message->destination.type ? ACM_MAX_ADDRESS : 0,
		.source_type = (uint8_t)message->source.type,
		.source_length = message->source.type ? ACM_MAX_ADDRESS : 0,
		.group_count = (uint8_t)message->group_count,
	};

	memcpy(wire.destination, message->destination.bytes, sizeof(wire.destination));
	memcpy(wire.source, message->source.bytes, sizeof(wire.source));
	memcpy(wire.groups, message->groups, message->group_count * sizeof(wire.groups[0]));
	memcpy(packet, &wire, sizeof(wire));
}

static struct acm_key address_parse(uint8_t type, const uint8_t bytes[ACM_MAX_ADDRESS])
{
	const struct acm_key key = key_make(type, bytes);

	if (key_is_ip(&key) || (type == ACM_EP_INFO_NAME && bytes[0]))
		return key;
	return (struct acm_key){0};
}

int peer_packet_parse(const void *packet, size_t length, struct peer_message *message)
{
	struct wire_packet wire;

	if (length != sizeof(wire))
		return -EMSGSIZE;
	memcpy(&wire, packet, sizeof(wire));
	if (wire.base_version != PEER_VERSION || wire.management_class != PEER_CLASS ||
	    wire.class_version != PEER_VERSION || wire.control != htobe16(CONTROL_RESOLVE))
		return -EPROTONOSUPPORT;
	/* Anyone can refuse a multicast request, so a refusal says nothing about its address. */
	if (wire.status || (wire.method != UMAD_METHOD_GET && wire.method != UMAD_METHOD_GET_RESP))
		return -EBADMSG;

	*message = (struct peer_message){
		.kind = wire.method == UMAD_METHOD_GET ? PEER_REQUEST : PEER_RESPONSE,
		.tid = be64toh(wire.tid),
		.source = address_parse(wire.source_type, wire.source),
		.destination = address_parse(wire.destination_type, wire.destination),
		.group_count = MIN(wire.group_count, (size_t)PEER_MAX_GROUPS),
	};
	memcpy(message->groups, wire.groups, message->group_count * sizeof(wire.groups[0]));
	return 0;
}
