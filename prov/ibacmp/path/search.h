/* Takes one request from a GID or LID to a path. docs/freshness.md has the rules. */
#ifndef IBACMP_PATH_SEARCH_H
#define IBACMP_PATH_SEARCH_H

#include "query.h"
#include "route_file.h"
#include "table.h"

/* An endpoint's paths, and all the ways to them. */
struct paths {
	struct prober prober;
	struct path_cache cache;
	struct path_queries queries;
	struct path_table table;
	struct route_file route_file;
	int64_t next_trial_ms; /* of an SA that is away */
};

enum path_state {
	PATH_LOOKING,
	PATH_CONFIRMING,
	PATH_AWAITING_TABLE,
	PATH_AWAITING_SA,
	PATH_WITHOUT_SA,
	PATH_SHOWING_TABLE,
	PATH_SHOWING_PROBE,
	PATH_DONE,
};

struct path_search {
	struct paths *paths;
	const struct asker *asker;
	struct path_question question;
	enum path_state state;
	int64_t began_ms;
	int64_t patience_end_ms; /* when it stops waiting for an SA that is away */
	struct waiter for_table;
	struct query_waiter for_query;
	struct probe_waiter for_probe;
	bool has_probed, has_waited_for_table;
	bool may_ask_again; /* if the query is lost, since that was sent for another request */
	bool has_asked_again;

	/* The results. */
	struct outcome outcome;
	struct ibv_path_record path;
	struct acm_steps steps;
	bool was_uncached;
};

void paths_init(struct paths *paths, struct peer_qp *qp, struct sa_capabilities *capabilities);
void paths_destroy(struct paths *paths);
/* Forgets the paths of these origins, and all that has been concluded. Returns how many. */
size_t paths_forget(struct paths *paths, unsigned int origins);
void paths_note_sa_away(struct paths *paths);
/* Starts the host's budget of checks afresh. */
void paths_reset_budget(void);

void path_search_start(struct path_search *search, struct paths *paths, const struct asker *asker,
		       const struct path_question *question);
/* Goes as far as it can. Unless it is then PATH_DONE, the asker's task is woken to call it again.
 */
void path_search_run(struct path_search *search);
/* Also safe on a zeroed search. */
void path_search_stop(struct path_search *search);

static inline bool path_search_awaits_sa(const struct path_search *search)
{
	return search->state == PATH_AWAITING_SA || search->state == PATH_AWAITING_TABLE;
}

#endif
