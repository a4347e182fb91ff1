/* The broker's own reasons for not answering with a path. */
#ifndef BROKER_RESOLVE_REFUSAL_H
#define BROKER_RESOLVE_REFUSAL_H

#include <util/base.h>

enum refusal {
	REFUSAL_NONE,
	REFUSAL_MALFORMED,
	REFUSAL_NO_SOURCE,
	REFUSAL_NOT_OPENED,
	REFUSAL_NO_WORKER,
	REFUSAL_NOT_CACHED,
	REFUSAL_LIMIT,
	REFUSAL_DEADLINE,
	REFUSAL_CRASHES,
	/* From here on nothing has failed: the kernel is left to find the path. */
	REFUSAL_PORT_CHANGING,
	REFUSAL_WORKER_BUSY,
	REFUSAL_QOS,
	REFUSAL_NAMESPACE,
	REFUSAL_AMBIGUOUS_INTERFACE,
	REFUSAL_AMBIGUOUS_PARTITION,
	REFUSAL_COUNT
};

static inline bool refusal_leaves_it_to_kernel(enum refusal refusal)
{
	return refusal >= REFUSAL_PORT_CHANGING;
}

uint8_t refusal_status(enum refusal refusal);
const char *refusal_text(enum refusal refusal);

#endif
