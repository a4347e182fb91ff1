/*
 * Seeded random histories. Ports die and move, the SA stops, the host stalls and its clock moves
 * within callbacks, and nobody is told. Every answer is held to the promise of docs/freshness.md.
 */
#include "checks.h"

enum {
	FIRST = 3,
	PEERS = 6,
	FIRST_LID = 20000, /* so that the budget of checks is small */
	LIDS = 8,
	SLS = 4,
	STEPS = 1200,
	PORT_PROMISE_MS = 1000,
	SA_PROMISE_MS = 10 * 60 * 1000,
};

static const char roaming[] = "10.9.9.9";

/* When each thing was last true. */
static struct truth {
	uint64_t at_lid[PEERS][LIDS];
	uint64_t had_sl[PEERS][SLS];
	uint64_t had_roaming[PEERS];
	uint64_t was_mute[PEERS];
	uint64_t sa_was_down;
} truth;

static struct call {
	const struct answer *answer;
	unsigned int node; /* 0 by LID, or for the roaming address */
	uint16_t lid;
} calls[STEPS];
static size_t call_count, successes;

/* Call it before and after every change, and before judging. */
static void truth_note(void)
{
	for (unsigned int peer = 0; peer < PEERS; peer++) {
		const struct node *node = &world.nodes[FIRST + peer];

		if (node->lid)
			truth.at_lid[peer][node->lid - FIRST_LID] = world.now_ms;
		truth.had_sl[peer][node->sl] = world.now_ms;
		if (node->extra.type)
			truth.had_roaming[peer] = world.now_ms;
		if (node->is_mute || world.is_mute)
			truth.was_mute[peer] = world.now_ms;
	}
	if (world.sa.is_down || world.sa.is_away)
		truth.sa_was_down = world.now_ms;
}

static bool held_within(uint64_t true_ms, uint64_t promise_ms, const struct answer *answer)
{
	return true_ms && true_ms + promise_ms >= answer->asked_ms;
}

static bool keeps_the_promise(const struct call *call)
{
	const struct answer *answer = call->answer;
	const unsigned int node = node_with_gid(&answer->path.dgid), peer = node - FIRST;
	const unsigned int lid = be16toh(answer->path.dlid);
	const bool sa_was_down = held_within(truth.sa_was_down, PORT_PROMISE_MS, answer);
	unsigned int sl = be16toh(answer->path.qosclass_sl);

	if (world.sa.has_qos)
		sl -= be64toh(answer->path.service_id);
	if (peer >= PEERS || lid - FIRST_LID >= LIDS || sl >= SLS)
		return false;
	if (call->node	? node != call->node
	    : call->lid ? lid != call->lid
			: !held_within(truth.had_roaming[peer], PORT_PROMISE_MS, answer))
		return false;
	if (!held_within(truth.at_lid[peer][lid - FIRST_LID], PORT_PROMISE_MS, answer) &&
	    !(sa_was_down && truth.was_mute[peer]))
		return false;
	return settings.routes_from_peers || sa_was_down ||
	       held_within(truth.had_sl[peer][sl], SA_PROMISE_MS, answer);
}

/* The index of a call that broke the promise, or -1. */
static int judge(void)
{
	truth_note();
	for (size_t i = 0; i < call_count; i++) {
		if (!calls[i].answer || calls[i].answer->status == PENDING)
			continue;
		if (!calls[i].answer->status && !keeps_the_promise(&calls[i]))
			return (int)i;
		successes += !calls[i].answer->status;
		calls[i].answer = NULL;
	}
	return -1;
}

static uint16_t free_lid(uint64_t *seed)
{
	uint16_t lid;

	do
		lid = FIRST_LID + dice(seed, LIDS);
	while (node_with_lid(lid));
	return lid;
}

static void ask_anything(uint64_t *seed)
{
	const uint32_t flags = dice(seed, 5) ? 0 : ACM_FLAGS_NODELAY;
	struct ibv_path_record path = {.service_id = htobe64(dice(seed, 2))};
	struct call *call = &calls[call_count++];

	world.user = 1000 + dice(seed, 3);
	*call = (struct call){.node = FIRST + dice(seed, PEERS)};
	switch (dice(seed, 6)) {
	case 0:
		*call = (struct call){.lid = FIRST_LID + dice(seed, LIDS)};
		path.dlid = htobe16(call->lid);
		call->answer = ask(by_path(path, flags));
		break;
	case 1:
		call->answer = ask(by_address(numbered("10.0.0.", call->node), flags));
		break;
	case 2:
		*call = (struct call){.answer = ask(by_address(roaming, flags))};
		break;
	default:
		path.dgid = node_gid(call->node);
		call->answer = ask(by_path(path, flags));
	}
}

static void something_happens(uint64_t *seed)
{
	const unsigned int number = FIRST + dice(seed, PEERS);
	struct node *node = &world.nodes[number];

	switch (dice(seed, 16)) {
	case 0:
		node->lid = 0;
		break;
	case 1:
	case 2:
	case 3:
		node->lid = free_lid(seed);
		break;
	case 4:
		node->sl = dice(seed, SLS);
		break;
	case 5:
		address_move(roaming, number);
		break;
	case 6:
		world.sa.is_down = !dice(seed, 4);
		break;
	case 7:
		world.sa.latency_ms = dice(seed, 3) ? 1 : dice(seed, 1500);
		world.port_latency_ms = dice(seed, 3) ? 1 : dice(seed, 400);
		break;
	case 8:
		world.now_ms += dice(seed, 3000);
		break;
	case 9:
		if (dice(seed, 4))
			node_ask(50, numbered("junk", dice(seed, 100)), "node2");
		else
			adapter_fail();
		break;
	case 10:
		if (!dice(seed, 6))
			world.extensions->cache_flush(world.endpoint, NULL);
		else if (!dice(seed, 6))
			world_flap();
		else if (!dice(seed, 6))
			sa_restart();
		break;
	case 11:
		world_pass(dice(seed, 4) ? dice(seed, 8000) : dice(seed, SA_PROMISE_MS));
		break;
	default:
		world_pass(dice(seed, 600));
	}
}

static void history_begin(uint64_t seed, const char *options)
{
	truth = (struct truth){0};
	call_count = successes = 0;
	world_reset();
	world.has_ipoib = true;
	world.drift_ms = seed % 2;
	world.sa.has_qos = seed % 3;
	world.is_mute = seed % 5 == 0;
	for (unsigned int node = FIRST; node < FIRST + PEERS; node++)
		world.nodes[node] = (struct node){.lid = FIRST_LID + node - FIRST,
						  .has_daemon = node % 3,
						  .is_mute = node == FIRST,
						  .has_ipoib = true};
	address_move(roaming, FIRST);
	world_open(options);
}

static void history_run(uint64_t first_seed, const char *options)
{
	uint64_t seed = first_seed;

	history_begin(seed, options);
	for (int step = 0; step < STEPS; step++) {
		int broken;

		ask_anything(&seed);
		world_pass(dice(&seed, 3));
		broken = judge();
		something_happens(&seed);
		broken = broken < 0 ? judge() : broken;
		if (broken >= 0)
			cr_assert_fail("seed %lu with '%s': the answer to step %d, LID %d",
				       (unsigned long)first_seed, options, broken,
				       outcome(calls[broken].answer));
	}
	cr_assert_gt(successes, STEPS / 4, "errors alone would pass");

	/* Once things are calm, everything that exists resolves. */
	world.sa.latency_ms = SA_LATENCY_MS;
	sa_restart();
	world_pass(70 * 1000);
	for (unsigned int node = FIRST; node < FIRST + PEERS; node++)
		if (node_lid(node))
			EXPECT_EQ(lid_of(numbered("10.0.0.", node)), node_lid(node));
	EXPECT_EQ(world.unanswered, 0);
	world_close();
}

static void histories_run(const char *options)
{
	for (uint64_t seed = 1; seed <= 30; seed++)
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
	histories_run("addr_timeout 0\nroute_timeout 0");
}
