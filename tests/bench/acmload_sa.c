/* A client with no daemon: it asks the SA itself, through a bridge's umad socket. */
#include <infiniband/umad_sa.h>

#include "acmload.h"
#include "tests/fabric/simulator.h"

enum {
	TABLE_ROOM = 4 << 20,
	SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data),
	COMPONENT_SERVICE_ID = 3 << 0,
	COMPONENT_DGID = 1 << 2,
	COMPONENT_SGID = 1 << 3,
	COMPONENT_DLID = 1 << 4,
	COMPONENT_REVERSIBLE = 1 << 11,
	COMPONENT_PATH_COUNT = 1 << 12,
	COMPONENT_PKEY = 1 << 13
};

struct sa_packet {
	struct ib_user_mad header;
	struct umad_sa_packet mad;
};

/* The kernel's question for rdma_cm. It is sent once; the bridge fills in the SM's LID. */
void sa_send(struct client *client)
{
	const struct ibv_path_record wanted = path_wanted(client->host);
	const uint64_t destination = settings.by_gid ? COMPONENT_DGID : COMPONENT_DLID;
	struct sa_packet packet = {
		.header = {.timeout_ms = (uint32_t)settings.wait_s * 1000},
		.mad = {.mad_hdr = {.base_version = UMAD_BASE_VERSION,
				    .mgmt_class = UMAD_CLASS_SUBN_ADM,
				    .class_version = UMAD_SA_CLASS_VERSION,
				    .method = settings.wants_table ? UMAD_SA_METHOD_GET_TABLE
								   : UMAD_METHOD_GET,
				    .tid = htobe64((uint32_t)client->tid),
				    .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)},
			.comp_mask = htobe64(COMPONENT_SGID | COMPONENT_REVERSIBLE |
					     COMPONENT_PATH_COUNT | COMPONENT_PKEY |
					     (wanted.service_id ? COMPONENT_SERVICE_ID : 0) |
					     (settings.wants_table ? 0 : destination))}};

	memcpy(packet.mad.data, &wanted, sizeof(wanted));
	send(client->fd, &packet, sizeof(packet), MSG_NOSIGNAL);
}

/* A table also has paths to the switches, and to hosts that are no destination. */
static bool table_is_right(const uint8_t *records, size_t size)
{
	long found = 0;

	for (struct ibv_path_record path; size >= sizeof(path); size -= sizeof(path)) {
		memcpy(&path, records + size - sizeof(path), sizeof(path));

		const uint16_t host = be16toh(path.dlid);

		found += host >= settings.first_host &&
			 host < settings.first_host + settings.distinct &&
			 path_leads_to(&path, host);
	}
	return found == settings.distinct;
}

enum outcome sa_read(struct client *client)
{
	static union {
		struct sa_packet packet;
		uint8_t room[TABLE_ROOM];
	} reply;
	const ssize_t size = recv(client->fd, &reply, sizeof(reply), 0);
	const size_t headers = sizeof(reply.packet.header) + SA_HEADER_SIZE;
	struct ibv_path_record path;

	if (size <= 0)
		return LOST;
	if (reply.packet.header.status == TABLE_FOLLOWS)
		return PARTIAL;
	if (reply.packet.header.status || reply.packet.mad.mad_hdr.status)
		return BAD_STATUS;
	if ((uint32_t)be64toh(reply.packet.mad.mad_hdr.tid) != (uint32_t)client->tid ||
	    (size_t)size < headers + sizeof(path))
		return BAD_REPLY;
	if (settings.wants_table)
		return table_is_right(reply.room + headers, size - headers) ? GOOD : BAD_REPLY;
	memcpy(&path, reply.room + headers, sizeof(path));
	return path_leads_to(&path, client->host) ? GOOD : BAD_REPLY;
}
