/* A token bucket that needs no timer. A zeroed one is full. */
#ifndef UTIL_RATE_LIMIT_H
#define UTIL_RATE_LIMIT_H

#include <util/base.h>

/* What is used is counted in events, not in time, so that the rate may change between calls. */
struct rate_limit {
	uint64_t used_millionths;
	uint64_t checked_ms;
};

/* `burst` events pass at once, and then `count` in every `period_ms`. */
struct rate {
	uint32_t count, period_ms, burst;
};

#define RATE_ONE_EVENT UINT64_C(1000000)

/* The time until the next event would pass. */
static inline uint64_t rate_limit_wait_ms(struct rate_limit *limit, struct rate rate, uint64_t now)
{
	const uint64_t per_period = rate.count * RATE_ONE_EVENT;
	const uint64_t room = (rate.burst - 1) * RATE_ONE_EVENT;
	const uint64_t elapsed = MIN(now - limit->checked_ms, UINT64_MAX / per_period);

	limit->used_millionths -=
		MIN(limit->used_millionths, elapsed * per_period / rate.period_ms);
	limit->checked_ms = now;
	if (limit->used_millionths <= room)
		return 0;
	return ((limit->used_millionths - room) * rate.period_ms + per_period - 1) / per_period;
}

/* Counts an event if it may pass. `now` is in milliseconds, on a clock that never steps. */
static inline bool rate_limit_allows(struct rate_limit *limit, struct rate rate, uint64_t now)
{
	if (rate_limit_wait_ms(limit, rate, now))
		return false;
	limit->used_millionths += RATE_ONE_EVENT;
	return true;
}

#endif
