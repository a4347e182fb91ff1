#include "worker/sa_window.h"

enum {
	BEST_AGES_OVER_REPLIES = 256
};

struct sa_window sa_window_make(unsigned depth)
{
	return (struct sa_window){.size = depth ? depth : SA_WINDOW_START, .is_fixed = depth};
}

/* Requests that left before the last cut say nothing about its effect. */
static void shrink(struct sa_window *window, unsigned size, uint64_t sent_us, uint64_t now)
{
	if (window->is_fixed || sent_us < window->shrunk_us)
		return;
	window->size = MIN(window->size, MAX(size, (unsigned)SA_WINDOW_MIN));
	window->shrunk_us = now;
	window->quick_replies = 0;
}

void sa_window_replied(struct sa_window *window, uint64_t sent_us, uint64_t now, bool has_backlog)
{
	const uint64_t latency = MAX(now - sent_us, 1U);

	if (window->is_fixed)
		return;
	window->average_us = window->best_us ? (7 * window->average_us + latency) / 8 : latency;
	if (!window->best_us || latency < window->best_us)
		window->best_us = latency;
	if (MIN(latency, window->average_us) > 2 * window->best_us + SA_WINDOW_SLOW_US) {
		/* If it stays this slow, that becomes its usual speed. */
		window->best_us += (latency - window->best_us) / BEST_AGES_OVER_REPLIES;
		if (window->size > SA_WINDOW_START)
			shrink(window, MAX(window->size * 3 / 4, (unsigned)SA_WINDOW_START),
			       sent_us, now);
		return;
	}
	/* One more for each reply until the SA first objects, then one for each full window. */
	if (has_backlog && window->size < SA_WINDOW_MAX &&
	    (!window->shrunk_us || ++window->quick_replies >= window->size)) {
		window->size++;
		window->quick_replies = 0;
	}
}

void sa_window_busy(struct sa_window *window, uint64_t sent_us, uint64_t now)
{
	shrink(window, window->size / 2, sent_us, now);
}

void sa_window_timed_out(struct sa_window *window, uint64_t sent_us, uint64_t now)
{
	shrink(window, MAX(window->size / 2, (unsigned)SA_WINDOW_MIN_AFTER_TIMEOUT), sent_us, now);
}
