/* Stands in for the supervisor and its workers. Calls queue, as they do on a real channel. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "broker/workers/binding.h"
#include "broker/workers/lease.h"
#include "broker/workers/reconcile.h"
#include "tests/unit/reconciler/world.h"

enum {
	MAX_OBJECTS = 256,
	QUEUE_SIZE = 4096
};

struct provider workers[WORKERS];
char calls[65536];
unsigned opens_to_fail;
bool providers_have_changed;

void leases_revoke(struct binding *endpoint, const union ibv_gid *dgid)
{
}

static struct ipc_message queues[WORKERS][QUEUE_SIZE];
static struct object {
	uint64_t id; /* 0 in a free slot */
	const struct object *parent;
	const struct provider *worker;
	char kind;
	char path[200];
	unsigned sm_lid;
} objects[MAX_OBJECTS];

static struct object *object_find(uint64_t id)
{
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		if (objects[i].id == id)
			return &objects[i];
	return NULL;
}

static void record(char letter)
{
	const size_t length = strlen(calls);

	if (length < 1000)
		memcpy(calls + length, (char[]){letter, 0}, 2);
}

static struct object *object_open(const struct provider *worker, uint64_t id, uint64_t parent_id,
				  char kind, const char *name)
{
	const struct object *parent = parent_id ? object_find(parent_id) : NULL;
	struct object *object = object_find(0), opened = {id, parent, worker, kind, "", 0};
	struct binding *binding = binding_find(id);
	const bool is_orphan = parent_id && !parent;

	cr_assert_null(object_find(id));
	if (is_orphan || opens_to_fail) {
		opens_to_fail -= !is_orphan;
		if (binding)
			binding->error = -EIO;
		return NULL;
	}
	if (parent) {
		cr_assert_eq(parent->worker, worker);
		cr_assert_eq(strchr("DPEA", parent->kind)[1], kind);
		snprintf(opened.path, sizeof(opened.path), "%.100s/%s", parent->path, name);
	} else {
		snprintf(opened.path, sizeof(opened.path), "%u/%s", worker->slot, name);
	}
	/* Only a device may be open twice at once, and then in different workers. */
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		if (objects[i].id && objects[i].worker == worker)
			cr_assert_str_neq(objects[i].path, opened.path);
	*object = opened;
	record(kind);
	return object;
}

static void object_close(struct object *object)
{
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		cr_assert(!objects[i].id || objects[i].parent != object, "%s is closed before %s",
			  object->path, objects[i].path);
	record((char)(object->kind | 0x20));
	object->id = 0;
}

static void carry_out(const struct provider *worker, const struct ipc_message *call)
{
	struct object *object;
	char name[16];

	switch (call->header.type) {
	case IPC_OPEN_DEVICE:
		object_open(worker, call->OPEN_DEVICE.id, 0, 'D', call->OPEN_DEVICE.name);
		break;
	case IPC_OPEN_PORT:
		snprintf(name, sizeof(name), "%d", call->OPEN_PORT.number);
		object = object_open(worker, call->OPEN_PORT.id, call->OPEN_PORT.device, 'P', name);
		if (object)
			object->sm_lid = call->OPEN_PORT.sm.lid;
		break;
	case IPC_OPEN_ENDPOINT:
		snprintf(name, sizeof(name), "%04x", call->OPEN_ENDPOINT.pkey);
		object_open(worker, call->OPEN_ENDPOINT.id, call->OPEN_ENDPOINT.port, 'E', name);
		break;
	case IPC_ADD_ADDRESS:
		object_open(worker, call->ADD_ADDRESS.id, call->ADD_ADDRESS.endpoint, 'A',
			    call->ADD_ADDRESS.text);
		break;
	case IPC_REREGISTER:
		object = object_find(call->REREGISTER.port);
		if (object)
			object->sm_lid = call->REREGISTER.sm.lid;
		record('R');
		break;
	default:
		cr_assert_eq(call->header.type, IPC_CLOSE);
		object = object_find(call->CLOSE.value);
		if (object)
			object_close(object);
	}
}

/* A worker that still had the port would still have its one Report agent. */
static void require_port_is_free(uint64_t id)
{
	const struct port *port = host_next_port(NULL);
	char path[100];

	while (!port->binding || port->binding->id != id)
		port = host_next_port(port);
	snprintf(path, sizeof(path), "/%s/%d", port->adapter->name, port->number);
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		if (objects[i].id && (port->adapter->holders & provider_bit(objects[i].worker)) &&
		    binding_find(objects[i].parent ? objects[i].parent->id : 0))
			cr_assert_str_neq(objects[i].path + 1, path);
}

void provider_call(struct provider *worker, enum ipc_type type, const void *body)
{
	struct ipc_message *call = &queues[worker->slot][worker->calls_sent++ % QUEUE_SIZE];

	cr_assert_leq(worker->calls_sent - worker->calls_done, QUEUE_SIZE);
	call->header.type = type;
	memcpy(&call->CLOSE, body, ipc_body_size(type));
	if (type == IPC_OPEN_PORT)
		require_port_is_free(call->OPEN_PORT.id);
}

void worker_work(struct provider *worker, unsigned count)
{
	for (; count && worker->calls_done < worker->calls_sent; count--) {
		carry_out(worker, &queues[worker->slot][worker->calls_done++ % QUEUE_SIZE]);
		providers_have_changed = bindings_release_ports();
		world_reconcile();
	}
}

/* A worker may be replaced within one turn, before the reconciler has seen it go. */
static void worker_replace(struct provider *worker)
{
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		if (objects[i].worker == worker)
			objects[i].id = 0;
	worker->calls_done = worker->calls_sent;
	worker->worker_serial += WORKERS;
	worker->phase = WORKER_RUNNING;
	providers_have_changed = true;
}

void worker_die(struct provider *worker)
{
	worker->phase = WORKER_DYING;
	providers_have_changed = true;
	world_reconcile();
	worker_replace(worker);
	world_reconcile();
}

void workers_finish(void)
{
	while (providers_are_settling())
		for (size_t i = 0; i < WORKERS; i++)
			worker_work(&workers[i], 1);
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct object *)a)->path, ((const struct object *)b)->path);
}

char *workers_describe(void)
{
	static struct object sorted[MAX_OBJECTS];
	char *text;
	size_t size;
	FILE *lines = open_memstream(&text, &size);

	memcpy(sorted, objects, sizeof(objects));
	qsort(sorted, MAX_OBJECTS, sizeof(sorted[0]), compare_paths);
	for (size_t i = 0; i < MAX_OBJECTS; i++)
		if (sorted[i].id)
			fprintf(lines, sorted[i].sm_lid ? "%s sm %u\n" : "%s\n", sorted[i].path,
				sorted[i].sm_lid);
	fclose(lines);
	return text;
}

bool providers_are_settling(void)
{
	for (size_t i = 0; i < WORKERS; i++)
		if (workers[i].calls_done < workers[i].calls_sent)
			return true;
	return false;
}

struct provider *provider_next(const struct provider *previous)
{
	const unsigned slot = previous ? previous->slot + 1 : 0;

	return slot < WORKERS ? &workers[slot] : NULL;
}

struct provider *provider_for_subnet(__be64 prefix)
{
	return &workers[prefix];
}

void provider_retire(struct provider *worker, enum provider_goal goal)
{
	worker->starts++;
	worker_replace(worker);
}

void providers_end_retired(void)
{
}

void providers_log_explanation(void)
{
}
