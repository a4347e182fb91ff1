#include "broker/base/events.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static struct ring {
	struct event events[EVENTS_KEPT];
	uint64_t count; /* ever */
} rings[EVENT_KIND_COUNT];

static uint64_t last_serial;

uint64_t events_last_serial(void)
{
	return last_serial;
}

void event_add(enum event_kind kind, uint64_t user, const char *format, ...)
{
	struct event *event = &rings[kind].events[rings[kind].count++ % EVENTS_KEPT];
	struct timespec now;
	va_list details;

	clock_gettime(CLOCK_REALTIME, &now);
	*event = (struct event){
		.serial = ++last_serial,
		.time_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000,
		.user = user,
		.kind = kind,
	};
	va_start(details, format);
	vsnprintf(event->text, sizeof(event->text), format, details);
	va_end(details);
}

const struct event *event_after(uint64_t serial)
{
	const struct event *oldest = NULL;

	ARRAY_FOREACH(ring, rings, ARRAY_SIZE(rings))
		for (uint64_t back = 1; back <= MIN(ring->count, EVENTS_KEPT); back++) {
			const struct event *event =
				&ring->events[(ring->count - back) % EVENTS_KEPT];

			if (event->serial <= serial)
				break;
			if (!oldest || event->serial < oldest->serial)
				oldest = event;
		}
	return oldest;
}
