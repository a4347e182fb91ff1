#include <criterion/criterion.h>

#include "broker/workers/lease.h"
#include "tests/unit/dice.h"

enum {
	ENDPOINTS = 2,
	LIDS = 40,
	SERVICES = 3,
	GIDS = 10,
	HOUR_MS = 3600000
};

struct loop loop;
static struct binding bindings[ENDPOINTS] = {{.id = 1}, {.id = 2}};
static uint64_t address_id;

static struct question by_lid(unsigned lid, unsigned service)
{
	return (struct question){.form = QUESTION_BY_PATH,
				 .path = {.dlid = (uint16_t)lid,
					  .flowlabel_hoplimit = lid >> 16,
					  .service_id = service}};
}

static void grant(unsigned endpoint, struct question question, unsigned gid, bool any_service)
{
	const struct ipc_answer answer = {.lease_end_ms = now_ms() + HOUR_MS,
					  .any_service = any_service,
					  .path.dgid.global.interface_id = gid};

	lease_grant(&bindings[endpoint], address_id, &question, &answer);
}

static unsigned find(unsigned endpoint, struct question question)
{
	const struct ibv_path_record *path = lease_find(&bindings[endpoint], address_id, &question);

	return path ? path->dgid.global.interface_id : 0;
}

Test(lease, grants_and_revocations_match_a_plain_table)
{
	static unsigned model[ENDPOINTS][LIDS][SERVICES];
	uint64_t dice = 1;

	for (int step = 0; step < 50000; step++) {
		const unsigned endpoint = dice_roll(&dice, ENDPOINTS), lid = dice_roll(&dice, LIDS);
		const unsigned service = dice_roll(&dice, SERVICES), action = dice_roll(&dice, 300);
		const union ibv_gid gid = {.global.interface_id = 1 + dice_roll(&dice, GIDS)};
		unsigned *cells = &model[endpoint][0][0];

		cr_assert_eq(find(endpoint, by_lid(lid, service)), model[endpoint][lid][service]);
		if (action > 20) {
			model[endpoint][lid][service] = gid.global.interface_id;
			grant(endpoint, by_lid(lid, service), gid.global.interface_id, false);
			continue;
		}
		leases_revoke(&bindings[endpoint], action ? &gid : NULL);
		for (size_t i = 0; i < LIDS * SERVICES; i++)
			if (!action || cells[i] == gid.global.interface_id)
				cells[i] = 0;
	}
}

Test(lease, every_byte_of_the_question_is_part_of_the_key)
{
	const struct question asked = by_lid(7, 0);

	grant(0, asked, 1, false);
	cr_assert_eq(find(0, asked), 1);
	for (size_t i = 0; i < sizeof(asked); i++) {
		struct question other = asked;

		((uint8_t *)&other)[i] ^= 0x40;
		cr_assert_eq(find(0, other), 0, "byte %zu", i);
	}
}

Test(lease, only_an_any_service_lease_covers_other_service_ids)
{
	grant(0, by_lid(1, 5), 1, true);
	grant(0, by_lid(2, 0), 2, false);
	cr_assert_eq(find(0, by_lid(1, 6)), 1);
	cr_assert_eq(find(0, by_lid(1, 0)), 1);
	cr_assert_eq(find(0, by_lid(2, 6)), 0);
}

Test(lease, one_by_address_ends_with_its_source_address)
{
	const struct question question = {.form = QUESTION_BY_ADDRESS, .destination = {1, "peer"}};

	grant(0, question, 1, false);
	cr_assert_eq(find(0, question), 1);
	address_id++;
	cr_assert_eq(find(0, question), 0);
}

Test(lease, one_never_outlasts_its_term)
{
	const struct ipc_answer answer = {.lease_end_ms = now_ms() + 250,
					  .path.dgid.global.interface_id = 1};
	const struct question question = by_lid(1, 0);

	lease_grant(&bindings[0], 0, &question, &answer);
	while (now_ms() < answer.lease_end_ms)
		usleep(1000);
	cr_assert_eq(find(0, question), 0);
}

Test(lease, the_table_and_each_destination_are_bounded)
{
	for (unsigned service = 0; service < 1000; service++)
		grant(0, by_lid(1, service), 1, false);
	cr_assert_eq(lease_count(), MAX_LEASES_PER_DESTINATION);
	for (unsigned lid = 2; lid < MAX_LEASES + 1000; lid++)
		grant(1, by_lid(lid, 0), lid, false);
	cr_assert_eq(lease_count(), MAX_LEASES);
	leases_revoke(&bindings[0], NULL);
	leases_revoke(&bindings[1], NULL);
	cr_assert_eq(lease_count(), 0);
}
