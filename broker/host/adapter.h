/* Adapters as libibverbs shows them. */
#ifndef BROKER_HOST_ADAPTER_H
#define BROKER_HOST_ADAPTER_H

#include "broker/host/host.h"

/* Watches for adapters that come and go. */
void adapters_watch(void);

/* Brings the adapters and ports that may have changed up to date. Addresses must be cleared. */
void adapters_read(void);

/* Takes in the events that the adapter has raised by now. False if some are yet to be acted on. */
bool adapter_is_current(struct adapter *adapter);
/* The same for all. */
void adapters_take_events(void);

#endif
