/* Carries out the broker's calls to open and close. An open that fails leaves nothing behind. */
#ifndef WORKER_API_OPEN_CLOSE_H
#define WORKER_API_OPEN_CLOSE_H

#include "ipc/worker_messages.h"

int device_open(const struct ipc_open_device *call);
int port_open(const struct ipc_open_port *call);
int endpoint_open(const struct ipc_open_endpoint *call);
int address_add(const struct ipc_add_address *call);
int port_reregister(const struct ipc_reregister *call);
void object_close(uint64_t id);

#endif
