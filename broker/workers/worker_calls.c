/*
 * What a worker may ask for, one call at a time. The broker checks that the device or port is this
 * worker's, and can explain a refusal. The monitor then checks root's options for itself, and sends
 * the file straight to the worker. Only the outcome passes through here.
 */
#include <sys/stat.h>

#include "broker/base/broker.h"
#include "broker/base/config.h"
#include "broker/host/uverbs_files.h"
#include "broker/monitor/file_list.h"
#include "broker/workers/binding.h"
#include "broker/workers/grants.h"
#include "broker/workers/provider.h"

static struct binding *find_own(const struct provider *provider, uint64_t id,
				enum binding_kind kind)
{
	struct binding *binding = binding_find(id);

	return binding && binding->provider == provider && binding->identity.kind == kind ? binding
											  : NULL;
}

static const struct adapter *find_adapter(const struct provider *provider, uint64_t device)
{
	const struct binding *binding = find_own(provider, device, BINDING_DEVICE);
	const struct adapter *adapter;

	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (binding && adapter->serial == binding->identity.numbers[0])
			break;
	return adapter;
}

/* A file carries one verbs context, so each call gets a fresh one. */
static int ask_uverbs(struct provider *provider, uint64_t device, struct monitor_request *request)
{
	const struct adapter *adapter = find_adapter(provider, device);

	if (!adapter)
		return -ENODEV;
	provider->call_binding = device;
	request->type = MONITOR_OPEN_UVERBS;
	request->number = uverbs_node_number(adapter->node);
	return 0;
}

/* Another adapter may have taken the node's name since the host was read. */
static int uverbs_opened(const struct provider *provider)
{
	const struct adapter *adapter = find_adapter(provider, provider->call_binding);
	struct stat node;

	return adapter && !stat(adapter->node, &node) && node.st_ino == adapter->node_inode
		       ? 0
		       : -ENODEV;
}

static int ask_umad(struct provider *provider, uint64_t id, struct monitor_request *request)
{
	const struct binding *binding = find_own(provider, id, BINDING_PORT);
	const struct port *port = host_next_port(NULL);

	while (port && port->binding != binding)
		port = host_next_port(port);
	if (!binding || !port)
		return -ENODEV;
	provider->call_binding = id;
	request->type = MONITOR_OPEN_UMAD;
	request->number = port->number;
	request->agent = provider->hello.wants_reports ? AGENT_FOR_SA_AND_REPORTS : AGENT_FOR_SA;
	COPY_TEXT(request->name, port->adapter->name);
	return 0;
}

static void umad_opened(const struct provider *provider, const struct monitor_result *result)
{
	struct binding *binding = find_own(provider, provider->call_binding, BINDING_PORT);

	if (binding) {
		binding->lacks_umad = result->error != 0;
		binding->gets_reports = result->gets_reports;
	}
}

static int ask_preload(uint64_t which, struct monitor_request *request)
{
	request->type = MONITOR_OPEN_PRELOAD;
	request->number = which == DATA_FILE_HOSTS ? FILE_HOSTS : FILE_ROUTES;
	return which == DATA_FILE_HOSTS || which == DATA_FILE_ROUTES ? 0 : -EPERM;
}

static int ask_qkey(const struct provider *provider, int fd, uint32_t qp_handle,
		    struct monitor_request *request)
{
	const struct adapter *adapter;
	struct stat file;

	if (provider_is_denied_qkey(provider, &config.options))
		return -EPERM;
	if (fstat(fd, &file) || !S_ISCHR(file.st_mode))
		return -EBADF;
	TAILQ_FOREACH(adapter, &host.adapters, link)
		if (adapter->node_number == file.st_rdev &&
		    (adapter->holders & provider_bit(provider)))
			break;
	if (!adapter)
		return -ENODEV;
	request->type = MONITOR_SET_QKEY;
	request->number = uverbs_node_number(adapter->node);
	request->qp_handle = qp_handle;
	return 0;
}

/* Fills in what to ask the monitor for, or refuses the call. */
static int translate(struct provider *provider, const struct ipc_message *message, int fd,
		     struct monitor_request *request)
{
	switch (message->header.type) {
	case IPC_OPEN_UVERBS:
		return ask_uverbs(provider, message->OPEN_UVERBS.value, request);
	case IPC_OPEN_UMAD:
		return ask_umad(provider, message->OPEN_UMAD.value, request);
	case IPC_OPEN_DATA_FILE:
		return ask_preload(message->OPEN_DATA_FILE.value, request);
	case IPC_SET_QKEY:
		return ask_qkey(provider, fd, message->SET_QKEY.qp_handle, request);
	case IPC_OPEN_RAW_UMAD:
		return grants_ask_umad(provider, &message->OPEN_RAW_UMAD, request);
	case IPC_OPEN_SHM:
		request->type = MONITOR_OPEN_SHM;
		return grants_ask_shm(provider, &message->OPEN_SHM, request);
	default:
		request->type = MONITOR_UNLINK_SHM;
		return grants_ask_shm(provider, &message->UNLINK_SHM, request);
	}
}

static void send_result(struct provider *provider, const struct monitor_result *result)
{
	IPC_BODY(RESULT, body);

	body.error = (uint32_t)-result->error;
	body.umad_agent = result->umad_agent;
	body.gets_reports = result->gets_reports;
	channel_send(&provider->calls, IPC(RESULT, &body));
}

static void call_finished(struct monitor_call *call, struct monitor_result *result)
{
	struct provider *provider = CONTAINER_OF(call, struct provider, call);
	const struct monitor_request *request = &call->request;

	if (request->type == MONITOR_OPEN_UVERBS && !result->error)
		result->error = uverbs_opened(provider);
	else if (request->type == MONITOR_OPEN_UMAD && request->agent != AGENT_NONE)
		umad_opened(provider, result);
	else if (result->error)
		grants_explain_failure(provider, request, result->error);
	send_result(provider, result);
}

void worker_call_received(struct channel *channel, struct ipc_message *message, int fd)
{
	struct provider *provider = CONTAINER_OF(channel, struct provider, calls);
	struct monitor_request request = {.worker = provider->process.request.id};
	AUTO_CLOSE int given = fd;
	int error;

	if (channel->queued_bytes || provider->call.is_open) {
		provider_fail(provider, "protocol violation: it does not wait for its calls");
		return;
	}
	error = translate(provider, message, given, &request);
	if (error) {
		send_result(provider, &(struct monitor_result){.error = error});
		return;
	}
	provider->call.finished = call_finished;
	monitor_ask(&provider->call, &request, given);
}
