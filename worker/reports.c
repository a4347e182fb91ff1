/* What a provider tells the administrator of its own accord. */
#include "worker/objects.h"

void acm_report_status(const struct acm_endpoint *public, const struct acm_endpoint_status *status)
{
	const struct endpoint *endpoint = endpoint_from_public(public);
	IPC_BODY(ENDPOINT_STATUS, report);

	if (!endpoint || status->join >= ACM_MEMBERSHIP_COUNT ||
	    status->subscription >= ACM_MEMBERSHIP_COUNT)
		return;
	report.endpoint = endpoint->object.id;
	report.status.paths = status->paths;
	report.status.addresses = status->addresses;
	report.status.join = status->join;
	report.status.subscription = status->subscription;
	report.status.may_use_qos = status->may_use_qos != 0;
	COPY_TEXT(report.status.problem, status->problem);
	broker_send(IPC(ENDPOINT_STATUS, &report));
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
