#include "ipc/cli/ctl/report.h"

#include <errno.h>

#include "ipc/cli/memory.h"

int report_add(struct report *report, const struct ipc_message *message)
{
	struct endpoint_report *endpoint;

	switch (message->header.type) {
	case IPC_ADMIN_DAEMON:
		report->daemon = message->ADMIN_DAEMON;
		return 0;
	case IPC_ADMIN_PROVIDER:
		ARRAY_APPEND(report->providers, report->provider_count, message->ADMIN_PROVIDER);
		return 0;
	case IPC_ADMIN_PORT:
		ARRAY_APPEND(report->ports, report->port_count, message->ADMIN_PORT);
		return 0;
	case IPC_ADMIN_ENDPOINT:
		ARRAY_APPEND(report->endpoints, report->endpoint_count,
			     (struct endpoint_report){.about = message->ADMIN_ENDPOINT});
		return 0;
	case IPC_ADMIN_ADDRESS:
		if (!report->endpoint_count)
			return -EBADMSG;
		endpoint = &report->endpoints[report->endpoint_count - 1];
		ARRAY_APPEND(endpoint->addresses, endpoint->address_count, message->ADMIN_ADDRESS);
		return 0;
	case IPC_ADMIN_SETTING:
		ARRAY_APPEND(report->settings, report->setting_count, message->ADMIN_SETTING);
		return 0;
	case IPC_ADMIN_NOTE:
		ARRAY_APPEND(report->notes, report->note_count, message->ADMIN_NOTE);
		return 0;
	case IPC_CACHE_PAGE:
		report->page = message->CACHE_PAGE;
		return 0;
	case IPC_ADMIN_NEIGHBOUR:
		ARRAY_APPEND(report->neighbours, report->neighbour_count, message->ADMIN_NEIGHBOUR);
		return 0;
	case IPC_ADMIN_CLIENT:
		ARRAY_APPEND(report->clients, report->client_count, message->ADMIN_CLIENT);
		return 0;
	case IPC_ADMIN_EVENT:
		ARRAY_APPEND(report->events, report->event_count, message->ADMIN_EVENT);
		return 0;
	case IPC_ADMIN_ANSWER:
		report->answer = message->ADMIN_ANSWER;
		return 0;
	case IPC_ADMIN_DONE:
		report->done = message->ADMIN_DONE;
		return report->done.error > INT16_MAX ? -EBADMSG : 0;
	default:
		return -EBADMSG;
	}
}

const char *report_failure(const struct report *report)
{
	return report->done.text[0] ? report->done.text : strerror((int)report->done.error);
}

bool same_partition(uint16_t pkey, uint16_t other)
{
	return !((pkey ^ other) & INT16_MAX);
}

bool endpoint_is_on_port(const struct admin_endpoint *endpoint, const struct admin_port *port)
{
	return endpoint->port == port->number && !strcmp(endpoint->device, port->device);
}

enum acm_membership port_subscription(const struct report *report, const struct admin_port *port)
{
	enum acm_membership furthest = ACM_MEMBERSHIP_UNWANTED;

	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		if (endpoint_is_on_port(&endpoint->about, port))
			furthest = MAX(furthest, endpoint->about.status.subscription);
	return furthest;
}

void report_free(struct report *report)
{
	ARRAY_FOREACH(endpoint, report->endpoints, report->endpoint_count)
		free(endpoint->addresses);
	free(report->providers);
	free(report->ports);
	free(report->endpoints);
	free(report->settings);
	free(report->notes);
	free(report->neighbours);
	free(report->clients);
	free(report->events);
}
