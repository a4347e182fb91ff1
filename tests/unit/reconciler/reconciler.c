#include <criterion/criterion.h>
#include <stdio.h>

#include "broker/workers/binding.h"
#include "broker/workers/reconcile.h"
#include "tests/unit/dice.h"
#include "tests/unit/reconciler/world.h"

static struct fake_port *const first = &cards[0].ports[0], *const second = &cards[0].ports[1];

static void expect_calls(const char *expected)
{
	calls[0] = '\0';
	world_notify();
	workers_finish();
	cr_assert_str_eq(calls, expected);
}

static void expect_open(const char *expected)
{
	char *text = workers_describe();

	cr_assert_str_eq(text, expected);
	free(text);
}

static void start_with_one_address(void)
{
	world_start();
	cards[0].present = first->active = true;
	ips[0] = (struct fake_ip){true, 0, 0, 0xffff};
	expect_calls("DPEA");
}

Test(reconciler, things_open_only_when_they_are_of_use, .init = world_start)
{
	cards[0].present = true;
	expect_calls("");
	second->active = second->ethernet = true;
	expect_calls("");
	first->active = true;
	expect_calls("DP");
	ips[0] = ips[1] = (struct fake_ip){true, 0, 0, 0xffff};
	expect_calls("EAA");
	ips[0].present = false;
	expect_calls("a");
	ips[1].present = false;
	expect_calls("ae");
}

TestSuite(changes, .init = start_with_one_address);

Test(changes, the_device_closes_with_its_last_port)
{
	second->active = true;
	expect_calls("P");
	first->active = false;
	expect_calls("aep");
	second->active = false;
	expect_calls("pd");
}

Test(changes, a_new_lid_or_pkey_table_reopens_the_port_unless_it_is_down)
{
	first->lid = 99;
	expect_calls("aepPEA");
	first->pkeys[0] = 0;
	first->pkeys[2] = 0xffff;
	expect_calls("aepPEA");
	second->lid = 98;
	card_raise(0, 1, IBV_EVENT_LID_CHANGE);
	expect_calls("");
}

Test(changes, a_new_subnet_prefix_chooses_the_provider_afresh)
{
	first->subnet = 1;
	world_notify();
	workers_finish();
	expect_open("1/card0\n1/card0/1 sm 1\n1/card0/1/ffff\n1/card0/1/ffff/10.0.0.0\n");
}

Test(changes, events_that_leave_no_difference_are_not_lost)
{
	card_raise(0, 0, IBV_EVENT_CLIENT_REREGISTER);
	expect_calls("R");
	card_raise(0, 0, IBV_EVENT_PORT_ERR);
	card_raise(0, 0, IBV_EVENT_PORT_ACTIVE);
	expect_calls("aepPEA");
	first->sm_lid = 7;
	expect_calls("R");
	expect_calls("");
}

Test(changes, tables_with_gaps_and_both_memberships_give_one_endpoint_each)
{
	memcpy(first->pkeys, (uint16_t[]){0x0001, 0x8000, 0x7fff, 0x8001}, sizeof(first->pkeys));
	ips[1] = (struct fake_ip){true, 0, 0, 0x8001};
	expect_calls("aepPEAEA");
	expect_open("0/card0\n0/card0/1 sm 1\n0/card0/1/7fff\n0/card0/1/7fff/10.0.0.0\n"
		    "0/card0/1/8001\n0/card0/1/8001/10.0.0.1\n");
	cr_assert_eq(host_next_port(NULL)->sm.pkey_index, 2);
}

Test(changes, a_failed_open_is_tried_again)
{
	ips[1] = ips[0];
	opens_to_fail = 1;
	expect_calls("");
	cr_assert(strstr(endpoint_failure(host_next_endpoint(NULL)), "10.0.0.1"));
	expect_calls("A");
	cr_assert_not(bindings_have_failures());
}

Test(changes, removal_ends_only_the_workers_that_had_the_adapter)
{
	cards[0].present = false;
	world_notify();
	cr_assert_eq(cards[0].open_count, 0);
	cr_assert_eq(workers[0].starts, 1);
	cr_assert_eq(workers[1].starts, 0);
}

static void change_something(uint64_t *dice)
{
	static const uint16_t pkeys[] = {0, 0x8000, 0xffff, 0x7fff, 0x8001, 0x0001, 0x8002};
	static const enum ibv_event_type events[] = {
		IBV_EVENT_PORT_ACTIVE, IBV_EVENT_PORT_ERR,  IBV_EVENT_LID_CHANGE,
		IBV_EVENT_PKEY_CHANGE, IBV_EVENT_SM_CHANGE, IBV_EVENT_CLIENT_REREGISTER};
	const unsigned card = dice_roll(dice, CARDS), number = dice_roll(dice, PORTS);
	const uint16_t pkey = pkeys[dice_roll(dice, ARRAY_SIZE(pkeys))];
	struct fake_port *port = &cards[card].ports[number];

	switch (dice_roll(dice, 14)) {
	case 0:
		cards[card].present = dice_roll(dice, 4);
		cards[card].plug_count++;
		break;
	case 1:
		port->active = dice_roll(dice, 4);
		break;
	case 2:
		port->lid = 1 + dice_roll(dice, 3);
		break;
	case 3:
		port->sm_lid = 1 + dice_roll(dice, 3);
		break;
	case 4:
		port->subnet = dice_roll(dice, WORKERS);
		break;
	case 5:
		port->pkeys[dice_roll(dice, PKEYS)] = pkey;
		break;
	case 6:
		ips[dice_roll(dice, IPS)] =
			(struct fake_ip){dice_roll(dice, 5), card, number, pkey};
		break;
	case 7:
		card_raise(card, number, events[dice_roll(dice, ARRAY_SIZE(events))]);
		break;
	case 8:
		if (!dice_roll(dice, 4))
			worker_die(&workers[dice_roll(dice, WORKERS)]);
		break;
	case 9:
		opens_to_fail = !dice_roll(dice, 3);
		break;
	case 10:
	case 11:
		worker_work(&workers[dice_roll(dice, WORKERS)], dice_roll(dice, 20));
		break;
	default:
		world_notify();
	}
}

static char *settle(void)
{
	opens_to_fail = 0;
	workers_finish();
	world_notify();
	workers_finish();
	return workers_describe();
}

/* Nothing may be left once the adapters have gone; then they come back as at a fresh start. */
static char *restart_from_nothing(void)
{
	bool present[CARDS];

	for (size_t i = 0; i < CARDS; i++) {
		present[i] = cards[i].present;
		cards[i].present = false;
	}
	free(settle());
	expect_open("");
	cr_assert_eq(host.addresses.count, 0);
	for (size_t i = 0; i < CARDS; i++) {
		cr_assert_eq(cards[i].open_count, 0);
		cards[i].present = present[i];
	}
	return settle();
}

Test(reconciler, any_order_of_events_ends_as_a_fresh_start_would, .init = world_start)
{
	unsigned with_addresses = 0;
	uint64_t id = 1;

	for (uint64_t seed = 0; seed < 400; seed++) {
		uint64_t dice = seed;
		char *after_events, *fresh;

		for (int step = 0; step < 80; step++)
			change_something(&dice);
		after_events = settle();
		fresh = restart_from_nothing();
		cr_assert_str_eq(after_events, fresh, "seed %d:\n%s\nis not\n%s", (int)seed,
				 after_events, fresh);
		with_addresses += strstr(fresh, "10.0.0.") != NULL;
		free(after_events);
		free(fresh);
	}
	cr_assert_gt(with_addresses, 100, "the test hardly reached the addresses");
	cards[0].present = cards[1].present = false;
	free(settle());
	for (; binding_id_was_issued(id); id++)
		cr_assert_null(binding_find(id));
	cr_assert_gt(id, 1000);
}
