/* Ask-the-SA: the caller's own record goes to the SA, and no cache is read or written. */
#include "ibacmp.h"

struct query {
	struct endpoint *endpoint;
	struct account *account;
	uint64_t id;
	struct acm_hdr header;
	struct acm_ep_addr_data entry;
	struct ibv_path_record question;
};

/* An error keeps the request's body. */
static void query_answer(const struct query *query, uint8_t status)
{
	struct acm_msg reply = {.hdr = query->header};

	reply.hdr.opcode |= ACM_OP_ACK;
	reply.hdr.status = status;
	reply.hdr.length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH;
	memcpy(reply.data, &query->entry, sizeof(query->entry));
	endpoint_count_status(query->endpoint, status);
	acm_query_response(query->id, &reply);
}

static void query_answered(struct acm_sa_mad *mad)
{
	struct query *query = mad->context;

	query_answer(query, sa_parse_path(mad, &query->question, &query->entry.info.path));
	account_refund(query->account);
	free(query);
	acm_free_sa_mad(mad);
}

static int query_send(const struct query *draft, uint32_t user)
{
	struct query *query = malloc(sizeof(*query));
	struct umad_sa_packet packet;

	if (!query)
		return -ENOMEM;
	*query = *draft;
	query->account = request_charge(user, false);
	sa_build_path_query(&packet, &query->question);
	if (query->account && sa_send(query->endpoint->host, &packet, user, query_answered, query))
		return 0;
	if (query->account)
		account_refund(query->account);
	free(query);
	return -ENOMEM;
}

int direct_query(struct endpoint *endpoint, struct acm_msg *msg, uint64_t id)
{
	struct query query = {.endpoint = endpoint, .id = id, .header = msg->hdr};

	memcpy(&query.entry, msg->data, sizeof(query.entry));
	query.question = query.entry.info.path;
	/* With no source, the SA would give a path from any port at all. */
	if (!query.question.slid && !gid_is_set(&query.question.sgid)) {
		query.question.sgid = endpoint->paths.plain.sgid;
		query.question.slid = endpoint->paths.plain.slid;
	}
	if (query_send(&query, acm_current_user()))
		query_answer(&query, ACM_STATUS_ENOMEM);
	else
		endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
	return 0;
}
