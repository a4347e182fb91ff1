#include "question.h"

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

/*
 * The partition is the endpoint's, but the SA echoes the membership bit as it was asked. The path
 * is always reversible, as the reply's flags say.
 */
static void wishes_read(struct ibv_path_record *question, const struct endpoint *endpoint,
			const struct ibv_path_record *wish)
{
	if (port_has_gid(endpoint->port, wish->sgid))
		question->sgid = wish->sgid;
	if (wish->slid && port_lids_match(endpoint->port, wish->slid, question->slid))
		question->slid = wish->slid;
	if (wish->pkey && pkey_same_partition(wish->pkey, question->pkey))
		question->pkey = wish->pkey;
	question->service_id = wish->service_id;
	question->flowlabel_hoplimit = wish->flowlabel_hoplimit;
	question->tclass = wish->tclass;
	question->qosclass_sl = wish->qosclass_sl;
	question->mtu = wish->mtu;
	question->rate = wish->rate;
	question->packetlifetime = wish->packetlifetime;
}

static uint8_t destination_read(struct client_question *question, const struct port *port,
				const struct acm_ep_addr_data *entry)
{
	struct ibv_path_record *path = &question->path.record;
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

/* With no source, the SA would give a path from any port at all. */
static void direct_read(struct ibv_path_record *question, const struct ibv_path_record *wish)
{
	const struct ibv_path_record plain = *question;

	*question = *wish;
	if (!wish->slid && !gid_is_set(&wish->sgid)) {
		question->sgid = plain.sgid;
		question->slid = plain.slid;
	}
}

uint8_t question_read(struct client_question *question, const struct endpoint *endpoint,
		      const struct acm_msg *msg)
{
	const size_t length = MAX(msg->hdr.length, ACM_MSG_HDR_LENGTH) - ACM_MSG_HDR_LENGTH;
	const size_t count = MIN(length / ACM_MSG_EP_LENGTH, MAX_ENTRIES);
	const struct acm_ep_addr_data first = message_entry(msg, 0);
	const bool is_by_path = first.type == ACM_EP_INFO_PATH;
	const size_t index = is_by_path ? 0 : msg->hdr.dst_index;
	struct acm_ep_addr_data entry;

	if (index >= count)
		return ACM_STATUS_EINVAL;
	question->path =
		(struct path_question){endpoint_plain_question(endpoint), acm_request_components()};
	question->is_for_sa = is_by_path && first.flags & ACM_FLAGS_QUERY_SA;
	if (question->is_for_sa) {
		direct_read(&question->path.record, &first.info.path);
		return ACM_STATUS_SUCCESS;
	}
	/* The worker puts the source first. A path is the question itself, or a hint at the end. */
	if (!is_by_path)
		question->source = key_make(first.type, first.info.addr);
	entry = message_entry(msg, count - 1);
	if (entry.type == ACM_EP_INFO_PATH)
		wishes_read(&question->path.record, endpoint, &entry.info.path);
	entry = message_entry(msg, index);
	question->no_delay = entry.flags & ACM_FLAGS_NODELAY;
	return destination_read(question, endpoint->port, &entry);
}
