#include <criterion/criterion.h>

#include "broker/base/events.h"

Test(events, a_flood_of_one_kind_pushes_out_only_its_own)
{
	const struct event *event;
	uint64_t serial = 1, count = 0;

	event_add(EVENT_SM, EVENT_NO_USER, "first");
	for (int i = 0; i < 10 * EVENTS_KEPT; i++)
		event_add(EVENT_LOOKUP_FAILED, 1000, "%d", i);
	cr_assert_str_eq(event_after(0)->text, "first");
	for (; (event = event_after(serial)); serial = event->serial)
		cr_assert_eq(strtoul(event->text, NULL, 10), 9 * EVENTS_KEPT + count++);
	cr_assert_eq(count, EVENTS_KEPT);
}
