/* Keeps the daemon informed of each endpoint, for `ibacmctl` and for librdmacm under QoS. */
#ifndef IBACMP_STATUS_H
#define IBACMP_STATUS_H

#include "common.h"

struct status {
	struct acm_endpoint_status reported;
	struct acm_timer *timer;
	bool has_reported;
	bool is_due;
};

int status_init(struct endpoint *endpoint);
void status_destroy(struct endpoint *endpoint);
/* These send nothing if nothing has changed. */
void status_report(struct endpoint *endpoint);
void status_report_port(struct port *port);
/* For the sizes of the caches, which change often. */
void status_report_soon(struct endpoint *endpoint);
void status_add_event(const struct endpoint *endpoint, enum acm_event kind, const char *format, ...)
	PRINTF_LIKE(3);

#endif
