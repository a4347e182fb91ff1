/* Every field of the daemon's records, with its JSON name and its metric. See ibacmctl(8). */
#ifndef BROKER_TOOLS_IBACMCTL_FIELDS_H
#define BROKER_TOOLS_IBACMCTL_FIELDS_H

#include "broker/tools/ibacmctl/record.h"
#include "broker/tools/ibacmctl/report.h"

void describe_daemon(struct record record, const struct report *report);
void describe_provider(struct record record, const struct admin_provider *provider);
void describe_port(struct record record, const struct admin_port *port);
void describe_endpoint(struct record record, const struct admin_endpoint *endpoint);

/* Adds the members "device", "port" and "pkey". */
void json_add_endpoint_name(json_object *object, const struct admin_endpoint *endpoint);
/* Adds "uid", and "user": a login name or else a uid, "kernel", or "tcp:ADDRESS". */
void json_add_user(json_object *object, const struct admin_user *user);

#endif
