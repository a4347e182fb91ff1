/* A connection to an ibacm, this one or rdma-core's, over the client protocol. */
#ifndef BROKER_TOOLS_IB_ACME_SERVICE_H
#define BROKER_TOOLS_IB_ACME_SERVICE_H

#include <util/key.h>

/* The service may be another host's, so only `length` bytes of this are to be believed. */
struct reply {
	size_t length;
	union {
		struct acm_msg message;
		uint8_t bytes[UINT16_MAX];
	};
};

struct service {
	const char *name; /* a socket's path, or a host */
	int fd;		  /* -1 once the connection is lost */
	struct reply reply;
};

/* On failure, `*reason` says why. */
int service_connect(struct service *service, const char *name, const char **reason);

/*
 * Fills in the version and length of a request with `entry_count` entries, and waits for the
 * reply. An error status becomes the negative errno whose text scripts expect.
 */
int service_ask(struct service *service, struct acm_msg *request, size_t entry_count);

/* The entries of a request. C does not let resolve_data, of length 0, be indexed. */
static inline struct acm_ep_addr_data *message_entries(struct acm_msg *message)
{
	return (struct acm_ep_addr_data *)(void *)message->data;
}

#endif
