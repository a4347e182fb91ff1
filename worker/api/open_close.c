/*
 * An object is listed before the provider opens it, since the provider calls back from there. A
 * provider without some open callback gets the parent's context in its place.
 */
#include "worker/api/open_close.h"

#include <errno.h>
#include <fcntl.h>

#include "worker/api/requests.h"
#include "worker/base/outbox.h"
#include "worker/sa/sa_service.h"

/* Providers return -1, an ACM status or a negative errno. Only the last says anything. */
static int provider_error(int result)
{
	if (!result)
		return 0;
	return result < -1 && result >= -EHWPOISON ? result : -EIO;
}

static int last_error(void)
{
	return errno ? -errno : -EIO;
}

/* Undoes our own part of an open. */
static void object_release(struct object *object)
{
	struct device *device = object->kind == OBJECT_DEVICE ? (struct device *)object : NULL;

	worker_lock();
	if (object->kind == OBJECT_PORT)
		sa_port_close((struct port *)object);
	object_remove(object);
	worker_unlock();
	if (device && device->public.verbs) {
		loop_remove(&worker.loop, &device->events);
		ibv_close_device(device->public.verbs);
		device->public.verbs = NULL;
	}
}

static int finish_open(struct object *object, int error)
{
	if (error)
		object_release(object);
	return error;
}

/* The broker acts on events. These are its copies, which would pile up in the kernel unread. */
static void device_event_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct device *device = CONTAINER_OF(watch, struct device, events);
	struct ibv_async_event event;

	errno = 0;
	if (!ibv_get_async_event(device->public.verbs, &event))
		ibv_ack_async_event(&event);
	else if (errno != EAGAIN || events != EPOLLIN)
		loop_remove(&worker.loop, watch);
}

/* libibverbs keeps the name that it saw first, so only a new process can use a renamed adapter. */
static void require_current_name(const struct device *device, const struct ibv_device *listed)
{
	if (!strcmp(basename(device->node), listed->dev_name) && access(listed->ibdev_path, F_OK))
		worker_fail("adapter %s was renamed", listed->name);
}

static int device_open_verbs(struct device *device, const char *name)
{
	struct ibv_device **list;
	int error = -ENODEV;

	errno = 0;
	list = ibv_get_device_list(NULL);
	if (!list)
		return last_error();
	for (struct ibv_device **each = list; *each; each++)
		if (!strcmp((*each)->name, name)) {
			device->public.verbs = ibv_open_device(*each);
			error = last_error();
			break;
		} else {
			require_current_name(device, *each);
		}
	ibv_free_device_list(list);
	if (!device->public.verbs)
		return error;
	device->events =
		(struct watch){device->public.verbs->async_fd, EPOLLIN, device_event_ready};
	if (!fcntl(device->events.fd, F_SETFL, O_NONBLOCK))
		loop_add(&worker.loop, &device->events);
	return 0;
}

int device_open(const struct ipc_open_device *call)
{
	struct object *object = NULL;
	struct device *device;
	int error;

	worker_lock();
	error = object_add(OBJECT_DEVICE, call->id, 0, &object);
	device = (struct device *)object;
	if (!error) {
		device->public.dev_guid = call->guid;
		COPY_TEXT(device->node, call->node);
	}
	worker_unlock();
	if (error)
		return error;
	error = device_open_verbs(device, call->name);
	if (!error && worker.provider.open_device)
		error = provider_error(
			worker.provider.open_device(&device->public, &object->context));
	return finish_open(object, error);
}

static int port_read_gids(struct port *port)
{
	struct ibv_context *verbs = port->public.dev->verbs;
	struct ibv_port_attr attributes;

	errno = 0;
	if (ibv_query_port(verbs, port->public.port_num, &attributes) ||
	    ibv_query_gid(verbs, port->public.port_num, 0, &port->gid))
		return last_error();
	worker_lock();
	port->sa.subnet_prefix = port->gid.global.subnet_prefix;
	worker_unlock();
	port->gid_count = (uint8_t)MIN(attributes.gid_tbl_len, UINT8_MAX);
	return 0;
}

int port_open(const struct ipc_open_port *call)
{
	const struct ipc_number port_id = {call->id};
	struct ipc_result umad;
	int umad_fd = broker_open(IPC(OPEN_UMAD, &port_id), &umad);
	struct object *object = NULL;
	struct port *port;
	int error;

	if (umad_fd < 0)
		return umad_fd;
	worker_lock();
	error = object_add(OBJECT_PORT, call->id, call->device, &object);
	port = (struct port *)object;
	if (port) {
		port->public.dev = &((struct device *)object->parent)->public;
		port->public.port_num = call->number;
		port->gets_reports = umad.gets_reports;
		port->has_outdated_routes = call->has_outdated_routes;
		error = sa_port_open(port, take_fd(&umad_fd), umad.umad_agent, &call->sm);
	}
	worker_unlock();
	close_fd(&umad_fd);
	if (!port)
		return error;
	object->context = object->parent->context;
	if (!error)
		error = port_read_gids(port);
	if (!error && worker.provider.open_port)
		error = provider_error(worker.provider.open_port(
			&port->public, object->parent->context, &object->context));
	return finish_open(object, error);
}

static void tell_to_reregister(const struct object *port)
{
	if (worker.provider.handle_event)
		worker.provider.handle_event(port->context, IBV_EVENT_CLIENT_REREGISTER);
}

/*
 * rdma-core's provider joins its group when it first opens an endpoint. Later opens hand the old
 * one back without a word to the SA, which has forgotten it by then, or never heard the join.
 */
static void remind_to_join(const struct endpoint *endpoint)
{
	static bool joins_when_opening;
	bool has_asked_sa;

	worker_lock();
	has_asked_sa = endpoint->has_asked_sa;
	worker_unlock();
	if (joins_when_opening && !has_asked_sa)
		tell_to_reregister(endpoint->object.parent);
	joins_when_opening |= has_asked_sa;
}

int endpoint_open(const struct ipc_open_endpoint *call)
{
	struct object *object = NULL;
	struct endpoint *endpoint;
	int error;

	worker_lock();
	error = object_add(OBJECT_ENDPOINT, call->id, call->port, &object);
	worker_unlock();
	if (error)
		return error;
	endpoint = (struct endpoint *)object;
	endpoint->public.port = &((struct port *)object->parent)->public;
	endpoint->public.pkey = call->pkey;
	object->context = object->parent->context;
	if (worker.provider.open_endpoint)
		error = provider_error(worker.provider.open_endpoint(
			&endpoint->public, object->parent->context, &object->context));
	if (error)
		sa_endpoint_drain(endpoint);
	else if (!worker.has_ext)
		remind_to_join(endpoint);
	return finish_open(object, error);
}

int address_add(const struct ipc_add_address *call)
{
	struct object *object = NULL;
	struct address *address;
	int error;

	worker_lock();
	error = object_add(OBJECT_ADDRESS, call->id, call->endpoint, &object);
	address = (struct address *)object;
	if (!error) {
		address->public.endpoint = &((struct endpoint *)object->parent)->public;
		address->public.type = call->key.type;
		memcpy(&address->public.info, call->key.bytes, sizeof(address->public.info));
		address->public.id_string = address->text;
		COPY_TEXT(address->text, call->text);
		COPY_TEXT(address->interface, call->interface);
	}
	worker_unlock();
	if (error)
		return error;
	object->context = object->parent->context;
	if (worker.provider.add_address)
		error = provider_error(worker.provider.add_address(
			&address->public, object->parent->context, &object->context));
	return finish_open(object, error);
}

/* What the provider returns is not passed on: the broker has nothing to try again. */
int port_reregister(const struct ipc_reregister *call)
{
	struct port *port = object_find(OBJECT_PORT, call->port);

	if (!port)
		return -ENODEV;
	sa_port_redirect(port, &call->sm);
	tell_to_reregister(&port->object);
	return 0;
}

static void close_with_children(struct object *object)
{
	void (*const callbacks[OBJECT_KINDS])(void *) = {
		worker.provider.close_device, worker.provider.close_port,
		worker.provider.close_endpoint, worker.provider.remove_address};

	if (object->children)
		QUEUE_FOREACH_SAFE(child, &objects[object->kind + 1], link)
			if (child->parent == object)
				close_with_children(child);
	if (object->kind == OBJECT_ENDPOINT) {
		sa_endpoint_drain((struct endpoint *)object);
		/* The last chance to ask for its counters. */
		outbox_flush();
	}
	if (callbacks[object->kind])
		callbacks[object->kind](object->context);
	if (object->kind == OBJECT_ENDPOINT)
		requests_abandon(object->id);
	object_release(object);
}

void object_close(uint64_t id)
{
	for (enum object_kind kind = OBJECT_DEVICE; kind < OBJECT_KINDS; kind++) {
		struct object *object = object_find(kind, id);

		if (object)
			close_with_children(object);
	}
}
