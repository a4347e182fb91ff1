/* The one path by which any change, of the host or of a worker, reaches everything else. */
#ifndef BROKER_WORKERS_RECONCILE_H
#define BROKER_WORKERS_RECONCILE_H

#include "broker/host/host.h"

/* Reads the host, assigns providers and reconciles. False if nothing called for that. */
bool reconcile_if_due(void);

/* Has every worker close down. True once they have all gone. */
bool providers_end(void);

/* Why a port is not being served, or "". The text lasts until the next call. */
const char *port_problem(const struct port *port);
/* Likewise, what the provider has refused of an endpoint or its addresses. */
const char *endpoint_failure(const struct endpoint *endpoint);
/* Why no port at all can be served, or "". */
const char *host_lack(void);

#endif
