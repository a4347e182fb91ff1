/* The kernel's RDMA_NL_LS path requests. */
#include <netlink/attr.h>
#include <netlink/msg.h>

#include <util/base.h>

#include "broker/clients/codecs.h"

enum {
	QOS_CLASS_SHIFT = 4
};

/* False if the attribute has another size. */
static bool value_read(const struct nlattr *attribute, void *value, size_t size)
{
	if (attribute->nla_len != sizeof(*attribute) + size)
		return false;
	memcpy(value, attribute + 1, size);
	return true;
}

/* A QoS rule can match class 0, so the SA must know whether a class was named at all. */
static bool attribute_parse(const struct nlattr *attribute, struct question *question)
{
	struct ibv_path_record *path = &question->path;
	uint64_t service_id = 0;
	uint16_t number = 0;
	bool is_valid;

	switch (attribute->nla_type & RDMA_NLA_TYPE_MASK) {
	case LS_NLA_TYPE_DGID:
		return value_read(attribute, &path->dgid, sizeof(path->dgid));
	case LS_NLA_TYPE_SGID:
		return value_read(attribute, &path->sgid, sizeof(path->sgid));
	case LS_NLA_TYPE_SERVICE_ID:
		is_valid = value_read(attribute, &service_id, sizeof(service_id));
		path->service_id = htobe64(service_id);
		return is_valid;
	case LS_NLA_TYPE_PKEY:
		is_valid = value_read(attribute, &number, sizeof(number));
		path->pkey = htobe16(number);
		return is_valid;
	case LS_NLA_TYPE_TCLASS:
		is_valid = value_read(attribute, &path->tclass, sizeof(path->tclass));
		question->components |= path->tclass ? 0 : ACM_COMPONENT_TRAFFIC_CLASS;
		return is_valid;
	case LS_NLA_TYPE_QOS_CLASS:
		is_valid = value_read(attribute, &number, sizeof(number));
		path->qosclass_sl = htobe16((uint16_t)(number << QOS_CLASS_SHIFT));
		question->components |= path->qosclass_sl ? 0 : ACM_COMPONENT_QOS_CLASS;
		return is_valid;
	default:
		return !(attribute->nla_type & RDMA_NLA_F_MANDATORY);
	}
}

uint8_t kernel_parse(struct nlmsghdr *message, struct kernel_ticket *ticket, struct query *query)
{
	const struct rdma_ls_resolve_header *header = nlmsg_data(message);
	struct ibv_path_record *path = &query->question.path;
	int left;

	*ticket = (struct kernel_ticket){message->nlmsg_seq, KERNEL_REPLY_PATH};
	memset(query, 0, sizeof(*query));
	if (message->nlmsg_type == RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_IP_RESOLVE))
		ticket->kind = KERNEL_REPLY_NO_ADDRESS;
	if (message->nlmsg_type != RDMA_NL_GET_TYPE(RDMA_NL_LS, RDMA_NL_LS_OP_RESOLVE) ||
	    !nlmsg_valid_hdr(message, sizeof(*header)) || !header->port_num)
		return ACM_STATUS_EINVAL;
	path->reversible_numpath = 1;
	if (header->path_use == LS_RESOLVE_PATH_USE_UNIDIRECTIONAL)
		ticket->kind = KERNEL_REPLY_ONE_WAY_PATH;
	else
		path->reversible_numpath |= IBV_PATH_RECORD_REVERSIBLE;
	query->asker = ASKER_KERNEL;
	query->port = header->port_num;
	COPY_TEXT(query->adapter, (const char *)header->device_name);
	query->question.form = QUESTION_BY_PATH;

	left = nlmsg_attrlen(message, sizeof(*header));
	for (const struct nlattr *attribute = nlmsg_attrdata(message, sizeof(*header));
	     left > 0 && nla_ok(attribute, left); attribute = nla_next(attribute, &left))
		if (!attribute_parse(attribute, &query->question))
			return ACM_STATUS_EINVAL;
	if (left > 0)
		return ACM_STATUS_EINVAL;
	return is_zero(&path->dgid, sizeof(path->dgid)) ? ACM_STATUS_EDESTADDR : ACM_STATUS_SUCCESS;
}

void kernel_reply_build(struct kernel_reply *reply, const struct kernel_ticket *ticket,
			const struct answer *answer)
{
	*reply = (struct kernel_reply){.sequence = ticket->sequence, .kind = ticket->kind};
	if (!answer->status)
		reply->path = answer->path;
	else if (ticket->kind != KERNEL_REPLY_NO_ADDRESS)
		reply->kind = KERNEL_REPLY_NO_PATH;
}
