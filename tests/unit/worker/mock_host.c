#include "mock_host.h"

#include "worker/base/outbox.h"
#include "worker/sa/sa_service.h"

#undef ibv_query_port

struct worker worker = {.lock = PTHREAD_MUTEX_INITIALIZER};
void (*mock_broker)(const struct ipc_message *message);
int mock_open_devices, mock_umad = -1;

static struct ibv_device device = {.name = "mock0", .dev_name = "uverbs0"};

void mock_host_start(void)
{
	if (loop_open(&worker.loop) || outbox_open() || sa_service_start())
		abort();
}

void broker_send(enum ipc_type type, const void *body)
{
	struct ipc_message message = {.header = {IPC_VERSION, type}};

	memcpy((char *)&message + sizeof(message.header), body, ipc_body_size(type));
	if (ipc_check(&message, sizeof(message.header) + ipc_body_size(type), 0, FROM_NAMED_WORKER))
		abort();
	mock_broker(&message);
}

int broker_open(enum ipc_type type, UNUSED const void *body, struct ipc_result *details)
{
	if (type != IPC_OPEN_UMAD)
		abort();
	*details = (struct ipc_result){0};
	return take_fd(&mock_umad);
}

void worker_fail(const char *format, ...)
{
	fprintf(stderr, "the worker gave up: %s\n", format);
	abort();
}

struct ibv_device **ibv_get_device_list(UNUSED int *count)
{
	static struct ibv_device *list[] = {&device, NULL};

	return list;
}

void ibv_free_device_list(UNUSED struct ibv_device **list)
{
}

struct ibv_context *ibv_open_device(struct ibv_device *opened)
{
	struct ibv_context *context = calloc(1, sizeof(*context));

	context->device = opened;
	context->async_fd = -1;
	mock_open_devices++;
	return context;
}

int ibv_close_device(struct ibv_context *context)
{
	mock_open_devices--;
	free(context);
	return 0;
}

int ibv_query_port(UNUSED struct ibv_context *context, uint8_t port,
		   struct _compat_ibv_port_attr *attributes)
{
	((struct ibv_port_attr *)attributes)->gid_tbl_len = MOCK_GIDS;
	return port ? 0 : EINVAL;
}

int ibv_query_gid(UNUSED struct ibv_context *context, UNUSED uint8_t port, int index,
		  union ibv_gid *gid)
{
	*gid = (union ibv_gid){.raw[15] = (uint8_t)(index + 1)};
	return 0;
}

int ibv_get_async_event(UNUSED struct ibv_context *context, UNUSED struct ibv_async_event *event)
{
	return -1;
}

void ibv_ack_async_event(UNUSED struct ibv_async_event *event)
{
}
