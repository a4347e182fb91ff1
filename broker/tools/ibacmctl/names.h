/* The words for the daemon's numbers. ibacmctl(8) promises those that JSON and metrics use. */
#ifndef BROKER_TOOLS_IBACMCTL_NAMES_H
#define BROKER_TOOLS_IBACMCTL_NAMES_H

#include "ipc/message.h"

/* names[index], or "unknown": the daemon's numbers are not trusted. */
const char *name_of(const char *const *names, size_t count, size_t index);
#define NAME_OF(names, index) name_of(names, ARRAY_SIZE(names), index)

/* An ACM_STATUS_*. */
const char *result_name(size_t status);
/* The same, for people. */
const char *status_text(size_t status);
const char *counter_name(size_t counter);
const char *provider_state_name(uint32_t state);
const char *sa_state_name(uint8_t state);
const char *sa_error_name(size_t error);
/* The same, from the whole status of a MAD. */
const char *mad_status_name(uint16_t status);
const char *membership_name(enum acm_membership membership);
const char *address_type_name(uint16_t type);
const char *origin_name(uint8_t origin);
const char *port_state_name(uint8_t state);
const char *probe_name(size_t outcome);
const char *layer_name(size_t bit);
const char *kernel_service_name(uint8_t service);
/* For people, to follow "the kernel". */
const char *kernel_service_text(uint8_t service);

#endif
