/* Keeps the picture of the host up to date, reading no more than may have changed. */
#ifndef BROKER_HOST_REFRESH_H
#define BROKER_HOST_REFRESH_H

#include "broker/host/host.h"

/* Reads what is due, and returns false if nothing was. */
bool host_refresh(void);

#endif
