/* The one path by which any change, of the host or of a worker, reaches everything else. */
#ifndef BROKER_WORKERS_RECONCILE_H
#define BROKER_WORKERS_RECONCILE_H

#include "broker/host/host.h"

/* Something may have changed. The host is read shortly, once for a whole burst of events. */
void lifecycle_host_changed(void);
void lifecycle_read_host(void);

/* Assigns providers, reconciles, and moves on whoever was waiting for that. */
void lifecycle_update(void);

/* Has every worker close down. True once they have all gone. */
bool lifecycle_end(void);

/* Why a port is not being served, or "". The text lasts until the next call. */
const char *port_problem(const struct port *port);
/* Likewise, what the provider has refused of an endpoint or its addresses. */
const char *endpoint_failure(const struct endpoint *endpoint);
/* Why no port at all can be served, or "". */
const char *host_lack(void);

#endif
