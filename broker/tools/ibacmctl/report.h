/* The records that the broker sends, gathered. */
#ifndef BROKER_TOOLS_IBACMCTL_REPORT_H
#define BROKER_TOOLS_IBACMCTL_REPORT_H

#include "broker/tools/ibacmctl/value.h"

struct endpoint_report {
	struct admin_endpoint about;
	struct admin_address *addresses;
	size_t address_count;
};

/* Whatever the broker has sent. Records add up over commands, and the rest is the latest. */
struct report {
	struct admin_daemon daemon;
	struct admin_provider *providers;
	size_t provider_count;
	struct admin_port *ports;
	size_t port_count;
	struct endpoint_report *endpoints;
	size_t endpoint_count;
	struct admin_port *gone_ports; /* these two only keep their metrics alive */
	size_t gone_port_count;
	struct admin_endpoint *gone_endpoints;
	size_t gone_endpoint_count;
	struct admin_setting *settings;
	size_t setting_count;
	struct ipc_text *notes;
	size_t note_count;
	struct admin_client *clients;
	size_t client_count;
	struct admin_event *events;
	size_t event_count;
	struct ipc_cache_page page;
	struct admin_answer answer;
	struct admin_done done;
};

/* Fails with -EBADMSG for a record that is out of place. */
int report_add(struct report *report, const struct ipc_message *message);
/* Why the last command was turned down. */
const char *report_failure(const struct report *report);

/* Whatever their membership bits. */
bool same_partition(uint16_t pkey, uint16_t other);
bool endpoint_is_on_port(const struct admin_endpoint *endpoint, const struct admin_port *port);
struct text endpoint_text(const struct admin_endpoint *endpoint);
/* NULL if there is none. */
const struct admin_port *report_find_port(const struct report *report, const char *device,
					  uint8_t number);
const struct admin_provider *report_find_provider(const struct report *report, const char *name);
uint64_t report_sa_packets(const struct report *report);

void report_free(struct report *report);
#define AUTO_REPORT __attribute__((cleanup(report_free)))

#endif
