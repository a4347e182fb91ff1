#include <criterion/criterion.h>
#include <sys/eventfd.h>

#include <util/table.h>

#include "ipc/lib/loop.h"
#include "tests/unit/dice.h"

enum {
	TIMERS = 200
};

static struct loop loop;
static struct timer timers[TIMERS];
static uint64_t due[TIMERS], last_due;
static unsigned running;

static void expired(struct timer *timer)
{
	uint64_t *expected = &due[timer - timers];

	cr_assert(*expected, "a stopped timer fired");
	cr_assert_geq(now_ms(), *expected);
	cr_assert_geq(*expected, last_due);
	last_due = *expected;
	*expected = 0;
	running--;
}

Test(loop, timers_fire_once_and_in_order_however_they_were_moved)
{
	cr_assert_eq(loop_open(&loop), 0);
	for (uint64_t seed = 0; seed < 20; seed++) {
		uint64_t dice = seed;

		for (int step = 0; step < 2000; step++) {
			const unsigned i = dice_roll(&dice, TIMERS);

			timers[i].expired = expired;
			running -= due[i] != 0;
			if (dice_roll(&dice, 3))
				timer_start(&loop, &timers[i], dice_roll(&dice, 20));
			else
				timer_stop(&loop, &timers[i]);
			due[i] = timers[i].due_ms;
			running += due[i] != 0;
		}
		cr_assert_gt(running, 0);
		while (running)
			loop_turn(&loop);
		cr_assert_null(loop.timers);
	}
	loop_close(&loop);
}

static struct watch pair[2];
static unsigned calls;

static void remove_both(struct watch *watch, uint32_t events)
{
	calls++;
	loop_remove(&loop, &pair[0]);
	loop_remove(&loop, &pair[1]);
}

Test(loop, a_watch_removed_by_another_in_the_same_turn_is_not_called)
{
	cr_assert_eq(loop_open(&loop), 0);
	for (int i = 0; i < 2; i++) {
		pair[i] = (struct watch){eventfd(1, 0), EPOLLIN, remove_both};
		cr_assert_eq(loop_add(&loop, &pair[i]), 0);
	}
	loop_turn(&loop);
	cr_assert_eq(loop.batch_size, 2);
	cr_assert_eq(calls, 1);
}

static struct item {
	struct table_link link;
	bool present;
} items[500];

static uint64_t item_hash(const struct table_link *link)
{
	const size_t index = (size_t)((const struct item *)link - items);

	return hash_bytes(&index, sizeof(index));
}

Test(table, holds_exactly_what_was_added_and_not_removed)
{
	struct table table = {0};
	uint64_t dice = 1;
	size_t count = 0;

	for (int step = 0; step < 20000; step++) {
		struct item *item = &items[dice_roll(&dice, ARRAY_SIZE(items))];
		unsigned found = 0;

		TABLE_FOREACH_MATCH(link, &table, item_hash(&item->link))
			found += link == &item->link;
		cr_assert_eq(found, item->present);
		(item->present ? table_remove : table_add)(&table, &item->link, item_hash);
		count += item->present ? -1 : 1;
		item->present = !item->present;
		cr_assert_eq(table.count, count);
	}
	table_clear(&table, NULL);
}
