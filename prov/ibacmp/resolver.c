#include "resolver.h"

enum {
	PACKETS_PER_TURN = 128, /* then clients get a turn, however hard peers send */
	/* Making a queue pair is slow, and requests that outlived the last worker come first. */
	JOIN_DELAY_MS = 10,
	MAX_HISTORIES = 1024,
};

/* What is remembered of an endpoint while it is closed, as during a flap of its link. */
static struct history {
	union ibv_gid gid;
	uint16_t pkey;
	uint16_t largest_lid;
	struct table_record table;
	struct route_file route_file;
} histories[MAX_HISTORIES];
static size_t histories_kept;

static struct history *history_find(const struct endpoint *endpoint)
{
	ARRAY_FOREACH(history, histories, MIN(histories_kept, MAX_HISTORIES))
		if (history->pkey == endpoint->acm->pkey &&
		    gid_equal(&history->gid, &endpoint->port->gid))
			return history;
	return NULL;
}

static void history_recall(struct paths *paths, const struct endpoint *endpoint)
{
	const struct history *history = history_find(endpoint);

	if (!history)
		return;
	paths->cache.largest_lid = history->largest_lid;
	paths->table.record = history->table;
	paths->route_file = history->route_file;
}

static void history_keep(const struct paths *paths, const struct endpoint *endpoint)
{
	struct history *history = history_find(endpoint);

	if (!history)
		history = &histories[histories_kept++ % MAX_HISTORIES];
	*history =
		(struct history){endpoint->port->gid, endpoint->acm->pkey, paths->cache.largest_lid,
				 paths->table.record, paths->route_file};
}

void resolvers_forget_history(void)
{
	histories_kept = 0;
}

static void reader_run(struct task *task)
{
	struct resolver *resolver = CONTAINER_OF(task, struct resolver, reader);
	struct datagram datagram = {0};

	for (int i = 0; i < PACKETS_PER_TURN; i++) {
		if (!peer_qp_receive(&resolver->qp, &datagram))
			return;
		if (!prober_receive(&resolver->paths.prober, &datagram))
			addresses_receive(&resolver->addresses, &datagram);
	}
	task_wake_at(task, turn_ms());
}

struct resolver *resolver_new(const struct acm_endpoint *acm, const struct port *port,
			      struct sa_capabilities *capabilities)
{
	struct resolver *resolver = must(calloc(1, sizeof(*resolver)));
	struct endpoint *endpoint = &resolver->endpoint;

	*endpoint = (struct endpoint){.acm = acm, .port = port, .reporter = &resolver->status.task};
	snprintf(endpoint->name, sizeof(endpoint->name), "%s port %d pkey 0x%04x",
		 port->acm->dev->verbs->device->name, port->acm->port_num, acm->pkey);
	resolver->reader.run = reader_run;
	resolver->qp = (struct peer_qp){.endpoint = endpoint, .reader = &resolver->reader};
	addresses_init(&resolver->addresses, &resolver->qp);
	paths_init(&resolver->paths, &resolver->qp, capabilities);
	history_recall(&resolver->paths, endpoint);
	resolver->requests = (struct requests){
		.endpoint = endpoint, .addresses = &resolver->addresses, .paths = &resolver->paths};
	status_init(&resolver->status, &resolver->addresses, &resolver->paths, capabilities);
	return resolver;
}

void resolver_free(struct resolver *resolver)
{
	requests_close(&resolver->requests);
	history_keep(&resolver->paths, &resolver->endpoint);
	paths_destroy(&resolver->paths);
	addresses_destroy(&resolver->addresses);
	peer_qp_close(&resolver->qp);
	task_stop(&resolver->reader);
	status_destroy(&resolver->status);
	free(resolver);
}

void resolver_preload(struct resolver *resolver, int64_t delay_ms)
{
	struct paths *paths = &resolver->paths;

	if (resolver->has_preloaded)
		return;
	resolver->has_preloaded = true;
	if (!paths->route_file.has_been_read)
		route_file_load(&paths->route_file, &paths->cache);
	path_table_restart(&paths->table, delay_ms);
}

void resolver_add_address(struct resolver *resolver, const struct acm_key *key, int64_t delay_ms)
{
	struct groups *groups = &resolver->addresses.groups;

	addresses_add_own(&resolver->addresses, key);
	resolver_preload(resolver, delay_ms);
	if (groups->state == ACM_MEMBERSHIP_UNWANTED)
		groups_join(groups, delay_ms + JOIN_DELAY_MS);
}

/* A new SM knows nothing of our joins, and may have given out other LIDs. */
void resolver_meet_new_sm(struct resolver *resolver, int64_t delay_ms)
{
	struct addresses *addresses = &resolver->addresses;

	paths_forget(&resolver->paths, ~0U);
	addresses_end_confirmations(addresses);
	if (addresses->groups.state != ACM_MEMBERSHIP_UNWANTED)
		groups_join(&addresses->groups, addresses->lookups.by_key.count ? 0 : delay_ms);
	if (resolver->has_preloaded)
		path_table_restart(&resolver->paths.table, delay_ms);
}
