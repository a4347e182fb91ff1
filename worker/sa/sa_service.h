/* Runs the ports' SA queues, and the provider's handlers. The main thread calls all of these. */
#ifndef WORKER_SA_SA_SERVICE_H
#define WORKER_SA_SA_SERVICE_H

#include "worker/base/objects.h"

/* On the main loop for a provider with extensions, else on a thread of its own. */
int sa_service_start(void);

/* With the lock held. The port owns `umad_fd` from here on, even after a failure. */
int sa_port_open(struct port *port, int umad_fd, uint32_t agent, const struct ipc_sm *sm);
void sa_port_close(struct port *port);

void sa_port_redirect(struct port *port, const struct ipc_sm *sm);
/* IPC_SA_STATUS with ends_probe follows within a timeout, and serves all who asked meanwhile. */
void sa_port_probe(uint64_t id);
/* Refuses the endpoint's new requests, and returns when the handlers of all others have. */
void sa_endpoint_drain(struct endpoint *endpoint);

#endif
