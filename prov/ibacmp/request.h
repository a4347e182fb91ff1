/* Takes a client's request from its address to a GID, and from there to a path. */
#ifndef IBACMP_REQUEST_H
#define IBACMP_REQUEST_H

#include "address/search.h"
#include "path/search.h"

/* For all endpoints together. One user gets three quarters of what the others leave. */
enum {
	MAX_WAITING_REQUESTS = 49152, /* so one user can have all that the daemon forwards */
	MAX_BACKGROUND_REQUESTS = 4096,
};

/* An endpoint's requests, and where they are sent. */
struct requests {
	struct endpoint *endpoint;
	struct addresses *addresses;
	struct paths *paths;
	LIST_HEAD(, request) open;
};

/* Sees to it that `id` gets its response. */
void request_start(struct requests *requests, const struct acm_msg *msg, uint64_t id);
/* Fails those that are open. */
void requests_close(struct requests *requests);

#endif
