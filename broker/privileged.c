#include "broker/privileged.h"

#include <sys/wait.h>

#include "broker/broker.h"
#include "broker/monitor_link.h"

/* Zeroed whole, as its padding is sent too. */
#define REQUEST(name, kind)               \
	struct monitor_request name;      \
	memset(&(name), 0, sizeof(name)); \
	(name).type = MONITOR_##kind

/* The latest child of the monitor in each slot. */
static pid_t children[MONITOR_SLOTS];
static struct {
	pid_t pid;
	int snapshot;
	void (*done)(int snapshot);
} reader = {.snapshot = -1};

static int call(const struct monitor_request *request, struct monitor_reply *reply, int *fds,
		size_t fd_count)
{
	const int error = monitor_send(request, -1);

	return error ? error : monitor_await(reply, fds, fd_count);
}

static int call_for_file(const struct monitor_request *request, struct monitor_reply *reply)
{
	int fd = -1;
	const int error = call(request, reply, &fd, 1);

	return error ? error : fd;
}

static bool uverbs_number(const char *node, uint32_t *number)
{
	const size_t length = strlen(UVERBS_NODE_PREFIX);
	char *end;

	if (strncmp(node, UVERBS_NODE_PREFIX, length) != 0)
		return false;
	*number = (uint32_t)strtoul(node + length, &end, 10);
	return end > node + length && !*end;
}

int privileged_open_uverbs(const char *node)
{
	struct monitor_reply reply;
	REQUEST(request, OPEN_UVERBS);

	if (!uverbs_number(node, &request.open_uverbs.value))
		return -ENODEV;
	return call_for_file(&request, &reply);
}

int privileged_open_umad(const char *adapter, uint8_t port, bool wants_reports,
			 struct ipc_open_port *call)
{
	struct monitor_reply reply = {0};
	int fd;
	REQUEST(request, OPEN_UMAD);

	COPY_TEXT(request.open_umad.adapter, adapter);
	request.open_umad.port = port;
	request.open_umad.wants_reports = wants_reports;
	fd = call_for_file(&request, &reply);
	call->agent = reply.umad_agent;
	call->gets_reports = reply.gets_reports != 0;
	return fd;
}

int privileged_open_raw_umad(const char *adapter, uint8_t port)
{
	struct monitor_reply reply;
	REQUEST(request, OPEN_UMAD);

	COPY_TEXT(request.open_umad.adapter, adapter);
	request.open_umad.port = port;
	request.open_umad.wants_no_agent = true;
	return call_for_file(&request, &reply);
}

/* MONITOR_SLOTS if there is no such worker. */
static uint32_t slot_of(pid_t pid)
{
	uint32_t slot = 0;

	while (slot < MONITOR_SLOTS && (pid <= 0 || children[slot] != pid))
		slot++;
	return slot;
}

static void describe_shm(struct monitor_shm *body, pid_t pid,
			 const struct ipc_shared_memory *object)
{
	body->slot = (uint16_t)slot_of(pid);
	body->flags = object->flags;
	body->mode = (uint16_t)object->mode;
	COPY_TEXT(body->name, object->name);
}

int privileged_open_shm(pid_t pid, const struct ipc_shared_memory *object)
{
	struct monitor_reply reply;
	REQUEST(request, OPEN_SHM);

	describe_shm(&request.open_shm, pid, object);
	return call_for_file(&request, &reply);
}

int privileged_unlink_shm(pid_t pid, const struct ipc_shared_memory *object)
{
	struct monitor_reply reply;
	REQUEST(request, UNLINK_SHM);

	describe_shm(&request.unlink_shm, pid, object);
	return call(&request, &reply, NULL, 0);
}

int privileged_set_qkey(const char *node, int fd, uint32_t qp_handle)
{
	struct monitor_reply reply;
	int error;
	REQUEST(request, SET_QKEY);

	if (!uverbs_number(node, &request.set_qkey.uverbs))
		return -ENODEV;
	request.set_qkey.qp_handle = qp_handle;
	error = monitor_send(&request, fd);
	return error ? error : monitor_await(&reply, NULL, 0);
}

int privileged_open_file(enum file_index which)
{
	struct monitor_reply reply;
	REQUEST(request, OPEN_FILE);

	request.open_file.value = which;
	return call_for_file(&request, &reply);
}

/* A child that has ended may have had the same pid, or the same slot. */
static void note_child(const struct monitor_reply *reply)
{
	ARRAY_FOREACH(pid, children, MONITOR_SLOTS)
		if (*pid == reply->pid)
			*pid = 0;
	children[reply->slot] = reply->pid;
}

int privileged_read_config(void (*done)(int snapshot))
{
	struct monitor_reply reply = {0};
	REQUEST(request, READ_CONFIG);

	close_fd(&reader.snapshot);
	reader.snapshot = call_for_file(&request, &reply);
	if (reader.snapshot >= 0)
		note_child(&reply);
	reader.pid = reply.pid;
	reader.done = done;
	return MIN(reader.snapshot, 0);
}

int privileged_swap_config(void)
{
	struct monitor_reply reply;
	REQUEST(request, SWAP_CONFIG);

	return call(&request, &reply, NULL, 0);
}

bool privileged_reader_ended(pid_t pid, int status, const char *failure)
{
	if (pid != reader.pid)
		return false;
	if (*failure) {
		log_error(READER_NAME ": %s", failure);
		return true;
	}
	reader.pid = 0;
	if (status) {
		close_fd(&reader.snapshot);
		reader.done(WIFEXITED(status) ? -WEXITSTATUS(status) : -EINTR);
	} else {
		reader.done(take_fd(&reader.snapshot));
	}
	return true;
}

pid_t privileged_start_worker(size_t provider_file, int sockets[2])
{
	struct monitor_reply reply = {0};
	int error;
	REQUEST(request, START_WORKER);

	request.start_worker.value = (uint32_t)provider_file;
	error = call(&request, &reply, sockets, 2);
	if (error)
		return error;
	note_child(&reply);
	return reply.pid;
}

void privileged_end_worker(pid_t pid)
{
	REQUEST(request, END_CHILD);

	request.end_child.value = slot_of(pid);
	monitor_send(&request, -1);
}
