/* Stands in for the worker processes. Whatever the broker sends them must pass the message table.
 */
#include <errno.h>

#include "world.h"

struct world_worker workers[WORLD_PORTS] = {{.events = -1, .calls = -1},
					    {.events = -1, .calls = -1}};
char world_provider_paths[WORLD_PORTS][32];

/* Returns the worker's end. */
static int connect_worker(int *other_end)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	*other_end = ends[0];
	return ends[1];
}

pid_t worker_begin(struct world_worker *worker, int sockets[2])
{
	const int index = (int)(worker - workers);
	const struct ipc_hello hello = {
		.name = {(char)('a' + index)}, .wants_neighbours = true, .has_cache_calls = true};

	worker->pid = index + 2;
	worker->events = connect_worker(&sockets[0]);
	worker->calls = connect_worker(&sockets[1]);
	if (!worker->is_silent)
		ipc_send(worker->events, IPC(HELLO, &hello), -1);
	return worker->pid;
}

void worker_end(struct world_worker *worker)
{
	close_fd(&worker->events);
	close_fd(&worker->calls);
	worker->pid = 0;
	worker->is_killed = false;
}

static void reply(const struct world_worker *worker, const struct ipc_message *message, uint64_t id)
{
	const struct ipc_answer answer = {
		.id = id,
		.lease_end_ms = now_ms() + 60000,
		.path = {.dlid = htobe16(WORLD_PEER_LID), .dgid.raw = {0xfe, 0x80, [15] = 9}}};
	const struct ipc_cache_page page = {.tag = id};
	const struct ipc_done done = {.id = id};
	const struct ipc_empty pong = {0};
	const enum ipc_type type = message->header.type;

	if (type <= IPC_REREGISTER)
		ipc_send(worker->events, IPC(DONE, &done), -1);
	else if (type == IPC_RESOLVE)
		ipc_send(worker->events, IPC(ANSWER, &answer), -1);
	else if (type == IPC_PING)
		ipc_send(worker->events, IPC(PONG, &pong), -1);
	else if (type == IPC_CACHE_LIST || type == IPC_CACHE_FLUSH)
		ipc_send(worker->events, IPC(CACHE_PAGE, &page), -1);
}

static bool receive(int socket, enum ipc_route route, struct ipc_message *message)
{
	AUTO_CLOSE int fd = -1;
	const int error = socket < 0 ? -EPIPE : ipc_receive(socket, route, message, &fd);

	REQUIRE(!error || error == -EAGAIN || error == -EPIPE);
	return !error;
}

static bool serve(struct world_worker *worker)
{
	struct ipc_message message;
	uint64_t id;

	if (!receive(worker->events, TO_WORKER, &message))
		return worker->is_silent && receive(worker->calls, CALL_RESULT, &message);
	/* Every body starts with the id or tag that its reply must carry. */
	id = message.CLOSE.value;
	memmove(worker->ids + 1, worker->ids, sizeof(worker->ids) - sizeof(id));
	worker->ids[0] = id;
	if (message.header.type == IPC_OPEN_ENDPOINT)
		worker->endpoint = id;
	if (!worker->is_silent)
		reply(worker, &message, id);
	return true;
}

bool workers_serve(void)
{
	bool busy = monitor_serve();

	ARRAY_FOREACH(worker, workers, WORLD_PORTS)
		while (serve(worker))
			busy = true;
	return busy;
}
