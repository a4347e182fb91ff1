/* The SA, and the worker's queue in front of it. */
#include "world.h"

enum {
	RANDOM_SLS = 4,
	SL_OF_CLASS_0 = 9,
};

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
static uint64_t answered_ms;

static unsigned int sl_of(unsigned int node, const struct ibv_path_record *question, uint64_t mask)
{
	const unsigned int class = be16toh(question->qosclass_sl) >> 4;
	const unsigned int own = world.sa.sl + world.nodes[node < NODES ? node : 0].sl;

	if (world.sa.picks_sls)
		return (unsigned int)rand_r(&world.sa.seed) % RANDOM_SLS;
	if (!world.sa.has_qos)
		return own;
	if (!class && mask & ACM_COMPONENT_QOS_CLASS)
		return SL_OF_CLASS_0;
	return (own + be64toh(question->service_id) + class) % 16;
}

/* It echoes the P_Key that it was asked for. */
static bool path_fill(struct ibv_path_record *path, uint64_t mask)
{
	const unsigned int node =
		path->dlid ? node_with_lid(be16toh(path->dlid)) : node_with_gid(&path->dgid);

	if (!node_lid(node))
		return false;
	path->dgid = node_gid(node);
	path->dlid = path->dlid ? path->dlid : htobe16(node_lid(node));
	path->qosclass_sl = htobe16(sl_of(node, path, mask));
	path->reversible_numpath = 0x80;
	path->pkey = path->pkey ? path->pkey : htobe16(world.pkey);
	path->mtu = 0x84;
	path->rate = 0x83;
	path->packetlifetime = 0x92;
	return true;
}

static void table_fill(struct mock_mad *mock)
{
	struct ibv_path_record path;

	mock->table = calloc(world.size, sizeof(path));
	mock->mad.sa_mad.attr_offset = htobe16(sizeof(path) / 8);
	for (unsigned int node = 1; node <= world.size; node++) {
		memcpy(&path, mock->mad.sa_mad.data, sizeof(path));
		path.dgid = node_gid(node);
		if (path_fill(&path, world.sa.last_mask))
			mock->table[mock->table_length++] = path;
	}
}

static uint8_t sa_serve(struct mock_mad *mock)
{
	struct umad_sa_packet *packet = &mock->mad.sa_mad;
	struct umad_sa_mcmember_record *group = (void *)packet->data;
	const bool is_table = packet->mad_hdr.method == UMAD_SA_METHOD_GET_TABLE;

	packet->mad_hdr.method = is_table ? UMAD_SA_METHOD_GET_TABLE_RESP : UMAD_METHOD_GET_RESP;
	switch (be16toh(packet->mad_hdr.attr_id)) {
	case UMAD_SA_ATTR_PATH_REC:
		world.sa.last_mask = be64toh(packet->comp_mask);
		if (is_table)
			table_fill(mock);
		world.sa.packets += MAX(
			howmany(mock->table_length * sizeof(*mock->table), UMAD_LEN_SA_DATA), 1);
		return is_table || path_fill((void *)packet->data, world.sa.last_mask)
			       ? 0
			       : UMAD_SA_STATUS_NO_RECORDS;
	case UMAD_SA_ATTR_MCMEMBER_REC:
		if (world.sa.refuses_joins)
			return UMAD_SA_STATUS_REQ_INVALID;
		group->mlid = htobe16(world.sa.mlid + (group->mtu != 0x84));
		world.sa.is_joined = true;
		return 0;
	default:
		MUST(packet->mad_hdr.attr_id == htobe16(UMAD_ATTR_CLASS_PORT_INFO));
		packet->data[7] = world.sa.has_qos ? 0x52 : 0x12;
		return 0;
	}
}

/* The worker pings an SA that has lost a request, so one that is back is not taken for silent. */
static void silence_check(void *sent_ms)
{
	if (!world.sa.is_down || world.sa.is_away || answered_ms > *(uint64_t *)sent_ms)
		return;
	world.sa.is_away = true;
	world.extensions->sa_went_away(world.port);
}

bool acm_sa_is_away(const struct acm_port *port)
{
	return world.sa.is_away;
}

static void mad_deliver(void *context)
{
	struct mock_mad *mock = context;

	LIST_REMOVE(mock, link);
	acm_timer_free(mock->timer);
	mock->timer = NULL;
	if (!mock->mad.umad.status) {
		world.sa.is_away = false;
		answered_ms = world.now_ms;
	}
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
	if (world.sa.is_down)
		world_later(SA_SILENCE_MS, silence_check, &world.now_ms, sizeof(world.now_ms));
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

void sa_cancel_mads(void)
{
	is_closing = true;
	while (!LIST_EMPTY(&in_flight)) {
		LIST_FIRST(&in_flight)->mad.umad.status = ECANCELED;
		mad_deliver(LIST_FIRST(&in_flight));
	}
	is_closing = world.sa.is_away = false;
	answered_ms = 0;
	MUST(!world.adapter.mads);
}

void sa_restart(void)
{
	world.sa.is_down = world.sa.is_away = world.sa.is_joined = false;
	world.sa.first_request_ms = 0;
	acm_revoke_leases(NULL, NULL);
	MUST(!world.provider->handle_event(world.port, IBV_EVENT_CLIENT_REREGISTER));
}
