/*
 * Takes a request from its address to a GID, and from there to a path. Each step answers from a
 * cache or leaves the request with a look-up, which later hands it back.
 */
#ifndef IBACMP_REQUEST_H
#define IBACMP_REQUEST_H

#include "common.h"

/* Sees to it that `id` gets its response. */
void request_start(struct endpoint *endpoint, const struct acm_msg *msg, uint64_t id);

#endif
