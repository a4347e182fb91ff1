/* The sources of an endpoint's addresses. Each adds to the host what it has now. */
#ifndef BROKER_HOST_ADDRESSES_H
#define BROKER_HOST_ADDRESSES_H

#include "broker/host/host.h"

/* From the address file, or without one, made from the host name. */
void names_add(void);
void names_watch(void);
/* Keeps the names that were made from the host name on their ports. */
void names_follow_rename(const char *old_device, const char *new_device);
/* Calls `say` for each line of the address file that names nothing on this host. */
void names_explain(void (*say)(void *context, const char *text), void *context);

/* Watches interfaces, addresses and routes. */
int ipoib_watch(void);
void ipoib_add(void);
/* The endpoint under an IPoIB interface, or NULL. */
struct endpoint *ipoib_endpoint(int interface_index);

#endif
