#include "direct_query.h"

#include "endpoint.h"
#include "quota.h"
#include "sa_messages.h"

struct direct_query {
	struct sa_query query;
	struct endpoint *endpoint;
	struct account *account;
	uint64_t id;
	uint64_t started_ms;
	struct acm_hdr header;
	struct acm_ep_addr_data entry;
	struct ibv_path_record question;
};

/* An error keeps the request's body. */
static void query_answer(const struct direct_query *query, uint8_t status, struct acm_trace trace)
{
	struct acm_msg reply = {.hdr = query->header};

	reply.hdr.opcode |= ACM_OP_ACK;
	reply.hdr.status = status;
	reply.hdr.length = ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH;
	memcpy(reply.data, &query->entry, sizeof(query->entry));
	trace.gid = query->entry.info.path.dgid;
	trace.path_origin = ACM_ORIGIN_SA;
	trace.path_us = (uint32_t)MIN((acm_now_ms() - query->started_ms) * 1000, UINT32_MAX);
	endpoint_count_status(query->endpoint, status);
	acm_resolve_trace(query->id, &trace);
	acm_query_response(query->id, &reply);
}

static void query_answered(struct sa_query *sa_query, const struct acm_sa_mad *reply)
{
	struct direct_query *query = CONTAINER_OF(sa_query, struct direct_query, query);
	const uint8_t status = sa_parse_path(reply, &query->question, &query->entry.info.path);

	query_answer(query, status,
		     (struct acm_trace){.cause = (uint8_t)sa_failure_cause(reply, status),
					.mad_status = sa_mad_status(reply)});
	account_refund(query->account);
	free(query);
}

static int query_send(const struct direct_query *draft, uint32_t user)
{
	struct direct_query *query = malloc(sizeof(*query));
	struct umad_sa_packet packet;

	if (!query)
		return -ENOMEM;
	*query = *draft;
	query->account = quota_charge(user, false);
	sa_build_path_query(&packet, &query->question);
	if (query->account && !sa_query_send(&query->query, query->endpoint->acm, &packet, user))
		return 0;
	if (query->account)
		account_refund(query->account);
	free(query);
	return -ENOMEM;
}

void direct_query_start(struct endpoint *endpoint, const struct acm_msg *msg, uint64_t id)
{
	struct direct_query query = {
		.query = {.activity = &endpoint->port->sa.activity, .done = query_answered},
		.endpoint = endpoint,
		.id = id,
		.started_ms = acm_now_ms(),
		.header = msg->hdr,
	};

	memcpy(&query.entry, msg->data, sizeof(query.entry));
	query.question = query.entry.info.path;
	/* With no source, the SA would give a path from any port at all. */
	if (!query.question.slid && !gid_is_set(&query.question.sgid)) {
		query.question.sgid = endpoint->paths.plain.sgid;
		query.question.slid = endpoint->paths.plain.slid;
	}
	if (query_send(&query, acm_current_user()))
		query_answer(&query, ACM_STATUS_ENOMEM,
			     (struct acm_trace){.cause = ACM_CAUSE_LIMIT});
	else
		endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
}
