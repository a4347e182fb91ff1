/* Keeps the daemon informed of an endpoint, for `ibacmctl` and for librdmacm under QoS. */
#ifndef IBACMP_STATUS_H
#define IBACMP_STATUS_H

#include "address/search.h"
#include "path/search.h"

struct status {
	struct task task; /* the endpoint's reporter */
	const struct addresses *addresses;
	const struct paths *paths;
	struct waiter for_capabilities;
	struct acm_endpoint_status reported;
	struct acm_path_status reported_paths;
	int64_t reported_ms;
};

void status_init(struct status *status, const struct addresses *addresses,
		 const struct paths *paths, struct sa_capabilities *capabilities);
void status_destroy(struct status *status);

#endif
