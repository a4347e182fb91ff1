/* What a provider tells the administrator of its own accord. */
#include "worker/base/objects.h"

void acm_report_status(const struct acm_endpoint *public, const struct acm_endpoint_status *status)
{
	struct endpoint *endpoint = endpoint_from_public(public);
	struct acm_endpoint_status *reported;

	if (!endpoint || status->join >= ACM_MEMBERSHIP_COUNT ||
	    status->subscription >= ACM_MEMBERSHIP_COUNT)
		return;
	endpoint->reported.endpoint = endpoint->object.id;
	reported = &endpoint->reported.status;
	reported->paths = status->paths;
	reported->addresses = status->addresses;
	reported->join = status->join;
	reported->subscription = status->subscription;
	reported->may_use_qos = status->may_use_qos != 0;
	COPY_TEXT(reported->problem, status->problem);
	broker_send(IPC(ENDPOINT_STATUS, &endpoint->reported));
}

void acm_report_path_status(const struct acm_endpoint *public, const struct acm_path_status *status)
{
	struct endpoint *endpoint = endpoint_from_public(public);

	if (!endpoint || !endpoint->reported.endpoint || status->qkey >= ACM_QKEY_COUNT)
		return;
	endpoint->reported.path_status = *status;
	broker_send(IPC(ENDPOINT_STATUS, &endpoint->reported));
}

void acm_report_event(const struct acm_endpoint *public, enum acm_event kind, const char *text)
{
	const struct endpoint *endpoint = endpoint_from_public(public);
	IPC_BODY(EVENT, event);

	if (!endpoint || (unsigned)kind >= ACM_EVENT_COUNT)
		return;
	event.endpoint = endpoint->object.id;
	event.kind = kind;
	COPY_TEXT(event.text, text);
	broker_send(IPC(EVENT, &event));
}
