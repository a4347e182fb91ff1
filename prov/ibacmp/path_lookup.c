/* Asks the SA for a path, once for all who want it, and caches the answer if it is still news. */
#include "ibacmp.h"

#define LOOKUP(item) CONTAINER_OF(item, struct path_lookup, link)

enum {
	MAX_QUERIES = 3 /* while notices keep overtaking the answer */
};

struct path_lookup {
	struct table_link link;
	struct endpoint *endpoint;
	struct ibv_path_record question;
	struct request_queue waiters;
	struct acm_sa_mad *mad;
	struct acm_timer *patience;
	bool is_overdue;
	uint32_t user;
	unsigned int queries;
	/* As they were when the query was sent. */
	uint32_t news;
	uint32_t absence_era;
};

static void lookup_answered(struct acm_sa_mad *mad);

static uint64_t question_hash(const struct ibv_path_record *question)
{
	return hash_bytes(question, sizeof(*question));
}

static uint64_t lookup_hash(const struct table_link *link)
{
	return question_hash(&LOOKUP(link)->question);
}

bool path_is_absent(struct endpoint *endpoint, const struct ibv_path_record *question)
{
	return absence_is_known(&endpoint->absences, question_hash(question));
}

struct path_lookup *path_lookup_find(struct endpoint *endpoint,
				     const struct ibv_path_record *question)
{
	TABLE_FOREACH_MATCH(link, &endpoint->path_lookups, question_hash(question))
		if (!memcmp(&LOOKUP(link)->question, question, sizeof(*question)))
			return LOOKUP(link);
	return NULL;
}

static bool lookup_send(struct path_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct umad_sa_packet packet;

	/* An answer is worth more once notices will follow it. */
	notices_hurry(endpoint->port);
	lookup->news = endpoint->port->news;
	lookup->absence_era = endpoint->absences.era;
	lookup->queries++;
	sa_build_path_query(&packet, &lookup->question);
	lookup->mad = sa_send(endpoint->host, &packet, lookup->user, lookup_answered, lookup);
	if (lookup->mad)
		endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
	return lookup->mad != NULL;
}

static void lookup_free(struct path_lookup *lookup)
{
	if (lookup->mad)
		lookup->mad->context = NULL;
	if (lookup->patience)
		acm_timer_free(lookup->patience);
	free(lookup);
}

struct path_lookup *path_lookup_start(struct endpoint *endpoint,
				      const struct ibv_path_record *question, uint32_t user)
{
	struct path_lookup *lookup;

	if (endpoint->path_lookups.count >= MAX_LOOKUPS || !(lookup = malloc(sizeof(*lookup))))
		return NULL;
	*lookup = (struct path_lookup){.endpoint = endpoint, .question = *question, .user = user};
	TAILQ_INIT(&lookup->waiters);
	if (!lookup_send(lookup)) {
		lookup_free(lookup);
		return NULL;
	}
	table_add(&endpoint->path_lookups, &lookup->link, lookup_hash);
	return lookup;
}

static void lookup_lose_patience(void *context)
{
	struct path_lookup *lookup = context;

	lookup->is_overdue = true;
	lookup->endpoint->port->sa_is_silent = true;
	requests_resume(&lookup->waiters, ACM_STATUS_SUCCESS);
}

void path_lookup_wait(struct path_lookup *lookup, struct request *request, uint64_t patience_ms)
{
	TAILQ_INSERT_TAIL(&lookup->waiters, request, link);
	if (!patience_ms || lookup->patience)
		return;
	lookup->patience = acm_timer_new(lookup_lose_patience, lookup);
	if (lookup->patience)
		acm_timer_start(lookup->patience, patience_ms);
}

bool path_lookup_is_overdue(const struct path_lookup *lookup)
{
	return lookup->is_overdue;
}

/* Returns for how long the path may be leased. */
static uint64_t lookup_record_path(struct path_lookup *lookup, const struct ibv_path_record *path)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &lookup->question);
	uint64_t lease_ms = 0;

	if (entry && entry->origin == ACM_ORIGIN_FILE &&
	    (entry->dlid != path->dlid || !gid_equal(&entry->dgid, &path->dgid))) {
		acm_write(0,
			  "%s: the SA contradicts route_data_file, so its paths are no longer "
			  "used; make a new one\n",
			  endpoint->name);
		path_cache_remove_origin(&endpoint->paths, ACM_ORIGIN_FILE);
	}
	entry = path_cache_store(&endpoint->paths, &lookup->question, path, ACM_ORIGIN_SA);
	if (entry) {
		entry->is_used = true;
		path_trust(endpoint, entry, &lease_ms);
	}
	return lease_ms;
}

static void lookup_record_absence(struct path_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &lookup->question);

	/* A special path can be refused while the port is still there. */
	if (entry && entry->is_special)
		path_cache_remove(&endpoint->paths, entry);
	else if (entry)
		path_cache_remove_gid(&endpoint->paths, entry->dgid);
	absence_note(&endpoint->absences, question_hash(&lookup->question), lookup->absence_era);
}

/* Whether something that happened since the query was sent could have changed its answer. */
static bool lookup_is_overtaken(const struct path_lookup *lookup, uint8_t status,
				const struct ibv_path_record *path)
{
	const struct port *port = lookup->endpoint->port;

	if (!status)
		return notices_since(port, &path->dgid, lookup->news);
	if (status != ACM_STATUS_ENODATA)
		return false;
	return lookup->question.dlid ? port->news != lookup->news
				     : notices_since(port, &lookup->question.dgid, lookup->news);
}

static void lookup_conclude(struct path_lookup *lookup, uint8_t status,
			    const struct ibv_path_record *path, bool is_overtaken)
{
	struct endpoint *endpoint = lookup->endpoint;
	const struct path_entry *entry;
	uint64_t lease_ms = 0;

	table_remove(&endpoint->path_lookups, &lookup->link, lookup_hash);
	if (!status && is_overtaken)
		status = ACM_STATUS_ENODATA;
	else if (!status)
		lease_ms = lookup_record_path(lookup, path);
	else if (status == ACM_STATUS_ENODATA)
		lookup_record_absence(lookup);

	/* An SA that cannot answer has said nothing against what is cached. */
	entry = status ? path_cache_find(&endpoint->paths, &lookup->question) : NULL;
	if (entry && path_trust(endpoint, entry, &lease_ms) != TRUST_NONE)
		requests_resume(&lookup->waiters, ACM_STATUS_SUCCESS);
	QUEUE_FOREACH_SAFE(request, &lookup->waiters, link) {
		/* The question was put to an SA that ignored service ids, and a new one may not. */
		if (request->any_service && endpoint->port->service_id_counts &&
		    request->service_id) {
			request_advance(request);
			continue;
		}
		request->any_service &= !endpoint->port->service_id_counts;
		request_take_path(request, status, path, lease_ms);
	}
	lookup_free(lookup);
}

static void lookup_answered(struct acm_sa_mad *mad)
{
	struct path_lookup *lookup = mad->context;
	struct ibv_path_record path = {0};
	bool is_overtaken;
	uint8_t status;

	if (!lookup) {
		acm_free_sa_mad(mad);
		return;
	}
	status = sa_parse_path(mad, &lookup->question, &path);
	acm_free_sa_mad(mad);
	lookup->mad = NULL;
	lookup->endpoint->port->sa_is_silent =
		status == ACM_STATUS_ETIMEDOUT || status == ACM_STATUS_ENOTCONN;
	if (!lookup->endpoint->port->sa_is_silent)
		lookup->endpoint->port->sa_answered_ms = acm_now_ms();
	is_overtaken = lookup_is_overtaken(lookup, status, &path);
	if (!is_overtaken || lookup->queries == MAX_QUERIES || !lookup_send(lookup))
		lookup_conclude(lookup, status, &path, is_overtaken);
}

static void lookup_abandon(struct table_link *link)
{
	requests_resume(&LOOKUP(link)->waiters, ACM_STATUS_ENOTCONN);
	lookup_free(LOOKUP(link));
}

void path_lookups_close(struct endpoint *endpoint)
{
	table_clear(&endpoint->path_lookups, lookup_abandon);
}
