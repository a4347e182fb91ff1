#include "status.h"

#include <stdarg.h>

#include "endpoint.h"

enum {
	SIZES_DELAY_MS = 500,
	EVENT_TEXT_SIZE = 256,
};

void status_report(struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;
	struct acm_endpoint_status status = {
		.paths = (uint32_t)endpoint->paths.by_gid.count,
		.addresses = (uint32_t)endpoint->addresses.table.count,
		.join = (uint8_t)endpoint->groups.state,
		.subscription = (uint8_t)port->notices.state,
		.may_use_qos = port->sa.may_use_qos,
	};

	if (status.join == ACM_MEMBERSHIP_FAILED)
		snprintf(status.problem, sizeof(status.problem), "%s", endpoint->groups.problem);
	else if (status.subscription == ACM_MEMBERSHIP_FAILED)
		snprintf(status.problem, sizeof(status.problem), "%s", port->notices.problem);
	if (endpoint->status.has_reported &&
	    !memcmp(&status, &endpoint->status.reported, sizeof(status)))
		return;
	endpoint->status.has_reported = true;
	endpoint->status.reported = status;
	acm_report_status(endpoint->acm, &status);
}

void status_report_port(struct port *port)
{
	struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		status_report(endpoint);
}

static void sizes_due(void *context)
{
	struct endpoint *endpoint = context;

	endpoint->status.is_due = false;
	status_report(endpoint);
}

void status_report_soon(struct endpoint *endpoint)
{
	if (!endpoint->status.is_due)
		acm_timer_start(endpoint->status.timer, SIZES_DELAY_MS);
	endpoint->status.is_due = true;
}

void status_add_event(const struct endpoint *endpoint, enum acm_event kind, const char *format, ...)
{
	char text[EVENT_TEXT_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	acm_report_event(endpoint->acm, kind, text);
}

int status_init(struct endpoint *endpoint)
{
	endpoint->status.timer = acm_timer_new(sizes_due, endpoint);
	return endpoint->status.timer ? 0 : -ENOMEM;
}

void status_destroy(struct endpoint *endpoint)
{
	if (endpoint->status.timer)
		acm_timer_free(endpoint->status.timer);
}
