/* What the probes of ADMIN_HEALTH have found. */
#ifndef BROKER_ADMIN_HEALTH_H
#define BROKER_ADMIN_HEALTH_H

#include "broker/host/host.h"

/* 0 unless a probe of the port's SA is still unanswered. */
uint64_t health_probe_age_ms(const struct port *port);
/* The status with which the port's provider failed a look-up that must succeed, or 0. */
uint8_t health_failed_self_test(const struct port *port);

#endif
