/* The conversation with the broker. When that breaks down, the program says why and exits. */
#ifndef IPC_CLI_CTL_DAEMON_H
#define IPC_CLI_CTL_DAEMON_H

#include "ipc/message.h"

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
	struct ipc_text *notes;
	size_t note_count;
	struct ipc_cache_page page;
	struct admin_path path;
	struct admin_done done;
};

/* How long to wait for each command, or 0 for a time that suits the command. */
extern unsigned daemon_timeout_s;

/* Returns 0, or the negative errno with which the broker turned the command down. */
int daemon_ask(const struct admin_command *command, struct report *report);
/* For a verb that takes no argument and that only a broken daemon turns down. */
void daemon_report(enum admin_verb verb, struct report *report);

/* Why the last command was turned down. */
const char *report_failure(const struct report *report);
void report_free(struct report *report);
#define AUTO_REPORT __attribute__((cleanup(report_free)))

#endif
