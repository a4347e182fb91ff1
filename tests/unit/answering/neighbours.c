#include <linux/neighbour.h>

#include "broker/host/neighbour.h"
#include "tests/unit/answering/world.h"

TestSuite(neighbours, .init = world_start);

static size_t count_in_state(uint16_t state)
{
	size_t count = 0;

	for (size_t i = 0; i < NEIGHBOURS; i++)
		count += neighbour_states[i] == state;
	return count;
}

static void find(unsigned number)
{
	const struct acm_key ip = neighbour_ip(number);

	neighbour_find(ports[0].endpoints, &ip, false);
}

Test(neighbours, any_number_of_look_ups_leaves_most_of_the_kernels_table_free)
{
	for (unsigned i = 0; i < NEIGHBOURS; i++) {
		neighbour_states[i] = i % 2 ? NUD_STALE : NUD_NONE;
		find(i);
		cr_assert_eq(neighbour_states[i], NUD_REACHABLE, "neighbour %u was not asked", i);
		cr_assert_leq(count_in_state(NUD_REACHABLE), 128);
		world_wait(2);
	}
}

Test(neighbours, a_flood_sends_few_arp_requests_and_deletes_none_that_is_still_out)
{
	for (unsigned i = 0; i < NEIGHBOURS; i++)
		find(i);
	for (unsigned i = 0; i < NEIGHBOURS; i++)
		cr_assert_eq(neighbour_states[i], i < 128 ? NUD_REACHABLE : NUD_NONE);
}

Test(neighbours, entries_of_others_are_left_alone)
{
	neighbour_states[0] = NUD_REACHABLE;
	find(0);
	find(1);
	neighbour_states[1] = NUD_PERMANENT;
	for (unsigned i = 2; i < 1000; i++) {
		find(i);
		world_wait(5);
	}
	cr_assert_eq(neighbour_states[0], NUD_REACHABLE);
	cr_assert_eq(neighbour_states[1], NUD_PERMANENT);
}

Test(neighbours, an_address_behind_a_gateway_is_not_asked_for)
{
	route.has_gateway = true;
	find(1);
	cr_assert_eq(count_in_state(NUD_NONE), NEIGHBOURS);
}
