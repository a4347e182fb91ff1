/*
 * The packet is a Get of the SA class in version 1, which no agent serves, not even an SM's. The
 * far kernel refuses it, and that refusal is the answer. It always has a GRH, since the kernel then
 * answers only if the GID is its own: without one, a LID that has changed hands would be confirmed.
 *
 *   QUEUED    too many others are in flight
 *   SENT      it is given a few milliseconds
 *   LATE      one more moment, so that an answer which a busy host has not read yet is read first
 *   SILENT    its waiters ask the SA too; it no longer counts as in flight
 *   REPEATED  sent once more, so that one lost packet neither refuses a port nor marks it mute
 */
#include "probe.h"

#define FAR_PORT(item) CONTAINER_OF(item, struct far_port, link)
#define PROBE(item) CONTAINER_OF(item, struct probe, link)

enum {
	GENERAL_SERVICES_QP = 1,
	UNSERVED_CLASS_VERSION = 1,
	MAX_IN_FLIGHT = 128,
	LEAST_PATIENCE_MS = 10,
	LATE_MS = 2,
	REPEAT_AFTER_MS = 100,
	END_AFTER_MS = 400,
	/* After this many silent or mute ports and no answer, the next is taken to be alike. */
	SEVERAL_PORTS = 4,
};

enum probe_state {
	PROBE_QUEUED,
	PROBE_SENT,
	PROBE_LATE,
	PROBE_SILENT,
	PROBE_REPEATED,
};

struct probe {
	struct table_link link;
	TAILQ_ENTRY(probe) place; /* while it is queued */
	struct task task;
	enum probe_state state;
	struct prober *prober;
	struct far_port *far;
	struct ibv_ah_attr target;
	struct waiters waiters;
	uint64_t tid;
	int64_t sent_us;
};

static uint64_t far_port_hash(const struct table_link *link)
{
	return gid_hash(&FAR_PORT(link)->gid);
}

static uint64_t probe_hash(const struct table_link *link)
{
	return PROBE(link)->tid;
}

struct far_port *far_port_find(struct prober *prober, const union ibv_gid *gid, __be16 lid)
{
	TABLE_FOREACH_MATCH(link, &prober->far_ports, gid_hash(gid))
		if (FAR_PORT(link)->lid == lid && gid_equal(&FAR_PORT(link)->gid, gid))
			return FAR_PORT(link);
	return NULL;
}

struct far_port *far_port_hold(struct prober *prober, const union ibv_gid *gid, __be16 lid)
{
	struct far_port *far = far_port_find(prober, gid, lid);

	if (!far) {
		far = must(malloc(sizeof(*far)));
		*far = (struct far_port){.gid = *gid, .lid = lid, .confirmed_ms = LONG_AGO};
		table_add(&prober->far_ports, &far->link, far_port_hash);
	}
	far->holders++;
	return far;
}

static void far_port_set_mute(struct prober *prober, struct far_port *far, bool is_mute)
{
	if (far->is_mute == is_mute)
		return;
	far->is_mute = is_mute;
	prober->mute_ports = prober->mute_ports + is_mute - !is_mute;
	task_wake(prober->qp->endpoint->reporter);
}

void far_port_release(struct prober *prober, struct far_port *far)
{
	if (--far->holders)
		return;
	far_port_set_mute(prober, far, false);
	table_remove(&prober->far_ports, &far->link, far_port_hash);
	free(far);
}

bool prober_gets_no_answers(const struct prober *prober)
{
	return !prober->has_had_answer && prober->mute_ports >= SEVERAL_PORTS;
}

bool far_port_is_mute(const struct prober *prober, const struct far_port *far)
{
	const bool cannot_probe =
		prober->qp->state == ACM_QKEY_WITHHELD || prober->qp->state == ACM_QKEY_NO_QP;

	return far->is_mute || prober_gets_no_answers(prober) ||
	       (cannot_probe && !prober->has_had_answer);
}

bool far_port_may_answer(const struct prober *prober, const struct far_port *far)
{
	return !far->is_silent && prober->silences_in_a_row < SEVERAL_PORTS;
}

static bool probe_send(const struct probe *probe)
{
	const struct umad_packet packet = {
		.mad_hdr = {.base_version = UMAD_BASE_VERSION,
			    .mgmt_class = UMAD_CLASS_SUBN_ADM,
			    .class_version = UNSERVED_CLASS_VERSION,
			    .method = UMAD_METHOD_GET,
			    .tid = htobe64(probe->tid),
			    .attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO)}};

	return peer_qp_send(probe->prober->qp, LANE_PROBES, &probe->target, GENERAL_SERVICES_QP,
			    &packet);
}

static void probe_give_way(struct probe *probe)
{
	struct prober *prober = probe->prober;

	if (probe->state == PROBE_QUEUED)
		TAILQ_REMOVE(&prober->queued, probe, place);
	else if (probe->state == PROBE_SENT || probe->state == PROBE_LATE)
		prober->in_flight--;
	if (!TAILQ_EMPTY(&prober->queued))
		task_wake(&TAILQ_FIRST(&prober->queued)->task);
}

static void probe_end(struct probe *probe, enum acm_probe outcome)
{
	struct prober *prober = probe->prober;
	struct waiter *each;

	LIST_FOREACH(each, &probe->waiters, link) {
		struct probe_waiter *waiter = CONTAINER_OF(each, struct probe_waiter, waiter);

		waiter->outcome = outcome;
		waiter->round_trip_us = (uint32_t)(turn_us() - probe->sent_us);
	}
	waiters_release(&probe->waiters);
	if (outcome != ACM_PROBE_NONE)
		acm_count_probe(outcome);
	probe_give_way(probe);
	task_stop(&probe->task);
	table_remove(&prober->probes, &probe->link, probe_hash);
	probe->far->probe = NULL;
	far_port_release(prober, probe->far);
	free(probe);
}

static void probe_enter(struct probe *probe, enum probe_state state, int64_t for_ms)
{
	probe->state = state;
	task_wake_at(&probe->task, turn_ms() + for_ms);
}

static void probe_launch(struct probe *probe)
{
	struct prober *prober = probe->prober;

	probe->sent_us = turn_us();
	if (LIST_EMPTY(&probe->waiters)) {
		probe_end(probe, ACM_PROBE_NONE);
	} else if (!probe_send(probe)) {
		probe_end(probe, ACM_PROBE_UNSENT);
	} else {
		probe_give_way(probe);
		prober->in_flight++;
		probe_enter(probe, PROBE_SENT,
			    round_trip_patience_ms(&prober->round_trip, LEAST_PATIENCE_MS));
	}
}

static void probe_fall_silent(struct probe *probe)
{
	probe->far->is_silent = true;
	probe->prober->silences_in_a_row += !probe->far->is_mute;
	waiters_wake(&probe->waiters);
	probe_give_way(probe);
	probe_enter(probe, PROBE_SILENT, REPEAT_AFTER_MS);
}

/* Only the SA can have confirmed the port since the probe was sent. */
static bool probe_suggests_mute(const struct probe *probe)
{
	const struct far_port *far = probe->far;
	const int64_t sent_ms = probe->sent_us / 1000;
	const bool qp_has_failed = probe->prober->qp->retry_ms > sent_ms;

	return !far->has_answered && !far->is_mute && far->confirmed_ms >= sent_ms &&
	       !qp_has_failed;
}

/* Once it is sent, only its timer wakes it. */
static void probe_run(struct task *task)
{
	struct probe *probe = CONTAINER_OF(task, struct probe, task);

	switch (probe->state) {
	case PROBE_QUEUED:
		if (probe->prober->in_flight < MAX_IN_FLIGHT)
			probe_launch(probe);
		break;
	case PROBE_SENT:
		probe_enter(probe, PROBE_LATE, LATE_MS);
		break;
	case PROBE_LATE:
		probe_fall_silent(probe);
		break;
	case PROBE_SILENT:
		if (!LIST_EMPTY(&probe->waiters) || probe_suggests_mute(probe))
			probe_send(probe);
		probe_enter(probe, PROBE_REPEATED, END_AFTER_MS);
		break;
	case PROBE_REPEATED:
		if (probe_suggests_mute(probe))
			far_port_set_mute(probe->prober, probe->far, true);
		probe_end(probe, ACM_PROBE_SILENT);
		break;
	}
}

static struct ibv_ah_attr path_target(const struct port *port, const struct ibv_path_record *path)
{
	const uint32_t flow_and_hops = be32toh(path->flowlabel_hoplimit);

	return (struct ibv_ah_attr){
		.grh = {.dgid = path->dgid,
			.flow_label = flow_and_hops >> 8 & 0xfffff,
			.hop_limit = (uint8_t)flow_and_hops,
			.traffic_class = path->tclass},
		.dlid = be16toh(path->dlid),
		.sl = be16toh(path->qosclass_sl) & SL_MASK,
		.src_path_bits = (uint8_t)port_path_bits(port, path->slid),
		.is_global = 1,
		.port_num = port->acm->port_num,
	};
}

void far_port_probe(struct prober *prober, struct far_port *far, const struct ibv_path_record *path,
		    struct probe_waiter *waiter, struct task *task)
{
	if (!far->probe) {
		far->holders++;
		far->probe = must(malloc(sizeof(*far->probe)));
		*far->probe =
			(struct probe){.task.run = probe_run,
				       .prober = prober,
				       .far = far,
				       .target = path_target(prober->qp->endpoint->port, path),
				       .tid = ++prober->last_tid};
		table_add(&prober->probes, &far->probe->link, probe_hash);
		TAILQ_INSERT_TAIL(&prober->queued, far->probe, place);
		task_wake(&far->probe->task);
	}
	waiter->outcome = ACM_PROBE_NONE;
	waiter_join(&waiter->waiter, &far->probe->waiters, task);
}

/* Behind a router, the LID is the router's, and the answer may come through another. */
static bool probe_is_answered_by(const struct probe *probe, uint64_t tid,
				 const struct sender *sender)
{
	const struct far_port *far = probe->far;

	return probe->tid == tid && probe->state != PROBE_QUEUED &&
	       gid_equal(&far->gid, &sender->gid) &&
	       (sender->lid == be16toh(far->lid) ||
		port_needs_router(probe->prober->qp->endpoint->port, &far->gid));
}

/* What kept every port silent was not those ports. */
static void prober_take_first_answer(struct prober *prober)
{
	TABLE_FOREACH_SAFE(link, &prober->far_ports) {
		FAR_PORT(link)->is_silent = false;
		far_port_set_mute(prober, FAR_PORT(link), false);
	}
	prober->has_had_answer = true;
}

static void probe_succeed(struct probe *probe)
{
	struct prober *prober = probe->prober;
	struct far_port *far = probe->far;

	far->confirmed_ms = MAX(far->confirmed_ms, probe->sent_us / 1000);
	far->has_answered = true;
	far->is_silent = false;
	far_port_set_mute(prober, far, false);
	if (!prober->has_had_answer)
		prober_take_first_answer(prober);
	prober->silences_in_a_row = 0;
	round_trip_note(&prober->round_trip, turn_us() - probe->sent_us);
	probe_end(probe, ACM_PROBE_ANSWERED);
}

bool prober_receive(struct prober *prober, const struct datagram *datagram)
{
	struct umad_hdr header;

	memcpy(&header, datagram->packet, sizeof(header));
	if (datagram->length < sizeof(header) || header.mgmt_class != UMAD_CLASS_SUBN_ADM ||
	    header.method != UMAD_METHOD_GET_RESP)
		return false;
	TABLE_FOREACH_MATCH(link, &prober->probes, be64toh(header.tid))
		if (probe_is_answered_by(PROBE(link), be64toh(header.tid), &datagram->sender)) {
			probe_succeed(PROBE(link));
			break;
		}
	return true;
}

void prober_init(struct prober *prober, struct peer_qp *qp)
{
	*prober = (struct prober){.qp = qp, .last_tid = random_bits()};
	TAILQ_INIT(&prober->queued);
}

void prober_destroy(struct prober *prober)
{
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): each leaves the table as it is freed
	TABLE_FOREACH_SAFE(link, &prober->probes)
		probe_end(PROBE(link), ACM_PROBE_NONE);
	table_clear(&prober->probes, NULL);
	table_clear(&prober->far_ports, NULL);
}
