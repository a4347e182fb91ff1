#include "path_lookup.h"

#include "endpoint.h"
#include "sa_messages.h"
#include "trust.h"

#define LOOKUP(item) CONTAINER_OF(item, struct path_lookup, link)

enum {
	MAX_QUERIES = 3, /* while traps keep overtaking the answer */
	BRIEF_WAIT_MS = 50,
	CHECK_BURST = 8,
};

struct path_lookup {
	struct table_link link;
	struct endpoint *endpoint;
	struct ibv_path_record question;
	struct waiters waiters;
	struct sa_query query;
	struct acm_timer *brief_timer;
	uint32_t user;
	unsigned int queries;
	/* As they were when the query was sent. */
	uint32_t serial;
	uint32_t generation;
};

static uint64_t question_hash(const struct ibv_path_record *question)
{
	return hash_bytes(question, sizeof(*question));
}

static uint64_t lookup_hash(const struct table_link *link)
{
	return question_hash(&LOOKUP(link)->question);
}

bool path_is_absent(const struct endpoint *endpoint, const struct ibv_path_record *question)
{
	return negative_has(&endpoint->port->failures, question_hash(question));
}

struct path_lookup *path_lookup_find(struct endpoint *endpoint,
				     const struct ibv_path_record *question)
{
	TABLE_FOREACH_MATCH(link, &endpoint->path_lookups, question_hash(question))
		if (!memcmp(&LOOKUP(link)->question, question, sizeof(*question)))
			return LOOKUP(link);
	return NULL;
}

static int lookup_send(struct path_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct umad_sa_packet packet;
	int error;

	notices_hurry(endpoint->port);
	sa_state_hurry(endpoint->port);
	lookup->serial = endpoint->port->path_changes.serial;
	lookup->generation = endpoint->port->failures.generation;
	lookup->queries++;
	sa_build_path_query(&packet, &lookup->question);
	error = sa_query_send(&lookup->query, endpoint->acm, &packet, lookup->user);
	if (!error)
		endpoint_count(endpoint, ACM_CNTR_ROUTE_QUERY);
	return error;
}

static void lookup_release(struct path_lookup *lookup, const struct outcome *outcome)
{
	sa_query_cancel(&lookup->query);
	if (lookup->brief_timer)
		acm_timer_free(lookup->brief_timer);
	waiters_resume(&lookup->waiters, WAIT_TO_THE_END, outcome);
	free(lookup);
}

static void report_stale(const struct endpoint *endpoint, const struct path_entry *entry,
			 const char *change)
{
	char gid[INET6_ADDRSTRLEN];

	status_add_event(endpoint, ACM_EVENT_STALE_PATH, "the cached path to %s, LID %d, %s",
			 inet_ntop(AF_INET6, &entry->dgid, gid, sizeof(gid)), be16toh(entry->dlid),
			 change);
}

static void drop_route_file(struct endpoint *endpoint)
{
	acm_write(0,
		  "%s: the SA contradicts route_data_file, so its paths are no longer used; make a "
		  "new one\n",
		  endpoint->name);
	path_cache_remove_origins(&endpoint->paths, 1U << ACM_ORIGIN_FILE);
}

/* Acts on what the SA's answer says about other entries. It may free this one. */
static void compare_with_cached(struct endpoint *endpoint, const struct path_entry *entry,
				const struct ibv_path_record *path)
{
	if (entry->dlid != path->dlid || !gid_equal(&entry->dgid, &path->dgid)) {
		report_stale(endpoint, entry, "no longer led to that port");
		if (entry->origin == ACM_ORIGIN_FILE)
			drop_route_file(endpoint);
	} else if (entry->origin != ACM_ORIGIN_FILE &&
		   (entry->qosclass_sl != path->qosclass_sl || entry->mtu != path->mtu ||
		    entry->rate != path->rate || entry->tclass != path->tclass)) {
		report_stale(endpoint, entry, "had an old SL, MTU, rate or traffic class");
		/* With no hint of a change at that port, the policy or the routing has changed. */
		if (!entry->is_suspect) {
			path_cache_suspect_older(&endpoint->paths, stamp_now(), false);
			path_table_invalidate(endpoint);
		}
	}
}

/* Returns for how long the path may be leased. */
static uint64_t record_path(struct path_lookup *lookup, const struct ibv_path_record *path)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &lookup->question);
	uint64_t lease_ms = 0;

	subnet_size_note_lid(endpoint->port, be16toh(path->dlid));
	if (entry)
		compare_with_cached(endpoint, entry, path);
	entry = path_cache_store(&endpoint->paths, &lookup->question, path, ACM_ORIGIN_SA);
	if (entry) {
		entry->is_used = true;
		path_trust(endpoint, entry, &lease_ms);
	}
	return lease_ms;
}

static void record_absence(struct path_lookup *lookup)
{
	struct endpoint *endpoint = lookup->endpoint;
	struct path_entry *entry = path_cache_find(&endpoint->paths, &lookup->question);

	if (entry)
		report_stale(endpoint, entry, "no longer exists");
	/* A special path can be refused while the port is still there. */
	if (entry && entry->is_special)
		path_cache_remove(&endpoint->paths, entry);
	else if (entry)
		path_cache_remove_gid(&endpoint->paths, entry->dgid);
	negative_add(&endpoint->port->failures, question_hash(&lookup->question),
		     lookup->generation);
}

/* Whether something that happened since the query was sent could have changed its answer. */
static bool is_overtaken(const struct path_lookup *lookup, uint8_t status,
			 const struct ibv_path_record *path)
{
	const struct change_log *changes = &lookup->endpoint->port->path_changes;

	if (!status)
		return changed_since(changes, &path->dgid, lookup->serial);
	if (status != ACM_STATUS_ENODATA)
		return false;
	return lookup->question.dlid
		       ? changes->serial != lookup->serial
		       : changed_since(changes, &lookup->question.dgid, lookup->serial);
}

static void lookup_answered(struct sa_query *query, const struct acm_sa_mad *reply)
{
	struct path_lookup *lookup = CONTAINER_OF(query, struct path_lookup, query);
	struct ibv_path_record path = {0};
	struct outcome outcome = {.status = sa_parse_path(reply, &lookup->question, &path),
				  .mad_status = sa_mad_status(reply),
				  .origin = ACM_ORIGIN_SA};

	if (is_overtaken(lookup, outcome.status, &path)) {
		if (lookup->queries < MAX_QUERIES && !lookup_send(lookup))
			return;
		outcome.status = ACM_STATUS_ENODATA;
	} else if (!outcome.status) {
		outcome.path = &path;
		outcome.lease_ms = record_path(lookup, &path);
	} else if (outcome.status == ACM_STATUS_ENODATA) {
		record_absence(lookup);
	}
	outcome.cause = (uint8_t)sa_failure_cause(reply, outcome.status);
	status_report_soon(lookup->endpoint);
	table_remove(&lookup->endpoint->path_lookups, &lookup->link, lookup_hash);
	lookup_release(lookup, &outcome);
}

struct path_lookup *path_lookup_start(struct endpoint *endpoint,
				      const struct ibv_path_record *question, uint32_t user)
{
	struct path_lookup *lookup;

	if (endpoint->path_lookups.count >= MAX_LOOKUPS || !(lookup = malloc(sizeof(*lookup))))
		return NULL;
	*lookup = (struct path_lookup){
		.endpoint = endpoint,
		.question = *question,
		.query = {.activity = &endpoint->port->sa.activity, .done = lookup_answered},
		.user = user,
	};
	TAILQ_INIT(&lookup->waiters);
	if (lookup_send(lookup)) {
		free(lookup);
		return NULL;
	}
	table_add(&endpoint->path_lookups, &lookup->link, lookup_hash);
	return lookup;
}

void path_lookup_wait(struct path_lookup *lookup, struct waiter *waiter)
{
	TAILQ_INSERT_TAIL(&lookup->waiters, waiter, link);
}

static void brief_wait_ended(void *context)
{
	struct path_lookup *lookup = context;

	waiters_resume(&lookup->waiters, WAIT_BRIEFLY, OUTCOME_TRY_AGAIN);
}

/* Replaces `*oldest` and `*owner` with any path of the port that has waited longer for a check. */
static void find_oldest_in_use(struct endpoint **owner, struct path_entry **oldest)
{
	struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, &(*owner)->port->endpoints, sibling)
		TABLE_FOREACH_SAFE(link, &endpoint->paths.by_gid) {
			struct path_entry *entry = CONTAINER_OF(link, struct path_entry, gid_link);

			if (entry->wants_check &&
			    (int32_t)(entry->checked - (*oldest)->checked) < 0) {
				*oldest = entry;
				*owner = endpoint;
			}
		}
}

bool path_check_routinely(struct endpoint *endpoint, struct path_entry *entry,
			  const struct ibv_path_record *question)
{
	struct port *port = endpoint->port;
	const struct rate budget = {1, path_check_interval_ms(port), CHECK_BURST};
	struct path_entry *oldest = entry;
	struct ibv_path_record asked;
	struct path_lookup *lookup;

	if (path_lookup_find(endpoint, question))
		return false;
	entry->wants_check = true;
	if (port->sa.activity.is_silent ||
	    !rate_limit_allows(&port->path_checks, budget, acm_now_ms()))
		return false;
	find_oldest_in_use(&endpoint, &oldest);
	oldest->wants_check = false;
	asked = oldest == entry ? *question : path_entry_question(&endpoint->paths, oldest);
	/* Checks add up to a table as misses do, and a table checks every path. */
	if (path_lookup_find(endpoint, &asked) ||
	    (!oldest->is_special && path_table_replaces_query(endpoint)))
		return false;
	lookup = path_lookup_start(endpoint, &asked, USER_PROVIDER);
	if (!lookup || oldest != entry)
		return false;
	lookup->brief_timer = acm_timer_new(brief_wait_ended, lookup);
	if (lookup->brief_timer)
		acm_timer_start(lookup->brief_timer, BRIEF_WAIT_MS);
	return lookup->brief_timer != NULL;
}

void path_lookups_note_silence(struct port *port)
{
	struct waiters released = TAILQ_HEAD_INITIALIZER(released);
	struct endpoint *endpoint;

	/* They are resumed after the walk, since they may start look-ups. */
	TAILQ_FOREACH(endpoint, &port->endpoints, sibling)
		TABLE_FOREACH_SAFE(link, &endpoint->path_lookups)
			waiters_move(&released, &LOOKUP(link)->waiters, WAIT_FOR_A_WHILE);
	waiters_resume(&released, WAIT_FOR_A_WHILE, OUTCOME_SA_SILENT);
}

static void lookup_abandon(struct table_link *link)
{
	lookup_release(LOOKUP(link), OUTCOME_CLOSED);
}

void path_lookups_close(struct endpoint *endpoint)
{
	table_clear(&endpoint->path_lookups, lookup_abandon);
}
