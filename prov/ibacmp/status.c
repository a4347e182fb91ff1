/* A change of state is sent at once. Counts change often, so they are sent twice a second. */
#include "status.h"

enum {
	COUNTS_INTERVAL_MS = 500,
	MANY_SERVICE_IDS = 16,
};

static struct acm_endpoint_status endpoint_status(const struct status *status)
{
	const struct addresses *addresses = status->addresses;
	struct acm_endpoint_status now = {
		.paths = (uint32_t)status->paths->cache.by_gid.count,
		.addresses = (uint32_t)(addresses->lookups.wanted.table.count +
					addresses->lookups.overheard.table.count),
		.join = (uint8_t)addresses->groups.state,
		.may_use_qos = status->paths->cache.capabilities->may_use_qos,
	};

	if (now.join == ACM_MEMBERSHIP_FAILED)
		snprintf(now.problem, sizeof(now.problem), "%s", addresses->groups.problem);
	return now;
}

static struct acm_path_status path_status(const struct paths *paths)
{
	const struct path_queries *queries = &paths->queries;
	const bool are_alike =
		!queries->service_ids_differ && queries->alike_service_ids >= MANY_SERVICE_IDS;

	return (struct acm_path_status){
		.mute_ports = paths->prober.mute_ports,
		.alike_service_ids = are_alike ? queries->alike_service_ids : 0,
		.no_port_answers = prober_gets_no_answers(&paths->prober),
		.qkey = (uint8_t)paths->prober.qp->state,
	};
}

static void status_run(struct task *task)
{
	struct status *status = CONTAINER_OF(task, struct status, task);
	const struct acm_endpoint *endpoint = status->paths->cache.endpoint->acm;
	const struct acm_endpoint_status now = endpoint_status(status);
	const struct acm_path_status paths = path_status(status->paths);
	const bool is_new =
		status->reported_ms == LONG_AGO || memcmp(&now, &status->reported, sizeof(now));
	const bool paths_are_new = memcmp(&paths, &status->reported_paths, sizeof(paths));
	const bool is_urgent = now.join != status->reported.join ||
			       now.may_use_qos != status->reported.may_use_qos ||
			       paths.qkey != status->reported_paths.qkey;

	if (!is_new && !paths_are_new)
		return;
	if (!is_urgent && turn_ms() < status->reported_ms + COUNTS_INTERVAL_MS) {
		task_wake_at(task, status->reported_ms + COUNTS_INTERVAL_MS);
		return;
	}
	if (is_new)
		acm_report_status(endpoint, &now);
	if (paths_are_new)
		acm_report_path_status(endpoint, &paths);
	status->reported = now;
	status->reported_paths = paths;
	status->reported_ms = turn_ms();
}

void status_init(struct status *status, const struct addresses *addresses,
		 const struct paths *paths, struct sa_capabilities *capabilities)
{
	*status = (struct status){.task.run = status_run,
				  .addresses = addresses,
				  .paths = paths,
				  .reported_ms = LONG_AGO};
	waiter_join(&status->for_capabilities, &capabilities->watchers, &status->task);
	task_wake(&status->task);
}

void status_destroy(struct status *status)
{
	waiter_leave(&status->for_capabilities);
	task_stop(&status->task);
}
