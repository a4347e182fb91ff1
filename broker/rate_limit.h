#ifndef BROKER_RATE_LIMIT_H
#define BROKER_RATE_LIMIT_H

#include "ipc/loop.h"

/* Lets `burst` events through at once, and `per_second` in the long run. Starts full. */
struct rate_limit {
	uint64_t refilled_at_us;
};

static inline bool rate_limit_allows(struct rate_limit *limit, unsigned per_second, unsigned burst)
{
	const uint64_t now = now_us(), cost = 1000000 / per_second;
	const uint64_t refilled_at = MAX(limit->refilled_at_us, now) + cost;

	if (refilled_at > now + cost * burst)
		return false;
	limit->refilled_at_us = refilled_at;
	return true;
}

#endif
