/*
 * Opens an endpoint's link and joins its multicast groups, trying until both work. The first group
 * carries requests. The second, under route_prot acm, only lends its rate and MTU to paths.
 */
#include "ibacmp.h"

enum {
	REOPEN_DELAY_MS = 250,
	FLOW_AND_HOPS = 0x0fffffff,
};

bool groups_are_ready(const struct endpoint *endpoint)
{
	const struct group *second = &endpoint->groups[1];

	return endpoint->groups[0].is_joined &&
	       (endpoint->group_count == 1 || second->is_joined || second->has_failed);
}

static void groups_changed(struct endpoint *endpoint)
{
	pacer_set_open(&endpoint->pacer, groups_are_ready(endpoint));
	own_addresses_announce(endpoint);
}

struct ibv_ah_attr group_target(const struct endpoint *endpoint,
				const struct umad_sa_mcmember_record *record)
{
	struct ibv_ah_attr target = {
		.dlid = be16toh(record->mlid),
		.static_rate = umad_sa_get_rate_mtu_or_life(record->rate),
		.port_num = endpoint->port->host->port_num,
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
	const struct umad_sa_mcmember_record *record = &endpoint->groups[entry->group - 1].record;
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

static void endpoint_lose_link(void *context)
{
	struct endpoint *endpoint = context;

	acm_write(1, "%s: the queue pair failed; making another\n", endpoint->name);
	link_close(endpoint->link);
	endpoint->link = NULL;
	groups_join(endpoint, REOPEN_DELAY_MS);
}

static int endpoint_open_link(struct endpoint *endpoint)
{
	const struct link_config config = {
		.verbs = endpoint->port->host->dev->verbs,
		.port_number = endpoint->port->host->port_num,
		.pkey = endpoint->host->pkey,
		.send_depth = settings.send_depth,
		.recv_depth = settings.recv_depth,
		.context = endpoint,
		.received = peers_receive,
		.broken = endpoint_lose_link,
	};
	const int error = link_open(&config, &endpoint->link);

	if (error && error != endpoint->link_error)
		acm_write(0,
			  "%s: cannot talk to peers (%s), so only LIDs, GIDs, IPoIB neighbours and "
			  "preloaded addresses resolve; %s\n",
			  endpoint->name, strerror(-error),
			  error == -EPERM ? "see withhold_qkey" : "trying again");
	endpoint->link_error = error;
	return error;
}

static const struct acm_endpoint *join_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct endpoint *endpoint = task->owner;

	if (!endpoint->link && endpoint_open_link(endpoint)) {
		/* The Q_Key is withheld, and that will not change. */
		if (endpoint->link_error == -EPERM)
			sa_task_stop(task);
		return NULL;
	}
	sa_build_join(packet, &CONTAINER_OF(task, struct group, join)->asked);
	return endpoint->host;
}

static void join_complain(const struct endpoint *endpoint, const struct group *group,
			  const struct acm_sa_mad *reply, uint8_t status)
{
	const char *cause = "the adapter would not attach to it";

	if (status == ACM_STATUS_ETIMEDOUT || status == ACM_STATUS_ENOTCONN)
		cause = "no SA answers; check the subnet manager";
	else if (status)
		cause = "the SA refuses; check min_mtu, min_rate and the partition's membership";
	/* One failure is usual while an SM starts or the port closes. */
	acm_write(group->join.failures == 1 && group == endpoint->groups ? 0 : 1,
		  "%s: cannot join the peers' multicast group (MAD status 0x%04x): %s\n",
		  endpoint->name, be16toh(reply->sa_mad.mad_hdr.status), cause);
}

static bool join_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct endpoint *endpoint = task->owner;
	struct group *group = CONTAINER_OF(task, struct group, join);
	struct umad_sa_mcmember_record record;
	const uint8_t status = sa_parse_join(reply, &group->asked, &record);

	group->is_joined = !status;
	if (!status && group == endpoint->groups) {
		const struct ibv_ah_attr target = group_target(endpoint, &record);

		group->is_joined = !link_attach(endpoint->link, &target);
	}
	group->has_failed = !group->is_joined;
	if (group->has_failed) {
		join_complain(endpoint, group, reply, status);
	} else {
		if (settings.routes_from_peers && group->record.mlid &&
		    memcmp(&group->record, &record, sizeof(record)))
			acm_revoke_leases(endpoint->host, NULL);
		group->record = record;
		acm_write(1, "%s: joined multicast LID 0x%04x\n", endpoint->name,
			  be16toh(record.mlid));
	}
	groups_changed(endpoint);
	return group->is_joined;
}

static int group_add(struct endpoint *endpoint, enum ibv_rate rate, enum ibv_mtu mtu)
{
	static const struct sa_task_kind join = {join_prepare, join_accept};
	struct group *group = &endpoint->groups[endpoint->group_count++];

	group->asked = sa_group_record(&endpoint->port->gid, endpoint->host->pkey, (uint8_t)rate,
				       (uint8_t)mtu);
	return sa_task_init(&group->join, &join, endpoint);
}

int groups_init(struct endpoint *endpoint)
{
	const struct ibv_port_attr *port = &endpoint->port->attributes;
	const enum ibv_rate rate = acm_get_rate(port->active_width, port->active_speed);
	const int error = group_add(endpoint, settings.min_rate, settings.min_mtu);

	if (error || !settings.routes_from_peers ||
	    (rate == settings.min_rate && port->active_mtu == settings.min_mtu))
		return error;
	return group_add(endpoint, rate, port->active_mtu);
}

void groups_destroy(struct endpoint *endpoint)
{
	for (size_t i = 0; i < endpoint->group_count; i++)
		sa_task_destroy(&endpoint->groups[i].join);
	if (endpoint->link)
		link_close(endpoint->link);
}

void groups_join(struct endpoint *endpoint, uint64_t delay_ms)
{
	for (size_t i = 0; i < endpoint->group_count; i++) {
		endpoint->groups[i].is_joined = endpoint->groups[i].has_failed = false;
		sa_task_start(&endpoint->groups[i].join, delay_ms);
	}
	groups_changed(endpoint);
}

void groups_hurry(struct endpoint *endpoint)
{
	for (size_t i = 0; i < endpoint->group_count && !groups_are_ready(endpoint); i++)
		sa_task_hurry(&endpoint->groups[i].join);
}
