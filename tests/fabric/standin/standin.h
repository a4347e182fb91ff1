/*
 * The stand-in replaces the UD subset of libibverbs with one simulated port. The rig loads it into
 * every process of a host through /etc/ld.so.preload. It works inside the worker's sandbox, since
 * it reaches the bridge only through the file that open() gave it for the device node.
 */
#ifndef TESTS_FABRIC_STANDIN_H
#define TESTS_FABRIC_STANDIN_H

#include <pthread.h>

#include "tests/fabric/subnet.h"

#define UVERBS_NODE "/dev/infiniband/uverbs0"
#define UMAD_NODE "/dev/infiniband/umad0"
#define INTERNAL __attribute__((visibility("hidden")))

struct context {
	struct ibv_context verbs; /* its mutex guards all of the context's queues */
	struct device_page *page;
	struct subnet *subnet;
	unsigned seed; /* for losses */
	LIST_HEAD(, queue_pair) queue_pairs;
};

static inline struct context *context_of(struct ibv_context *verbs)
{
	return CONTAINER_OF(verbs, struct context, verbs);
}

INTERNAL struct port_state port_read(struct ibv_context *verbs);
/* Takes a packet for QP 1. Returns whether the far port answers, and if so fills in `reply`. */
INTERNAL bool probe_answer(struct context *context, const struct datagram *probe,
			   struct datagram *reply);
INTERNAL extern const struct ibv_context_ops queue_operations;

#endif
