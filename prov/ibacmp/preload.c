/* Fills an endpoint's caches from the hosts file, the route file, or one table from the SA. */
#include "ibacmp.h"

enum {
	TABLE_TRIES = 3,
	TABLE_PATIENCE_MS = 500, /* then misses are sent singly, as if there were no preload */
};

static void host_add(void *context, const struct acm_key *address, const union ibv_gid *gid)
{
	struct endpoint *endpoint = context;
	const struct claim claim = {.origin = ACM_ORIGIN_FILE, .gid = *gid};

	address_cache_store(&endpoint->addresses, address, &claim, true);
}

static void route_add(void *context, const struct acm_route *route)
{
	struct endpoint *endpoint = context;
	const struct port *port = endpoint->port;
	struct ibv_path_record question = endpoint->paths.plain, path;

	question.dlid = htobe16(route->dlid);
	path = question;
	path.dgid.global.subnet_prefix = port->gid.global.subnet_prefix;
	path.dgid.global.interface_id = route->guid;
	path.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE;
	path.qosclass_sl = htobe16(route->sl);
	path.mtu = route->mtu;
	path.rate = route->rate;
	if (!gid_equal(&path.dgid, &port->gid))
		path.packetlifetime = port->attributes.subnet_timeout;
	path_cache_store(&endpoint->paths, &question, &path, ACM_ORIGIN_FILE);
}

void preload_files(struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;

	if (settings.preload_hosts)
		acm_read_hosts(host_add, endpoint);
	if (settings.route_preload == ROUTE_PRELOAD_FILE)
		acm_read_routes(port->gid.global.interface_id, port->attributes.lid, route_add,
				endpoint);
}

static void table_stop_waiting(void *context)
{
	struct endpoint *endpoint = context;

	endpoint->table_is_awaited = false;
	acm_timer_stop(endpoint->table_patience);
	requests_resume(&endpoint->table_waiters, ACM_STATUS_SUCCESS);
}

static const struct acm_endpoint *table_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct endpoint *endpoint = task->owner;

	notices_hurry(endpoint->port);
	endpoint->table_news = endpoint->port->news;
	sa_build_table_query(packet, &endpoint->paths.plain);
	return endpoint->host;
}

static void table_add_path(void *context, const struct ibv_path_record *path)
{
	struct endpoint *endpoint = context;
	struct ibv_path_record question = endpoint->paths.plain;

	question.dgid = path->dgid;
	if (!notices_since(endpoint->port, &path->dgid, endpoint->table_news))
		path_cache_store(&endpoint->paths, &question, path, ACM_ORIGIN_SA_TABLE);
}

static bool table_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct endpoint *endpoint = task->owner;
	size_t length = 0;
	const void *records = acm_sa_mad_records(reply, &length);
	const uint8_t status = sa_parse_table(reply, records, length, &endpoint->paths.plain,
					      table_add_path, endpoint);
	const bool is_last = task->failures + 1 >= TABLE_TRIES;

	endpoint->table_fetched_ms = status ? 0 : acm_now_ms();
	if (!status)
		acm_write(1, "%s: %zu paths are cached after preloading from the SA\n",
			  endpoint->name, endpoint->paths.by_gid.count);
	else if (is_last)
		acm_write(0, "%s: the SA gave no table of paths; asking for them one at a time\n",
			  endpoint->name);
	table_stop_waiting(endpoint);
	return !status || is_last;
}

void preload_table(struct endpoint *endpoint, uint64_t delay_ms)
{
	if (settings.route_preload != ROUTE_PRELOAD_SA)
		return;
	endpoint->table_is_awaited = true;
	sa_task_start(&endpoint->table_query, TAILQ_EMPTY(&endpoint->table_waiters) ? delay_ms : 0);
}

void preload_renew(struct endpoint *endpoint)
{
	const uint64_t age = acm_now_ms() - endpoint->table_fetched_ms + STAMP_TICK_MS;

	if (endpoint->has_started && !endpoint->table_query.is_pending &&
	    notices_cover(endpoint->port, age) != COVER_FULL)
		preload_table(endpoint, 0);
}

void preload_wait(struct endpoint *endpoint, struct request *request)
{
	if (TAILQ_EMPTY(&endpoint->table_waiters))
		acm_timer_start(endpoint->table_patience, TABLE_PATIENCE_MS);
	TAILQ_INSERT_TAIL(&endpoint->table_waiters, request, link);
	sa_task_hurry(&endpoint->table_query);
}

int preload_init(struct endpoint *endpoint)
{
	static const struct sa_task_kind table_query = {table_prepare, table_accept};

	TAILQ_INIT(&endpoint->table_waiters);
	endpoint->table_patience = acm_timer_new(table_stop_waiting, endpoint);
	if (!endpoint->table_patience)
		return -ENOMEM;
	return sa_task_init(&endpoint->table_query, &table_query, endpoint);
}

void preload_destroy(struct endpoint *endpoint)
{
	sa_task_destroy(&endpoint->table_query);
	if (endpoint->table_patience)
		acm_timer_free(endpoint->table_patience);
}
