#include "question.h"

#include "endpoint.h"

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
	       acm_gid_index((struct acm_port *)port->acm, &gid) < port->attributes.gid_tbl_len;
}

/* The partition is the endpoint's, and the path is always reversible, as the reply's flags say. */
static void selector_read(struct ibv_path_record *question, const struct endpoint *endpoint,
			  const struct ibv_path_record *wish)
{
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
}

static uint8_t destination_read(struct question *question, const struct port *port,
				const struct acm_ep_addr_data *entry)
{
	struct ibv_path_record *path = &question->path;
	union ibv_gid gid = {0};

	switch (entry->type) {
	case ACM_EP_INFO_NAME:
	case ACM_EP_INFO_ADDRESS_IP:
	case ACM_EP_INFO_ADDRESS_IP6:
		question->address = key_make(entry->type, entry->info.addr);
		return ACM_STATUS_SUCCESS;
	case ACM_EP_INFO_GID:
		memcpy(&gid, entry->info.addr, sizeof(gid));
		break;
	case ACM_EP_INFO_LID:
		memcpy(&path->dlid, entry->info.addr, sizeof(path->dlid));
		break;
	case ACM_EP_INFO_PATH:
		path->dlid = entry->info.path.dlid;
		gid = entry->info.path.dgid;
		break;
	default:
		return ACM_STATUS_EDESTTYPE;
	}
	*(path->dlid ? &question->expected_gid : &path->dgid) = port_normal_gid(port, gid);
	/* Asked for no destination, the SA would pick one. */
	return path->dlid || gid_is_set(&gid) ? ACM_STATUS_SUCCESS : ACM_STATUS_EDESTADDR;
}

uint8_t question_read(struct question *question, const struct endpoint *endpoint,
		      const struct acm_msg *msg)
{
	const size_t count = MIN(time_left(msg->hdr.length, ACM_MSG_HDR_LENGTH) / ACM_MSG_EP_LENGTH,
				 MAX_ENTRIES);
	const size_t index =
		message_entry(msg, 0).type == ACM_EP_INFO_PATH ? 0 : msg->hdr.dst_index;
	struct acm_ep_addr_data entry;

	if (index >= count)
		return ACM_STATUS_EINVAL;
	question->path = endpoint->paths.plain;
	/* The first path is the question itself, or a hint that follows the addresses. */
	for (size_t i = 0; i < count; i++) {
		entry = message_entry(msg, i);
		if (entry.type == ACM_EP_INFO_PATH) {
			selector_read(&question->path, endpoint, &entry.info.path);
			question->service_id = entry.info.path.service_id;
			break;
		}
	}
	entry = message_entry(msg, index);
	question->no_delay = entry.flags & ACM_FLAGS_NODELAY;
	return destination_read(question, endpoint->port, &entry);
}
