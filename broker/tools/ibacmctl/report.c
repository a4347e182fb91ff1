#include "broker/tools/ibacmctl/report.h"

#include <errno.h>

#include "broker/tools/memory.h"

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
		if (message->ADMIN_PORT.is_gone)
			ARRAY_APPEND(report->gone_ports, report->gone_port_count,
				     message->ADMIN_PORT);
		else
			ARRAY_APPEND(report->ports, report->port_count, message->ADMIN_PORT);
		return 0;
	case IPC_ADMIN_ENDPOINT:
		if (message->ADMIN_ENDPOINT.is_gone)
			ARRAY_APPEND(report->gone_endpoints, report->gone_endpoint_count,
				     message->ADMIN_ENDPOINT);
		else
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

struct text endpoint_text(const struct admin_endpoint *endpoint)
{
	return text_of("%s port %u P_Key 0x%04x", endpoint->device, endpoint->port, endpoint->pkey);
}

const struct admin_port *report_find_port(const struct report *report, const char *device,
					  uint8_t number)
{
	ARRAY_FOREACH(port, report->ports, report->port_count)
		if (port->number == number && !strcmp(port->device, device))
			return port;
	return NULL;
}

/* Two files may hold providers of one name. It belongs to the first that is not stopped. */
const struct admin_provider *report_find_provider(const struct report *report, const char *name)
{
	const struct admin_provider *found = NULL;

	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		if (!strcasecmp(provider->name, name) &&
		    (!found ||
		     (found->state == PROVIDER_STOPPED && provider->state != PROVIDER_STOPPED)))
			found = provider;
	return found;
}

uint64_t report_sa_packets(const struct report *report)
{
	uint64_t packets = 0;

	ARRAY_FOREACH(provider, report->providers, report->provider_count)
		packets += provider->sa.packets;
	return packets;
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
	free(report->gone_ports);
	free(report->gone_endpoints);
	free(report->clients);
	free(report->events);
}
