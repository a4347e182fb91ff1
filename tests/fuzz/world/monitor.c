/* Stands in for the monitor. It answers when the world next settles, and the files never change. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "broker/base/config.h"
#include "broker/base/confinement.h"
#include "world.h"

static LIST_HEAD(, monitor_call) open_calls;
struct user_ids worker_user;

const struct confinement *broker_confinement(void)
{
	static const struct confinement any = {.pid = 1};

	return &any;
}

const struct confinement *monitor_confinement(void)
{
	return broker_confinement();
}

bool monitor_is_overdue(void)
{
	return false;
}

static struct world_worker *worker_of(const struct monitor_call *call)
{
	return call->request.type == MONITOR_START_WORKER ? &workers[call->request.number != 0]
							  : NULL;
}

void monitor_kill(const struct monitor_call *call)
{
	if (call->is_open && worker_of(call))
		worker_of(call)->is_killed = true;
}

void monitor_cancel(struct monitor_call *call)
{
	if (!call->is_open)
		return;
	if (worker_of(call))
		worker_end(worker_of(call));
	LIST_REMOVE(call, link);
	call->is_open = false;
}

void monitor_ask(struct monitor_call *call, const struct monitor_request *request, int fd)
{
	REQUIRE(memchr(request->name, 0, sizeof(request->name)));
	REQUIRE((fd >= 0) == (request->type == MONITOR_SET_QKEY));
	if (!call)
		return;
	monitor_cancel(call);
	call->request = *request;
	call->result = (struct monitor_result){.fds = {-1, -1}, .status = SIGKILL};
	call->is_open = true;
	LIST_INSERT_HEAD(&open_calls, call, link);
}

static void close_files(struct monitor_result *result)
{
	close_fd(&result->fds[0]);
	close_fd(&result->fds[1]);
}

static void finish(struct monitor_call *call)
{
	struct monitor_result result = call->result;

	if (call->request.type == MONITOR_OPEN_LOG) {
		result.fds[0] = open("/dev/null", O_WRONLY);
	} else if (call->request.type == MONITOR_READ_CONFIG) {
		result.fds[0] = memfd_create("snapshot", 0);
		REQUIRE(!config_snapshot_write(&config, result.fds[0]));
	} else if (call->request.type == MONITOR_OPEN_SHM) {
		result.error = -EDQUOT;
	}
	monitor_cancel(call);
	call->finished(call, &result);
	close_files(&result);
}

bool monitor_serve(void)
{
	struct monitor_call *call;

	LIST_FOREACH(call, &open_calls, link) {
		struct world_worker *worker = worker_of(call);

		if (!worker || worker->is_killed) {
			finish(call);
			return true;
		}
		if (!worker->pid) {
			call->result.pid = worker_begin(worker, call->result.fds);
			call->started(call, &call->result);
			close_files(&call->result);
			return true;
		}
	}
	return false;
}
