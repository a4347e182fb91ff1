#include "sa_query.h"

void sa_query_cancel(struct sa_query *query)
{
	if (!query->mad)
		return;
	query->activity->awaited -= query->is_awaited;
	query->mad->context = NULL;
	query->mad = NULL;
}

static void query_answered(struct acm_sa_mad *mad)
{
	struct sa_query *query = mad->context;

	if (query) {
		sa_query_cancel(query);
		if (!mad->umad.status) {
			query->activity->quiet_since_ms = acm_now_ms();
			query->activity->is_silent = false;
		}
		query->done(query, mad);
	}
	acm_free_sa_mad(mad);
}

int sa_query_send(struct sa_query *query, const struct acm_endpoint *endpoint,
		  const struct umad_sa_packet *packet, uint32_t user)
{
	struct acm_sa_mad *mad = acm_alloc_sa_mad(endpoint, query, query_answered);
	int error;

	if (!mad)
		return -ENOMEM;
	mad->sa_mad = *packet;
	error = acm_send_sa_mad_for(mad, user);
	if (error) {
		acm_free_sa_mad(mad);
		return error;
	}
	query->mad = mad;
	query->is_awaited = packet->mad_hdr.attr_id == htobe16(UMAD_SA_ATTR_PATH_REC);
	if (query->is_awaited && !query->activity->awaited++)
		query->activity->quiet_since_ms = acm_now_ms();
	return 0;
}
