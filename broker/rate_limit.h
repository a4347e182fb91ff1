#ifndef BROKER_RATE_LIMIT_H
#define BROKER_RATE_LIMIT_H

#include "ipc/loop.h"

/*
 * Lets `burst` events through at once, and `per_second` in the long run. Starts full. What is used
 * is counted in events, not in time, so that the rate may change between calls.
 */
struct rate_limit {
	uint64_t used_millionths;
	uint64_t checked_us;
};

static inline bool rate_limit_allows(struct rate_limit *limit, unsigned per_second, unsigned burst)
{
	const uint64_t now = now_us(), event = 1000000;

	limit->used_millionths -=
		MIN(limit->used_millionths, (now - limit->checked_us) * per_second);
	limit->checked_us = now;
	if (limit->used_millionths + event > burst * event)
		return false;
	limit->used_millionths += event;
	return true;
}

#endif
