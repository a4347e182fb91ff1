/* The client protocol: framing, RESOLVE requests and their replies. */
#include <util/key.h>

#include "broker/clients/codecs.h"

enum {
	ONE_ENTRY_LENGTH = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH
};

static bool is_valid_length(size_t length)
{
	return length >= ACM_MSG_HDR_LENGTH && length <= sizeof(struct acm_msg);
}

enum frame client_frame(const struct acm_hdr *header, size_t *length)
{
	const bool is_resolve = header->opcode == ACM_OP_RESOLVE;
	const uint8_t operation = header->opcode & ACM_OP_MASK;

	*length = is_resolve ? header->length : be16toh(header->length);
	/* An unknown operation has no known byte order, but only one of the two can be valid. */
	if ((!operation || operation > ACM_OP_EP_QUERY) && !is_valid_length(*length))
		*length = header->length;
	if (is_valid_length(*length))
		return FRAME_WHOLE;
	/* A whole number of entries is a true length; anything else would swallow later requests.
	 */
	if (is_resolve && *length > sizeof(struct acm_msg) &&
	    (*length - ACM_MSG_HDR_LENGTH) % ACM_MSG_EP_LENGTH == 0)
		return FRAME_OVERSIZE;
	return FRAME_LOST;
}

static const struct acm_ep_addr_data *entries_of(const struct acm_msg *message)
{
	return (const struct acm_ep_addr_data *)message->data;
}

static bool asks_the_sa(const struct acm_msg *request, size_t length)
{
	const struct acm_ep_addr_data *first = entries_of(request);

	return length >= ONE_ENTRY_LENGTH && first->type == ACM_EP_INFO_PATH &&
	       (first->flags & ACM_FLAGS_QUERY_SA);
}

static void copy_path(struct ibv_path_record *to, const struct ibv_path_record *from)
{
	*to = *from;
	memset(to->reserved, 0, sizeof(to->reserved));
}

static uint8_t parse_by_path(const struct acm_msg *request, size_t length, struct query *query)
{
	const struct acm_ep_addr_data *entry = entries_of(request);
	const struct ibv_path_record *path = &entry->info.path;

	copy_path(&query->question.path, path);
	if (asks_the_sa(request, length)) {
		query->question.form = QUESTION_ASK_SA;
		if (length != ONE_ENTRY_LENGTH)
			return ACM_STATUS_EINVAL;
	} else {
		query->question.form = QUESTION_BY_PATH;
		query->no_delay = entry->flags & ACM_FLAGS_NODELAY;
	}
	return !path->dlid && is_zero(&path->dgid, sizeof(path->dgid)) ? ACM_STATUS_EDESTADDR
								       : ACM_STATUS_SUCCESS;
}

static bool is_address_type(uint16_t type)
{
	return type >= ACM_EP_INFO_NAME && type <= ACM_EP_INFO_LID;
}

static uint8_t parse_entry(const struct acm_ep_addr_data *entry, struct query *query)
{
	struct question *question = &query->question;

	if (entry->flags & ACM_EP_FLAG_SOURCE) {
		if (query->source.type)
			return ACM_STATUS_ESRCADDR;
		if (!is_address_type(entry->type))
			return ACM_STATUS_ESRCTYPE;
		query->source = key_make(entry->type, entry->info.addr);
	}
	if (entry->flags & ACM_EP_FLAG_DEST) {
		if (question->destination.type)
			return ACM_STATUS_EDESTADDR;
		if (!is_address_type(entry->type))
			return ACM_STATUS_EDESTTYPE;
		question->destination = key_make(entry->type, entry->info.addr);
		query->no_delay = entry->flags & ACM_FLAGS_NODELAY;
	}
	if (entry->type == ACM_EP_INFO_PATH && !question->has_hint) {
		question->has_hint = true;
		copy_path(&question->path, &entry->info.path);
	}
	return ACM_STATUS_SUCCESS;
}

uint8_t client_parse_resolve(const struct acm_msg *request, size_t length, struct query *query)
{
	const size_t count = (length - ACM_MSG_HDR_LENGTH) / ACM_MSG_EP_LENGTH;
	const struct acm_key *destination = &query->question.destination;

	memset(query, 0, sizeof(*query));
	if (!count)
		return ACM_STATUS_EINVAL;
	if (entries_of(request)->type == ACM_EP_INFO_PATH)
		return parse_by_path(request, length, query);
	query->question.form = QUESTION_BY_ADDRESS;
	for (size_t i = 0; i < count; i++) {
		const uint8_t status = parse_entry(&entries_of(request)[i], query);

		if (status)
			return status;
	}
	if (!destination->type || (!query->source.type && !key_is_ip(destination)))
		return ACM_STATUS_EDESTTYPE;
	if (destination->type == ACM_EP_INFO_NAME && !destination->bytes[0])
		return ACM_STATUS_EDESTADDR;
	return ACM_STATUS_SUCCESS;
}

size_t client_reply_header(struct acm_hdr *reply, const struct acm_hdr *request, uint8_t status,
			   size_t length)
{
	const bool is_resolve = (request->opcode & ACM_OP_MASK) == ACM_OP_RESOLVE;

	*reply = (struct acm_hdr){
		.version = ACM_VERSION,
		.opcode = request->opcode | ACM_OP_ACK,
		.status = status,
		.length = is_resolve ? (uint16_t)length : htobe16((uint16_t)length),
		.tid = request->tid,
	};
	return length;
}

size_t client_reply_resolve(struct acm_msg *reply, const struct acm_msg *request, size_t length,
			    const struct answer *answer)
{
	struct acm_ep_addr_data *entry = (struct acm_ep_addr_data *)reply->data;
	size_t count = 0;

	if (asks_the_sa(request, length)) {
		memcpy(reply, request, length);
		if (!answer->status)
			entry->info.path = answer->path;
		return client_reply_header(&reply->hdr, &request->hdr, answer->status, length);
	}
	if (!answer->status)
		entry[count++] = (struct acm_ep_addr_data){.flags = IBV_PATH_FLAG_GMP |
								    IBV_PATH_FLAG_PRIMARY |
								    IBV_PATH_FLAG_BIDIRECTIONAL,
							   .type = ACM_EP_INFO_PATH,
							   .info.path = answer->path};
	if (!answer->status && answer->picked_source.type) {
		entry[count] = (struct acm_ep_addr_data){.flags = ACM_EP_FLAG_SOURCE,
							 .type = answer->picked_source.type};
		memcpy(entry[count++].info.addr, answer->picked_source.bytes, ACM_MAX_ADDRESS);
	}
	length = client_reply_header(&reply->hdr, &request->hdr, answer->status,
				     ACM_MSG_HDR_LENGTH + count * ACM_MSG_EP_LENGTH);
	/* Clients ignore the bit, but recordings of rdma-core's ibacm have it only on its own
	 * errors. */
	if (answer->from_provider)
		reply->hdr.opcode = request->hdr.opcode;
	return length;
}
