/* Reduces a client's message to a destination and the fields that the SA could answer by. */
#include "ibacmp.h"

enum {
	MAX_ENTRIES = ACM_MSG_DATA_LENGTH / ACM_MSG_EP_LENGTH
};

static struct acm_ep_addr_data message_entry(const struct acm_msg *msg, size_t index)
{
	struct acm_ep_addr_data entry;

	memcpy(&entry, msg->data + index * sizeof(entry), sizeof(entry));
	return entry;
}

static bool port_has_gid(const struct port *port, union ibv_gid gid)
{
	return gid_is_set(&gid) && !gid_equal(&gid, &port->gid) &&
	       acm_gid_index((struct acm_port *)port->host, &gid) < port->attributes.gid_tbl_len;
}

/* The partition is the endpoint's, and the path is always reversible, as the reply's flags say. */
static void selector_read(struct request *request, const struct ibv_path_record *wish)
{
	const struct endpoint *endpoint = request->endpoint;
	struct ibv_path_record *question = &request->question;

	if (port_has_gid(endpoint->port, wish->sgid))
		question->sgid = wish->sgid;
	if (wish->slid && !(be16toh(wish->slid ^ question->slid) & ~endpoint->paths.lmc_mask))
		question->slid = wish->slid;
	question->flowlabel_hoplimit = wish->flowlabel_hoplimit;
	question->tclass = wish->tclass;
	question->qosclass_sl = wish->qosclass_sl;
	question->mtu = wish->mtu;
	question->rate = wish->rate;
	question->packetlifetime = wish->packetlifetime;
	request->service_id = wish->service_id;
	if (endpoint->port->service_id_counts)
		question->service_id = wish->service_id;
}

static uint8_t destination_read(struct request *request, const struct acm_ep_addr_data *entry)
{
	struct ibv_path_record *question = &request->question;

	switch (entry->type) {
	case ACM_EP_INFO_NAME:
	case ACM_EP_INFO_ADDRESS_IP:
	case ACM_EP_INFO_ADDRESS_IP6:
		request->destination = key_make(entry->type, entry->info.addr);
		return ACM_STATUS_SUCCESS;
	case ACM_EP_INFO_GID:
		memcpy(&question->dgid, entry->info.addr, sizeof(question->dgid));
		break;
	case ACM_EP_INFO_LID:
		memcpy(&question->dlid, entry->info.addr, sizeof(question->dlid));
		break;
	case ACM_EP_INFO_PATH:
		question->dlid = entry->info.path.dlid;
		*(question->dlid ? &request->expected_gid : &question->dgid) =
			entry->info.path.dgid;
		break;
	default:
		return ACM_STATUS_EDESTTYPE;
	}
	/* Asked for no destination, the SA would pick one. */
	return question->dlid || gid_is_set(&question->dgid) ? ACM_STATUS_SUCCESS
							     : ACM_STATUS_EDESTADDR;
}

uint8_t question_read(struct request *request, const struct acm_msg *msg)
{
	const size_t count = MIN(time_left(msg->hdr.length, ACM_MSG_HDR_LENGTH) / ACM_MSG_EP_LENGTH,
				 MAX_ENTRIES);
	const size_t index =
		message_entry(msg, 0).type == ACM_EP_INFO_PATH ? 0 : msg->hdr.dst_index;
	struct acm_ep_addr_data entry;

	if (index >= count)
		return ACM_STATUS_EINVAL;
	request->question = request->endpoint->paths.plain;
	/* The first path is the question itself, or a hint that follows the addresses. */
	for (size_t i = 0; i < count; i++) {
		entry = message_entry(msg, i);
		if (entry.type == ACM_EP_INFO_PATH) {
			selector_read(request, &entry.info.path);
			break;
		}
	}
	entry = message_entry(msg, index);
	request->no_delay = entry.flags & ACM_FLAGS_NODELAY;
	return destination_read(request, &entry);
}
