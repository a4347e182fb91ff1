/* Acts on one checked message from the broker, and sends all that it leads to. */
#ifndef WORKER_API_DISPATCH_H
#define WORKER_API_DISPATCH_H

#include "ipc/message.h"

void dispatch(const struct ipc_message *message);

#endif
