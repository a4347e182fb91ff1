/* How long to wait for an answer, so that a busy host or fabric is not taken for a silent one. */
#ifndef IBACMP_ROUND_TRIP_H
#define IBACMP_ROUND_TRIP_H

#include "common.h"

/* The slowest of the recent round trips. Each quicker one takes a sixty-fourth off it. */
struct round_trip {
	int64_t peak_us;
};

static inline void round_trip_note(struct round_trip *trip, int64_t us)
{
	trip->peak_us = MAX(us, trip->peak_us - trip->peak_us / 64);
}

/* Four times that, from `least_ms` to ten times as much. */
static inline int64_t round_trip_patience_ms(const struct round_trip *trip, int64_t least_ms)
{
	return MIN(MAX(4 * trip->peak_us / 1000, least_ms), 10 * least_ms);
}

#endif
