/* Seeded random histories: whatever happens, and in whatever order, no answer is wrong. */
#include "checks.h"

enum {
	FIRST = 3,
	PEERS = 6,
	FIRST_LID = 100,
	LIDS = 8,
	STEPS = 400,
	SETTLE_MS = 1200, /* a peer's hint and a neighbour's entry each take up to a second */
};

static const char roaming[] = "10.9.9.9";

static unsigned int node_at(uint16_t lid)
{
	for (unsigned int node = FIRST; node < FIRST + PEERS; node++)
		if (world.nodes[node].lid == lid)
			return node;
	return 0;
}

static unsigned int roaming_holder(void)
{
	for (unsigned int node = FIRST; node < FIRST + PEERS; node++)
		if (world.nodes[node].extra.type)
			return node;
	return 0;
}

static uint16_t free_lid(uint64_t *seed)
{
	uint16_t lid;

	do
		lid = FIRST_LID + dice(seed, LIDS);
	while (node_at(lid));
	return lid;
}

/* Asks something, and says which node the answer must lead to. */
static struct answer *ask_anything(uint64_t *seed, unsigned int *node)
{
	const uint32_t flags = dice(seed, 5) ? 0 : ACM_FLAGS_NODELAY;
	const uint16_t lid = FIRST_LID + dice(seed, LIDS);
	struct ibv_path_record path = {.service_id = htobe64(dice(seed, 3))};

	world.user = 1000 + dice(seed, 3);
	*node = FIRST + dice(seed, PEERS);
	switch (dice(seed, 5)) {
	case 0:
		*node = node_at(lid);
		path.dlid = htobe16(lid);
		return ask(by_path(path, flags));
	case 1:
		path.dgid = node_gid(*node);
		return ask(by_path(path, flags));
	case 2:
		return ask(by_address(numbered("node", *node), flags));
	case 3:
		return ask(by_address(numbered("10.0.0.", *node), flags));
	default:
		*node = roaming_holder();
		return ask(by_address(roaming, flags));
	}
}

static bool node_can_announce(unsigned int node)
{
	return world.nodes[node].daemon == OUR_DAEMON && world.nodes[node].lid;
}

static void roaming_move(unsigned int to)
{
	const unsigned int from = roaming_holder();

	/* Nothing can tell at once of a move that happens out of everyone's hearing. */
	if (!groups_are_ready(world.endpoint) || !world.nodes[to].lid || !world.nodes[from].lid)
		return;
	world.nodes[from].extra = (struct acm_key){0};
	world.nodes[to].extra = key_parse(roaming);
	if (node_can_announce(from))
		node_withdraw(from, roaming);
	if (node_can_announce(to))
		node_claim(to, roaming);
}

static void something_happens(uint64_t *seed)
{
	const unsigned int node = FIRST + dice(seed, PEERS);

	switch (dice(seed, 9)) {
	case 0:
		if (!world.sa.is_down)
			node_unplug(node);
		break;
	case 1:
	case 2:
		if (!world.sa.is_down)
			node_plug(node, free_lid(seed));
		break;
	case 3:
		world.nodes[node].lid = free_lid(seed);
		world.sa.has_qos = dice(seed, 2);
		world.sa.mlid = 0xc001 + 2 * dice(seed, 2);
		sa_restart();
		break;
	case 4:
		roaming_move(node);
		break;
	case 5:
		world.sa.is_down = !dice(seed, 3);
		world.sa.latency_ms = dice(seed, 2) ? 1 : dice(seed, 40);
		break;
	case 6:
		if (!dice(seed, 4))
			adapter_fail();
		else
			node_claim(50, numbered("junk", dice(seed, 100)));
		break;
	case 7:
		if (!dice(seed, 4))
			world.extensions->cache_flush(world.endpoint, NULL);
		else if (!dice(seed, 8))
			world_flap();
		else /* as the kernel may, of another rail or from before a move */
			kernel_says(numbered("10.0.0.", node), FIRST + dice(seed, PEERS));
		break;
	default:
		world_pass(dice(seed, 2) ? dice(seed, 50) : dice(seed, 40 * 1000));
	}
}

static bool answer_is_right(const struct answer *answer, unsigned int node)
{
	const union ibv_gid gid = node_gid(node);
	const unsigned int sl = world.sa.has_qos ? be64toh(answer->path.service_id) : 0;

	return node && outcome(answer) == node_lid(node) && gid_equal(&answer->path.dgid, &gid) &&
	       be16toh(answer->path.qosclass_sl) == sl;
}

static void history_run(uint64_t first_seed, const char *options)
{
	uint64_t seed = first_seed;
	size_t right = 0;
	unsigned int node;

	world_reset();
	world.has_ipoib = true;
	for (node = FIRST; node < FIRST + PEERS; node++)
		world.nodes[node] = (struct node){
			.lid = FIRST_LID + node - FIRST, .daemon = node % 3, .has_ipoib = true};
	world.nodes[FIRST].extra = key_parse(roaming);
	world_open(options);
	for (int step = 0; step < STEPS; step++) {
		for (unsigned int count = dice(&seed, 4); count; count--) {
			ask_anything(&seed, &node);
			world_pass(dice(&seed, 3));
			something_happens(&seed);
		}
		world_pass(SETTLE_MS);
		for (int count = 0; count < 4; count++) {
			const struct answer *answer = await(ask_anything(&seed, &node));

			right += !answer->status;
			if (!answer->status && !answer_is_right(answer, node))
				cr_assert_fail("seed %lu with '%s', step %d: LID %d for node %u",
					       (unsigned long)first_seed, options, step,
					       outcome(answer), node);
		}
	}
	cr_assert_gt(right, STEPS / 2, "errors alone would pass");

	/* Once things are calm, everything that exists resolves. */
	sa_restart();
	world_pass(70 * 1000);
	for (node = FIRST; node < FIRST + PEERS; node++)
		if (node_lid(node))
			EXPECT_EQ(lid_of(numbered("10.0.0.", node)), node_lid(node));
	EXPECT_EQ(world.unanswered, 0);
	world_close();
}

static void histories_run(const char *options)
{
	for (uint64_t seed = 1; seed <= 25; seed++)
		history_run(seed, options);
}

Test(histories, with_default_options)
{
	histories_run("");
}

Test(histories, with_routes_from_peers)
{
	histories_run("route_prot acm");
}

Test(histories, with_a_table_from_the_sa)
{
	histories_run("route_preload sa\nresolve_depth 1");
}

Test(histories, with_nothing_kept)
{
	histories_run("addr_timeout 0\nroute_timeout 0\nroute_prot acm");
}
