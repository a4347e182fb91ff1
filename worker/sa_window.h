/* How many requests may be at the SA at once: a fixed depth, or one that follows the SA's load. */
#ifndef WORKER_SA_WINDOW_H
#define WORKER_SA_WINDOW_H

#include <util/base.h>

enum {
	/* Slow replies narrow it no further: clients that time out would ask the SA themselves. */
	SA_WINDOW_START = 16,
	SA_WINDOW_MAX = 64,
	SA_WINDOW_MIN = 2,
	/* Silence may be loss on the way, which a narrow window only makes slower to get past. */
	SA_WINDOW_MIN_AFTER_TIMEOUT = 8,
	/* An SA is slow when replies take this much more than twice its best time. */
	SA_WINDOW_SLOW_US = 25000
};

struct sa_window {
	unsigned size;
	bool is_fixed;
	unsigned quick_replies; /* since the window last changed */
	uint64_t best_us, average_us;
	uint64_t shrunk_us; /* 0 until the first time */
};

/* A depth of 0 adapts. */
struct sa_window sa_window_make(unsigned depth);

/* Each tells what became of a request that left at `sent_us`. */
void sa_window_replied(struct sa_window *window, uint64_t sent_us, uint64_t now, bool has_backlog);
void sa_window_busy(struct sa_window *window, uint64_t sent_us, uint64_t now);
void sa_window_timed_out(struct sa_window *window, uint64_t sent_us, uint64_t now);

#endif
