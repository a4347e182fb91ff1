/* Ask-the-SA: the caller's own record goes to the SA, and no cache is read or written. */
#ifndef IBACMP_DIRECT_QUERY_H
#define IBACMP_DIRECT_QUERY_H

#include "common.h"

/* Sees to it that `id` gets its response. */
void direct_query_start(struct endpoint *endpoint, const struct acm_msg *msg, uint64_t id);

#endif
