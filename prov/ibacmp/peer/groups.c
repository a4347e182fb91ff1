#include "groups.h"

#include "../settings.h"

enum {
	MULTICAST_QPN = 0xffffff,
	FLOW_AND_HOPS = 0x0fffffff,
};

static struct ibv_ah_attr group_target(const struct groups *groups,
				       const struct umad_sa_mcmember_record *record)
{
	struct ibv_ah_attr target = {
		.dlid = be16toh(record->mlid),
		.static_rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.port_num = groups->qp->endpoint->port->acm->port_num,
		.is_global = 1, /* the receiver learns our GID from the global header */
		.grh.traffic_class = record->tclass,
	};

	memcpy(&target.grh.dgid, record->mgid, sizeof(target.grh.dgid));
	umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &target.sl, &target.grh.flow_label,
				    &target.grh.hop_limit);
	return target;
}

struct ibv_path_record group_path(const struct group *group, const struct sender *peer)
{
	const struct umad_sa_mcmember_record *record = &group->record;
	struct ibv_path_record path = endpoint_plain_question(group->groups->qp->endpoint);

	path.dgid = peer->gid;
	path.dlid = htobe16(peer->lid);
	path.flowlabel_hoplimit = record->sl_flow_hop & htobe32(FLOW_AND_HOPS);
	path.tclass = record->tclass;
	path.qosclass_sl = htobe16(group_target(group->groups, record).sl);
	path.mtu = record->mtu;
	path.rate = record->rate;
	path.packetlifetime = record->pkt_life;
	return path;
}

const struct group *groups_find_shared(const struct groups *groups,
				       const struct peer_message *message)
{
	for (size_t i = message->group_count; i--;)
		ARRAY_FOREACH(group, groups->list, groups->count)
			if (group->record.mlid &&
			    !memcmp(group->record.mgid, &message->groups[i], sizeof(union ibv_gid)))
				return group;
	return NULL;
}

bool groups_ask(struct groups *groups, const struct sender *peer, struct peer_message *request)
{
	struct ibv_ah_attr target = group_target(groups, &groups->list[0].record);
	uint8_t packet[PEER_PACKET_SIZE];

	if (!target.dlid)
		return false;
	if (peer) {
		target.grh.dgid = peer->gid;
		target.dlid = peer->lid;
	}
	ARRAY_FOREACH(group, groups->list, groups->count)
		if (group->record.mlid)
			memcpy(&request->groups[request->group_count++], group->record.mgid,
			       sizeof(union ibv_gid));
	peer_packet_build(packet, request);
	return peer_qp_send(groups->qp, LANE_REQUESTS, &target, peer ? peer->qpn : MULTICAST_QPN,
			    packet);
}

void groups_answer(struct groups *groups, const struct sender *peer, uint64_t tid,
		   const struct group *group)
{
	struct peer_message response = {.kind = PEER_RESPONSE, .tid = tid, .group_count = 1};
	struct ibv_ah_attr target = group_target(groups, &group->record);
	uint8_t packet[PEER_PACKET_SIZE];

	response.groups[0] = target.grh.dgid;
	target.grh.dgid = peer->gid;
	target.dlid = peer->lid;
	target.sl = peer->sl;
	peer_packet_build(packet, &response);
	peer_qp_send(groups->qp, LANE_ANSWERS, &target, peer->qpn, packet);
}

/* Only the first group decides the state. */
static void join_ended(struct group *group, enum acm_membership state)
{
	struct groups *groups = group->groups;

	if (group == groups->list)
		groups->state = state;
	waiters_release(&groups->waiters);
	task_wake(groups->qp->endpoint->reporter);
}

static void join_send(struct group *group)
{
	struct groups *groups = group->groups;
	struct peer_qp *qp = groups->qp;
	struct umad_sa_packet packet;

	if (peer_qp_open(qp)) {
		sa_build_join(&packet, &group->asked);
		sa_errand_send(&group->join, qp->endpoint->acm, &packet);
		return;
	}
	snprintf(groups->problem, sizeof(groups->problem), "cannot talk to peers (%s); %s",
		 strerror(-qp->error),
		 qp->state == ACM_QKEY_WITHHELD
			 ? "see withhold_qkey, or give the daemon CAP_NET_RAW"
			 : "trying again");
	if (qp->state == ACM_QKEY_WITHHELD)
		sa_errand_stop(&group->join);
	else
		sa_errand_fail(&group->join);
	join_ended(group, ACM_MEMBERSHIP_FAILED);
}

/* One failure is usual while an SM starts or the port closes, so only the second is told. */
static void join_fail(struct group *group, uint8_t status, uint16_t mad_status)
{
	struct groups *groups = group->groups;
	const bool is_first = group == groups->list;
	const char *cause = "the adapter would not attach to it";

	if (status == ACM_STATUS_ETIMEDOUT || status == ACM_STATUS_ENOTCONN)
		cause = "no SA answers; check the subnet manager";
	else if (status)
		cause = "the SA refuses; check min_mtu, min_rate and the partition's membership";
	sa_errand_fail(&group->join);
	acm_write(group->join.failures == 2 && is_first ? 0 : 1,
		  "%s: cannot join the peers' multicast group (MAD status 0x%04x): %s\n",
		  groups->qp->endpoint->name, mad_status, cause);
	if (is_first)
		snprintf(groups->problem, sizeof(groups->problem), "%s", cause);
	join_ended(group, group->join.failures > 1 ? ACM_MEMBERSHIP_FAILED : groups->state);
}

static void join_take_reply(struct group *group, const struct acm_sa_mad *reply)
{
	struct groups *groups = group->groups;
	struct umad_sa_mcmember_record record = {0};
	const uint8_t status = sa_parse_join(reply, &group->asked, &record);
	const struct ibv_ah_attr target = group_target(groups, &record);

	if (status || (group == groups->list && !peer_qp_attach(groups->qp, &target))) {
		join_fail(group, status, sa_mad_status(reply));
		return;
	}
	group->record = record;
	acm_write(1, "%s: joined multicast LID 0x%04x\n", groups->qp->endpoint->name, target.dlid);
	sa_errand_stop(&group->join);
	join_ended(group, ACM_MEMBERSHIP_ACTIVE);
}

static void join_run(struct task *task)
{
	struct group *group = CONTAINER_OF(task, struct group, join.task);
	const struct acm_sa_mad *reply = sa_exchange_reply(&group->join.exchange);

	if (reply)
		join_take_reply(group, reply);
	else if (sa_errand_is_due(&group->join))
		join_send(group);
}

static void group_add(struct groups *groups, enum ibv_rate rate, enum ibv_mtu mtu)
{
	const struct endpoint *endpoint = groups->qp->endpoint;

	groups->list[groups->count++] = (struct group){
		.groups = groups,
		.join.task.run = join_run,
		.asked = sa_group_record(&endpoint->port->gid, endpoint->acm->pkey, (uint8_t)rate,
					 (uint8_t)mtu),
	};
}

void groups_init(struct groups *groups, struct peer_qp *qp)
{
	const struct port *port = qp->endpoint->port;

	groups->qp = qp;
	group_add(groups, settings.min_rate, settings.min_mtu);
	if (settings.routes_from_peers &&
	    (port->rate != settings.min_rate || port->attributes.active_mtu != settings.min_mtu))
		group_add(groups, port->rate, port->attributes.active_mtu);
}

void groups_destroy(struct groups *groups)
{
	ARRAY_FOREACH(group, groups->list, groups->count)
		sa_errand_stop(&group->join);
}

void groups_join(struct groups *groups, int64_t delay_ms)
{
	groups->state = ACM_MEMBERSHIP_PENDING;
	task_wake(groups->qp->endpoint->reporter);
	ARRAY_FOREACH(group, groups->list, groups->count)
		sa_errand_start(&group->join, delay_ms);
}

bool groups_get_ready(struct groups *groups)
{
	const struct sa_errand *second = &groups->list[1].join;

	if (groups->state == ACM_MEMBERSHIP_ACTIVE && (!second->is_pending || second->failures))
		return true;
	ARRAY_FOREACH(group, groups->list, groups->count)
		sa_errand_hurry(&group->join);
	return false;
}
