/* The SA, the other nodes' daemons and the kernel's neighbour table. */
#include "world.h"

/* The SA decides its reply when the request is sent, so a change can overtake it. */
struct mock_mad {
	struct acm_sa_mad mad;
	LIST_ENTRY(mock_mad) link;
	void (*handler)(struct acm_sa_mad *);
	struct acm_timer *timer;
	struct ibv_path_record *table;
	size_t table_length;
};

static LIST_HEAD(, mock_mad) in_flight;
static bool is_closing;

union ibv_gid node_gid(unsigned int node)
{
	return (union ibv_gid){
		.global = {htobe64(world.subnet_prefix), htobe64(0xc90300000000 + node)}};
}

uint16_t node_lid(unsigned int node)
{
	if (node < NODES)
		return world.nodes[node].lid << world.lmc;
	return node >= 1024 && node <= LAST_LID ? node : 0;
}

static unsigned int node_of(const struct ibv_path_record *question)
{
	const uint16_t lid = be16toh(question->dlid);

	if (!lid)
		return be64toh(question->dgid.global.interface_id) - 0xc90300000000;
	for (unsigned int node = 1; node < NODES; node++)
		if (world.nodes[node].lid == lid >> world.lmc)
			return node;
	return lid >= NODES ? lid : 0;
}

static bool path_fill(struct ibv_path_record *path)
{
	const unsigned int node = node_of(path);
	const uint64_t wish = be64toh(path->service_id) + (be16toh(path->qosclass_sl) >> 4);

	if (!node_lid(node))
		return false;
	path->dgid = node_gid(node);
	path->dlid = path->dlid ? path->dlid : htobe16(node_lid(node));
	path->qosclass_sl =
		htobe16(world.sa.has_qos ? wish % 16 : world.nodes[node < NODES ? node : 0].sl);
	path->reversible_numpath = 0x80;
	path->pkey = htobe16(world.pkey);
	path->mtu = 0x84;
	path->rate = 0x83;
	path->packetlifetime = 0x92;
	return true;
}

static void table_fill(struct mock_mad *mock)
{
	struct ibv_path_record path;

	mock->table = calloc(NODES + world.sa.more_rows, sizeof(path));
	mock->mad.sa_mad.attr_offset = htobe16(sizeof(path) / 8);
	for (unsigned int node = 1; node < 1024 + world.sa.more_rows; node++) {
		if (node >= world.sa.table_length && node < 1024)
			continue;
		memcpy(&path, mock->mad.sa_mad.data, sizeof(path));
		path.dgid = node_gid(node);
		if (path_fill(&path))
			mock->table[mock->table_length++] = path;
	}
}

static void sa_inform(const struct umad_sa_packet *packet)
{
	const unsigned int bit = 1U << (packet->data[27] - UMAD_SM_GID_IN_SERVICE_TRAP);
	const bool subscribes = packet->data[23];

	world.sa.needless_unsubscribes += !subscribes && !(world.sa.subscribed & bit);
	world.sa.subscribed = subscribes ? world.sa.subscribed | bit : world.sa.subscribed & ~bit;
}

int acm_post_sa_mad(const struct acm_port *port, const struct umad_sa_packet *mad)
{
	MUST(mad->mad_hdr.attr_id == htobe16(UMAD_ATTR_INFORM_INFO));
	world.sa.requests++;
	if (!world.sa.is_down)
		sa_inform(mad);
	return 0;
}

static uint8_t sa_serve(struct mock_mad *mock)
{
	struct umad_sa_packet *packet = &mock->mad.sa_mad;
	struct umad_sa_mcmember_record *group = (void *)packet->data;
	const bool is_table = packet->mad_hdr.method == UMAD_SA_METHOD_GET_TABLE;

	packet->mad_hdr.method = is_table ? UMAD_SA_METHOD_GET_TABLE_RESP : UMAD_METHOD_GET_RESP;
	switch (be16toh(packet->mad_hdr.attr_id)) {
	case UMAD_SA_ATTR_PATH_REC:
		if (is_table)
			table_fill(mock);
		return is_table || path_fill((void *)packet->data) ? 0 : UMAD_SA_STATUS_NO_RECORDS;
	case UMAD_SA_ATTR_MCMEMBER_REC:
		if (world.sa.refuses_joins)
			return UMAD_SA_STATUS_REQ_INVALID;
		group->mlid = htobe16(world.sa.mlid + (group->mtu != 0x84));
		world.sa.is_joined = true;
		return 0;
	case UMAD_SA_ATTR_NODE_REC:
		return (packet->data[0] << 8 | packet->data[1]) >> world.lmc <= world.sa.known_nodes
			       ? 0
			       : UMAD_SA_STATUS_NO_RECORDS;
	case UMAD_ATTR_INFORM_INFO:
		sa_inform(packet);
		return 0;
	case UMAD_SA_ATTR_INFORM_INFO_REC:
		return world.sa.subscribed ? UMAD_SA_STATUS_TOO_MANY_RECORDS
					   : UMAD_SA_STATUS_NO_RECORDS;
	default:
		packet->data[7] = world.sa.has_qos ? 0x52 : 0x12;
		return 0;
	}
}

static void mad_deliver(void *context)
{
	struct mock_mad *mock = context;

	LIST_REMOVE(mock, link);
	acm_timer_free(mock->timer);
	mock->timer = NULL;
	mock->handler(&mock->mad);
}

struct acm_sa_mad *acm_alloc_sa_mad(const struct acm_endpoint *endpoint, void *context,
				    void (*handler)(struct acm_sa_mad *))
{
	struct mock_mad *mock = calloc(1, sizeof(*mock));

	mock->mad.context = context;
	mock->handler = handler;
	world.adapter.mads++;
	return &mock->mad;
}

void acm_free_sa_mad(struct acm_sa_mad *mad)
{
	struct mock_mad *mock = (struct mock_mad *)mad;

	MUST(!mock->timer);
	world.adapter.mads--;
	free(mock->table);
	free(mock);
}

int acm_send_sa_mad_for(struct acm_sa_mad *mad, uint32_t user)
{
	struct mock_mad *mock = (struct mock_mad *)mad;
	struct umad_hdr *header = &mad->sa_mad.mad_hdr;

	if (is_closing)
		return -ENODEV;
	world.sa.last_user = user;
	world.sa.requests++;
	world.sa.first_request_ms = world.sa.first_request_ms ?: world.now_ms;
	world.sa.joins += header->attr_id == htobe16(UMAD_SA_ATTR_MCMEMBER_REC);
	if (header->attr_id == htobe16(UMAD_SA_ATTR_PATH_REC))
		++*(header->method == UMAD_METHOD_GET ? &world.sa.path_queries
						      : &world.sa.table_queries);
	if (world.sa.is_down)
		mad->umad.status = ETIMEDOUT;
	else
		header->status = htobe16(sa_serve(mock) << 8);
	if (world.sa.tamper)
		world.sa.tamper(mad);
	mock->timer = acm_timer_new(mad_deliver, mock);
	acm_timer_start(mock->timer, mad->umad.status ? SA_TIMEOUT_MS : world.sa.latency_ms);
	LIST_INSERT_HEAD(&in_flight, mock, link);
	return 0;
}

const void *acm_sa_mad_records(const struct acm_sa_mad *mad, size_t *length)
{
	const struct mock_mad *mock = (const struct mock_mad *)mad;

	*length = mock->table_length * sizeof(*mock->table);
	return mad->umad.status ? NULL : mock->table;
}

void subnet_cancel_mads(void)
{
	is_closing = true;
	while (!LIST_EMPTY(&in_flight)) {
		LIST_FIRST(&in_flight)->mad.umad.status = ECANCELED;
		mad_deliver(LIST_FIRST(&in_flight));
	}
	is_closing = false;
	MUST(!world.adapter.mads);
}

struct umad_sa_packet sa_report_of(uint16_t trap, unsigned int node)
{
	const union ibv_gid gid = node_gid(node);
	struct umad_sa_packet report = {
		.mad_hdr = {.method = UMAD_METHOD_REPORT, .attr_id = htobe16(UMAD_ATTR_NOTICE)},
		.data = {0x83, 0, 0, 4, 0, trap},
	};

	memcpy(report.data + 16, &gid, sizeof(gid));
	return report;
}

static void sa_notify(uint16_t trap, unsigned int node)
{
	const struct umad_sa_packet report = sa_report_of(trap, node);

	if (world.sa.subscribed >> (trap - UMAD_SM_GID_IN_SERVICE_TRAP) & 1)
		world.extensions->sa_report(world.port, &report);
}

void sa_restart(void)
{
	world.sa.is_down = world.sa.is_joined = false;
	world.sa.subscribed = 0;
	world.sa.first_request_ms = 0;
	acm_revoke_leases(NULL, NULL);
	MUST(!world.provider->handle_event(world.port, IBV_EVENT_CLIENT_REREGISTER));
}

void node_unplug(unsigned int node)
{
	world.nodes[node].lid = 0;
	sa_notify(UMAD_SM_GID_OUT_OF_SERVICE_TRAP, node);
}

void node_plug(unsigned int node, uint16_t lid)
{
	world.nodes[node].lid = lid;
	sa_notify(UMAD_SM_GID_IN_SERVICE_TRAP, node);
}

static unsigned int node_holding(const struct acm_key *key)
{
	char text[KEY_TEXT_SIZE];
	unsigned long node = 0;

	key_format(key, text);
	if (!strncmp(text, "node", 4))
		node = strtoul(text + 4, NULL, 10);
	else if (!strncmp(text, "10.0.0.", 7))
		node = strtoul(text + 7, NULL, 10);
	for (unsigned int other = 1; !node && other < NODES; other++)
		if (key->type && key_equal(key, &world.nodes[other].extra))
			node = other;
	return node < NODES && node_lid(node) ? node : 0;
}

static void node_deliver(unsigned int node, struct peer_message message)
{
	const struct sender sender = {
		.gid = node_gid(node), .qpn = 0x100 + node, .lid = node_lid(node)};
	uint8_t packet[PEER_PACKET_SIZE];

	message.announces = node < NODES && world.nodes[node].daemon == OUR_DAEMON;
	if (!message.group_count)
		message.groups[message.group_count++] =
			(union ibv_gid){{0xff, 0x15, 0x40, 0x01, 0xff, 0xff, 0, 3, 4}};
	peer_packet_build(packet, &message);
	adapter_receive(&sender, packet, sizeof(packet));
}

void node_send(unsigned int node, struct peer_message message)
{
	node_deliver(node, message);
	world_pass(0);
}

void node_claim(unsigned int node, const char *address)
{
	node_send(node, (struct peer_message){.kind = world.nodes[node].daemon == OUR_DAEMON
							      ? PEER_ANNOUNCEMENT
							      : PEER_REQUEST,
					      .source = key_parse(address)});
}

void node_withdraw(unsigned int node, const char *address)
{
	node_send(node,
		  (struct peer_message){.kind = PEER_WITHDRAWAL, .source = key_parse(address)});
}

static void holder_answer(void *data)
{
	const struct peer_message *request = data;
	const unsigned int holder = node_holding(&request->destination);
	struct peer_message response = {.kind = PEER_RESPONSE, .tid = request->tid};

	response.groups[response.group_count++] = request->groups[request->group_count - 1];
	if (world.nodes[holder].daemon)
		node_deliver(holder, response);
}

void subnet_carry(const struct ibv_ah_attr *target, const void *packet)
{
	struct peer_message *message = &world.adapter.last;

	MUST(!peer_packet_parse(packet, PEER_PACKET_SIZE, message));
	/* rdma-core's ibacm would keep the source of a request for good. */
	MUST(message->kind != PEER_REQUEST || !memcmp((const char *)packet + 88, "port ", 5));
	world.adapter.last_target = *target;
	if (target->dlid < LID_FIRST_MULTICAST) {
		const unsigned int holder = node_holding(&message->destination);
		const union ibv_gid gid = node_gid(holder);

		world.adapter.unicasts++;
		if (message->kind == PEER_REQUEST && target->dlid == node_lid(holder) &&
		    gid_equal(&target->grh.dgid, &gid))
			world_later(2, holder_answer, message, sizeof(*message));
	} else if (message->kind == PEER_ANNOUNCEMENT) {
		world.adapter.announcements++;
	} else if (message->kind == PEER_WITHDRAWAL) {
		world.adapter.withdrawals++;
	} else {
		world.adapter.multicasts++;
		if (world.sa.is_joined && target->dlid == world.sa.mlid)
			world_later(2, holder_answer, message, sizeof(*message));
	}
}

static void neighbour_answer(void *data)
{
	const unsigned int holder = node_holding(data);
	const union ibv_gid gid = node_gid(world.nodes[holder].arp_rail ?: holder);

	if (world.nodes[holder].has_ipoib)
		world.extensions->neighbour(world.endpoint, data, &gid);
}

int acm_find_neighbour(const struct acm_endpoint *endpoint, const struct acm_key *ip,
		       bool rediscover)
{
	if (!world.has_ipoib)
		return -ENETUNREACH;
	world.adapter.probes++;
	if (rediscover || !world.needs_rediscovery)
		world_later(1, neighbour_answer, ip, sizeof(*ip));
	return 0;
}

void kernel_says(const char *address, unsigned int node)
{
	const struct acm_key ip = key_parse(address);
	const union ibv_gid gid = node_gid(node);

	world.extensions->neighbour(world.endpoint, &ip, &gid);
}
