#include "worker/api/dispatch.h"

#include "worker/api/cache_calls.h"
#include "worker/api/open_close.h"
#include "worker/api/requests.h"
#include "worker/base/log.h"
#include "worker/base/objects.h"
#include "worker/base/outbox.h"
#include "worker/sa/sa_service.h"

/* What the provider said during the call goes first. */
static void reply(enum ipc_type type, const void *body)
{
	outbox_flush();
	broker_send(type, body);
}

static void done(uint64_t id, int error)
{
	IPC_BODY(DONE, body);
	body.id = id;
	body.error = (uint32_t)-error;
	reply(IPC(DONE, &body));
}

static void neighbour_confirmed(const struct ipc_neighbour *neighbour)
{
	const struct object *endpoint = object_find(OBJECT_ENDPOINT, neighbour->endpoint);
	const bool is_declined = is_zero(&neighbour->gid, sizeof(neighbour->gid));

	if (endpoint && !is_declined && worker.ext.neighbour)
		worker.ext.neighbour(endpoint->context, &neighbour->ip, &neighbour->gid);
	if (endpoint && is_declined && worker.ext.neighbour_declined)
		worker.ext.neighbour_declined(endpoint->context, &neighbour->ip);
}

static void cache_call(void (*call)(const struct ipc_cache_request *, struct ipc_cache_page *),
		       const struct ipc_cache_request *request)
{
	IPC_BODY(CACHE_PAGE, page);
	call(request, &page);
	reply(IPC(CACHE_PAGE, &page));
}

void dispatch(const struct ipc_message *message)
{
	switch (message->header.type) {
	case IPC_RESOLVE:
		request_start(&message->RESOLVE);
		outbox_flush();
		break;
	case IPC_OPEN_DEVICE:
		done(message->OPEN_DEVICE.id, device_open(&message->OPEN_DEVICE));
		break;
	case IPC_OPEN_PORT:
		done(message->OPEN_PORT.id, port_open(&message->OPEN_PORT));
		break;
	case IPC_OPEN_ENDPOINT:
		done(message->OPEN_ENDPOINT.id, endpoint_open(&message->OPEN_ENDPOINT));
		break;
	case IPC_ADD_ADDRESS:
		done(message->ADD_ADDRESS.id, address_add(&message->ADD_ADDRESS));
		break;
	case IPC_CLOSE:
		object_close(message->CLOSE.value);
		done(message->CLOSE.value, 0);
		break;
	case IPC_REREGISTER:
		done(message->REREGISTER.port, port_reregister(&message->REREGISTER));
		break;
	case IPC_PING:
		reply(IPC(PONG, &(struct ipc_empty){0}));
		break;
	case IPC_LOG_LEVEL:
		log_set_level((int)MIN(message->LOG_LEVEL.value, (uint64_t)INT_MAX));
		break;
	case IPC_NEIGHBOUR:
		neighbour_confirmed(&message->NEIGHBOUR);
		outbox_flush();
		break;
	case IPC_CACHE_LIST:
		cache_call(cache_call_list, &message->CACHE_LIST);
		break;
	case IPC_CACHE_FLUSH:
		cache_call(cache_call_flush, &message->CACHE_FLUSH);
		break;
	case IPC_PROBE_SA:
		sa_port_probe(message->PROBE_SA.value);
		break;
	case IPC_RELOAD_FILES:
		OBJECTS_FOREACH(port, port, OBJECT_PORT)
			port->has_outdated_routes = false;
		if (worker.ext.reload_files)
			worker.ext.reload_files();
		done(0, 0);
		break;
	default:
		worker_fail("the broker sent %s, which this worker does not handle",
			    ipc_type_name(message->header.type));
	}
}
