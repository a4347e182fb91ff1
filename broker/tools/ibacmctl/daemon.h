/*
 * The conversation with the broker. When that breaks down, the program says why and exits. The
 * first call connects and then gives up root, so it must come before anything else is parsed.
 */
#ifndef BROKER_TOOLS_IBACMCTL_DAEMON_H
#define BROKER_TOOLS_IBACMCTL_DAEMON_H

#include "broker/tools/ibacmctl/report.h"

/* How long to wait for each command, or 0 for a time that suits the command. */
extern unsigned daemon_timeout_s;

/* Returns 0, or the negative errno with which the broker turned the command down. */
int daemon_ask(const struct admin_command *command, struct report *report);
/* For a verb that takes no argument and that only a broken daemon turns down. */
struct report daemon_report(enum admin_verb verb);

#endif
