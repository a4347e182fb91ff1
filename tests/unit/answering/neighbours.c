#include <linux/neighbour.h>

#include "broker/workers/heartbeat.h"
#include "broker/workers/neighbours.h"
#include "tests/unit/answering/world.h"

static const struct acm_key peer = {ACM_EP_INFO_ADDRESS_IP, {10, 0, 0, 9}};

TestSuite(neighbours, .init = world_start);

/* The last byte of the GID that the worker is told, or -1 if it is told nothing yet. */
static int find(size_t rail, uint16_t state)
{
	struct ipc_message message;

	neighbour_state = state;
	solicited_from = NULL;
	neighbours_find(ports[rail].endpoints, &peer);
	return worker_receives(IPC_NEIGHBOUR, &message) ? message.NEIGHBOUR.gid.raw[15] : -1;
}

Test(neighbours, what_a_program_would_be_given_is_passed_on_and_nothing_is_sent)
{
	static const uint16_t usable[] = {NUD_REACHABLE, NUD_STALE, NUD_DELAY, NUD_PROBE,
					  NUD_PERMANENT};

	ARRAY_FOREACH(state, usable, ARRAY_SIZE(usable)) {
		cr_assert_eq(find(0, *state), NEIGHBOUR_GUID);
		cr_assert_null(solicited_from);
	}
}

Test(neighbours, any_other_is_solicited_on_the_endpoints_own_rail)
{
	static const uint16_t unusable[] = {NUD_NONE, NUD_INCOMPLETE, NUD_FAILED};

	for (size_t rail = 0; rail < RAILS; rail++)
		ARRAY_FOREACH(state, unusable, ARRAY_SIZE(unusable)) {
			cr_assert_eq(find(rail, *state), -1);
			cr_assert_eq(solicited_from->endpoint, ports[rail].endpoints);
		}
}

Test(neighbours, an_address_behind_a_gateway_is_declined)
{
	route.has_gateway = true;
	cr_assert_eq(find(0, NUD_REACHABLE), 0);
	cr_assert_null(solicited_from);
}

Test(neighbours, a_flood_leaves_room_in_the_kernels_table)
{
	size_t solicited = 0;

	for (int ms = 0; ms < 45000; ms += 10) {
		solicited += find(0, NUD_NONE) == -1;
		world_wait(10);
		heartbeat_note_pong(&worker);
		worker_receives(IPC_PING, &(struct ipc_message){0});
	}
	cr_assert(solicited > 700 && solicited <= 768, "%zu", solicited);
	cr_assert_eq(find(0, NUD_STALE), NEIGHBOUR_GUID);
}
