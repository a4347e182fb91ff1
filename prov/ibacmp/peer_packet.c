/*
 * The layout is that of rdma-core's ibacm. Our additions are in a byte that it sends as zero and
 * never reads. Announcements and withdrawals are responses to no request, which it drops quietly.
 */
#include "peer_packet.h"

#define TID_OF_NO_REQUEST UINT64_MAX

enum {
	PEER_CLASS = 0x2c,
	PEER_VERSION = 1,
	CONTROL_RESOLVE = 1,
	FLAG_STARTED = 0x01,
	FLAG_WITHDRAWAL = 0x02,
	FLAG_ANNOUNCEMENT = 0x04,
	FLAG_ANNOUNCES = 0x40,
	/* Daemons that send this know no other form, so they must not count on ours. */
	FLAG_ANNOUNCES_BY_REQUEST = 0x80,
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
	uint8_t unused[2];
	uint8_t flags;
	uint8_t destination[ACM_MAX_ADDRESS];
	uint8_t source[ACM_MAX_ADDRESS];
	union ibv_gid groups[PEER_MAX_GROUPS];
	uint8_t padding[8];
};

_Static_assert(sizeof(struct wire_packet) == PEER_PACKET_SIZE, "a packet is one MAD");

void peer_packet_build(uint8_t packet[PEER_PACKET_SIZE], const struct peer_message *message)
{
	const bool is_withdrawal = message->kind == PEER_WITHDRAWAL;
	const bool is_announcement = message->kind == PEER_ANNOUNCEMENT;
	struct wire_packet wire = {
		.base_version = PEER_VERSION,
		.management_class = PEER_CLASS,
		.class_version = PEER_VERSION,
		.method = message->kind == PEER_REQUEST ? UMAD_METHOD_GET : UMAD_METHOD_GET_RESP,
		.control = htobe16(CONTROL_RESOLVE),
		.tid = htobe64(is_withdrawal || is_announcement ? TID_OF_NO_REQUEST : message->tid),
		.destination_type = (uint8_t)message->destination.type,
		.destination_length = message->destination.type ? ACM_MAX_ADDRESS : 0,
		.source_type = (uint8_t)message->source.type,
		.source_length = message->source.type ? ACM_MAX_ADDRESS : 0,
		.group_count = (uint8_t)message->group_count,
		.flags = (uint8_t)((message->announces ? FLAG_ANNOUNCES : 0) |
				   (message->is_started ? FLAG_STARTED : 0) |
				   (is_announcement ? FLAG_ANNOUNCEMENT : 0) |
				   (is_withdrawal ? FLAG_WITHDRAWAL : 0)),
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

static enum peer_kind response_kind(uint8_t flags)
{
	if (flags & FLAG_WITHDRAWAL)
		return PEER_WITHDRAWAL;
	return flags & FLAG_ANNOUNCEMENT ? PEER_ANNOUNCEMENT : PEER_RESPONSE;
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
		.kind = PEER_REQUEST,
		.tid = be64toh(wire.tid),
		.announces = wire.flags & (FLAG_ANNOUNCES | FLAG_ANNOUNCES_BY_REQUEST),
		.is_started = wire.flags & FLAG_STARTED,
		.source = address_parse(wire.source_type, wire.source),
		.destination = address_parse(wire.destination_type, wire.destination),
		.group_count = MIN(wire.group_count, (size_t)PEER_MAX_GROUPS),
	};
	if (wire.method == UMAD_METHOD_GET_RESP)
		message->kind = response_kind(wire.flags);
	memcpy(message->groups, wire.groups, message->group_count * sizeof(wire.groups[0]));
	return 0;
}

struct acm_key peer_request_source(const union ibv_gid *port_gid)
{
	struct acm_key name = {.type = ACM_EP_INFO_NAME};
	char text[INET6_ADDRSTRLEN];

	snprintf((char *)name.bytes, sizeof(name.bytes), "port %s",
		 inet_ntop(AF_INET6, port_gid, text, sizeof(text)));
	return name;
}
