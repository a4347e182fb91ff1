#include "groups.h"

#include "endpoint.h"
#include "sa_messages.h"

enum {
	REOPEN_DELAY_MS = 250,
	FLOW_AND_HOPS = 0x0fffffff,
};

bool groups_are_ready(const struct endpoint *endpoint)
{
	const struct groups *groups = &endpoint->groups;
	const struct group *second = &groups->list[1];

	return groups->list[0].is_joined &&
	       (groups->count == 1 || second->is_joined || second->has_failed);
}

static void set_state(struct endpoint *endpoint, enum acm_membership state)
{
	const bool is_ready = groups_are_ready(endpoint);

	endpoint->groups.state = state;
	status_report(endpoint);
	pacer_set_open(&endpoint->groups.pacer, is_ready);
	if (is_ready)
		endpoint->groups.became_ready(endpoint);
}

static struct ibv_ah_attr group_target(const struct endpoint *endpoint,
				       const struct umad_sa_mcmember_record *record)
{
	struct ibv_ah_attr target = {
		.dlid = be16toh(record->mlid),
		.static_rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.port_num = endpoint->port->acm->port_num,
		.is_global = 1, /* the receiver learns our GID from the global header */
		.grh.traffic_class = record->tclass,
	};

	memcpy(&target.grh.dgid, record->mgid, sizeof(target.grh.dgid));
	umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &target.sl, &target.grh.flow_label,
				    &target.grh.hop_limit);
	return target;
}

struct ibv_path_record group_path(const struct endpoint *endpoint,
				  const struct address_entry *entry)
{
	const struct umad_sa_mcmember_record *record =
		&endpoint->groups.list[entry->group - 1].record;
	struct ibv_path_record path = endpoint->paths.plain;

	path.dgid = entry->gid;
	path.dlid = htobe16(entry->lid);
	path.flowlabel_hoplimit = record->sl_flow_hop & htobe32(FLOW_AND_HOPS);
	path.tclass = record->tclass;
	path.qosclass_sl = htobe16(group_target(endpoint, record).sl);
	path.mtu = record->mtu;
	path.rate = record->rate;
	path.packetlifetime = record->pkt_life;
	return path;
}

const struct group *groups_find_shared(const struct endpoint *endpoint,
				       const struct peer_message *message)
{
	for (size_t i = message->group_count; i--;)
		ARRAY_FOREACH(group, endpoint->groups.list, endpoint->groups.count)
			if (group->record.mlid &&
			    !memcmp(group->record.mgid, &message->groups[i], sizeof(union ibv_gid)))
				return group;
	return NULL;
}

static void message_add_groups(const struct groups *groups, struct peer_message *message)
{
	message->announces = true;
	ARRAY_FOREACH(group, groups->list, groups->count)
		if (group->record.mlid)
			memcpy(&message->groups[message->group_count++], group->record.mgid,
			       sizeof(union ibv_gid));
}

void groups_multicast(struct endpoint *endpoint, struct peer_message *message)
{
	message_add_groups(&endpoint->groups, message);
	peer_qp_multicast(endpoint->groups.qp, message);
}

bool groups_ask_holder(struct endpoint *endpoint, const struct address_entry *entry,
		       struct peer_message *message)
{
	const struct groups *groups = &endpoint->groups;
	struct ibv_ah_attr target = group_target(endpoint, &groups->list[0].record);

	if (!groups->qp || !groups->list[0].record.mlid)
		return false;
	target.grh.dgid = entry->gid;
	target.dlid = entry->lid;
	message_add_groups(groups, message);
	peer_qp_unicast(groups->qp, &target, entry->qpn, message);
	return true;
}

void groups_answer(struct endpoint *endpoint, const struct sender *sender, uint64_t tid,
		   const struct group *group)
{
	struct peer_message response = {
		.kind = PEER_RESPONSE, .tid = tid, .announces = true, .group_count = 1};
	struct ibv_ah_attr target = group_target(endpoint, &group->record);

	response.groups[0] = target.grh.dgid;
	target.grh.dgid = sender->gid;
	target.dlid = sender->lid;
	target.sl = sender->sl;
	peer_qp_unicast(endpoint->groups.qp, &target, sender->qpn, &response);
}

static void qp_broke(void *context)
{
	struct endpoint *endpoint = context;

	acm_write(1, "%s: the queue pair failed; making another\n", endpoint->name);
	peer_qp_close(endpoint->groups.qp);
	endpoint->groups.qp = NULL;
	groups_join(endpoint, REOPEN_DELAY_MS);
}

static int qp_open(struct endpoint *endpoint)
{
	struct groups *groups = &endpoint->groups;
	const struct peer_qp_config config = {
		.name = endpoint->name,
		.verbs = endpoint->port->acm->dev->verbs,
		.port_number = endpoint->port->acm->port_num,
		.pkey = endpoint->acm->pkey,
		.send_depth = settings.send_depth,
		.recv_depth = settings.recv_depth,
		.context = endpoint,
		.received = groups->received,
		.broken = qp_broke,
	};
	const int error = peer_qp_open(&config, &groups->qp);

	if (error) {
		snprintf(groups->problem, sizeof(groups->problem), "cannot talk to peers (%s); %s",
			 strerror(-error),
			 error == -EPERM ? "see withhold_qkey, or give the daemon CAP_NET_RAW"
					 : "trying again");
		set_state(endpoint, ACM_MEMBERSHIP_FAILED);
	}
	if (error && error != groups->qp_error)
		acm_write(0,
			  "%s: %s. Only LIDs, GIDs, IPoIB neighbours and preloaded addresses "
			  "resolve\n",
			  endpoint->name, groups->problem);
	groups->qp_error = error;
	return error;
}

static const struct acm_endpoint *join_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct endpoint *endpoint = task->owner;

	if (!endpoint->groups.qp && qp_open(endpoint)) {
		/* The Q_Key is withheld, and that will not change. */
		if (endpoint->groups.qp_error == -EPERM)
			sa_task_stop(task);
		return NULL;
	}
	sa_build_join(packet, &CONTAINER_OF(task, struct group, join)->asked);
	return endpoint->acm;
}

/* One failure is usual while an SM starts or the port closes. Returns the new state. */
static enum acm_membership join_fail(struct endpoint *endpoint, const struct group *group,
				     const struct acm_sa_mad *reply, uint8_t status)
{
	struct groups *groups = &endpoint->groups;
	const bool is_first = group == groups->list;
	const char *cause = "the adapter would not attach to it";

	if (status == ACM_STATUS_ETIMEDOUT || status == ACM_STATUS_ENOTCONN)
		cause = "no SA answers; check the subnet manager";
	else if (status)
		cause = "the SA refuses; check min_mtu, min_rate and the partition's membership";
	acm_write(group->join.failures == 1 && is_first ? 0 : 1,
		  "%s: cannot join the peers' multicast group (MAD status 0x%04x): %s\n",
		  endpoint->name, sa_mad_status(reply), cause);
	if (!is_first || !group->join.failures)
		return groups->state;
	snprintf(groups->problem, sizeof(groups->problem), "%s", cause);
	return ACM_MEMBERSHIP_FAILED;
}

static bool join_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct endpoint *endpoint = task->owner;
	struct group *group = CONTAINER_OF(task, struct group, join);
	const bool is_first = group == endpoint->groups.list;
	struct umad_sa_mcmember_record record;
	const uint8_t status = sa_parse_join(reply, &group->asked, &record);

	group->is_joined = !status;
	if (!status && is_first) {
		const struct ibv_ah_attr target = group_target(endpoint, &record);

		group->is_joined = !peer_qp_attach(endpoint->groups.qp, &target);
	}
	group->has_failed = !group->is_joined;
	if (group->has_failed) {
		set_state(endpoint, join_fail(endpoint, group, reply, status));
		return false;
	}
	if (settings.routes_from_peers && group->record.mlid &&
	    memcmp(&group->record, &record, sizeof(record)))
		acm_revoke_leases(endpoint->acm, NULL);
	group->record = record;
	acm_write(1, "%s: joined multicast LID 0x%04x\n", endpoint->name, be16toh(record.mlid));
	set_state(endpoint, is_first ? ACM_MEMBERSHIP_ACTIVE : endpoint->groups.state);
	return true;
}

static int group_add(struct endpoint *endpoint, enum ibv_rate rate, enum ibv_mtu mtu)
{
	static const struct sa_task_kind join = {join_prepare, join_accept};
	struct group *group = &endpoint->groups.list[endpoint->groups.count++];

	group->asked = sa_group_record(&endpoint->port->gid, endpoint->acm->pkey, (uint8_t)rate,
				       (uint8_t)mtu);
	return sa_task_init(&group->join, &join, endpoint, &endpoint->port->sa.activity);
}

int groups_init(struct endpoint *endpoint, peer_receive_fn *received,
		void (*became_ready)(void *endpoint_context))
{
	const struct port *port = endpoint->port;
	int error = pacer_init(&endpoint->groups.pacer, settings.resolve_depth);

	endpoint->groups.received = received;
	endpoint->groups.became_ready = became_ready;
	if (!error)
		error = group_add(endpoint, settings.min_rate, settings.min_mtu);
	if (error || !settings.routes_from_peers ||
	    (port->rate == settings.min_rate && port->attributes.active_mtu == settings.min_mtu))
		return error;
	return group_add(endpoint, port->rate, port->attributes.active_mtu);
}

void groups_destroy(struct endpoint *endpoint)
{
	struct groups *groups = &endpoint->groups;

	ARRAY_FOREACH(group, groups->list, groups->count)
		sa_task_destroy(&group->join);
	if (groups->qp)
		peer_qp_close(groups->qp);
	pacer_destroy(&groups->pacer);
}

void groups_join(struct endpoint *endpoint, uint64_t delay_ms)
{
	struct groups *groups = &endpoint->groups;

	ARRAY_FOREACH(group, groups->list, groups->count)
		group->is_joined = group->has_failed = false;
	set_state(endpoint, ACM_MEMBERSHIP_PENDING);
	ARRAY_FOREACH(group, groups->list, groups->count)
		sa_task_start(&group->join, delay_ms);
}

void groups_hurry(struct endpoint *endpoint)
{
	ARRAY_FOREACH(group, endpoint->groups.list, endpoint->groups.count)
		if (!groups_are_ready(endpoint))
			sa_task_hurry(&group->join);
}
