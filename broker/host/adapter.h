/* Adapters as libibverbs and libibumad show them, and the privileged things done to them. */
#ifndef BROKER_HOST_ADAPTER_H
#define BROKER_HOST_ADAPTER_H

#include "broker/host/host.h"

/* Watches for adapters that come and go. */
void adapters_watch(void);

/*
 * Brings the host's adapters and ports up to date; it must have no addresses meanwhile. Returns
 * the holders of the adapters that are gone.
 */
uint32_t adapters_read(void);

/* Returns the port's umad file, and fills in `agent` and `gets_reports`. */
int port_open_umad(const struct port *port, bool wants_reports, struct ipc_open_port *call);

/* Sets the peer protocol's Q_Key, and nothing else, on a QP in someone else's uverbs file. */
int uverbs_set_peer_qkey(int fd, uint32_t qp_handle);

#endif
