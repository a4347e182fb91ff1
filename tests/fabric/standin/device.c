/* The device, its port, its events, and the objects that need no state. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "standin.h"

#undef ibv_query_port
#undef ibv_reg_mr

static struct ibv_device device = {.node_type = IBV_NODE_CA,
				   .transport_type = IBV_TRANSPORT_IB,
				   .name = DEVICE_NAME,
				   .dev_name = "uverbs0",
				   .dev_path = "/sys/class/infiniband_verbs/uverbs0",
				   .ibdev_path = "/sys/class/infiniband/" DEVICE_NAME};

struct ibv_device **ibv_get_device_list(int *count)
{
	struct ibv_device **list = calloc(2, sizeof(void *));
	struct stat node;
	const bool present = !stat(UVERBS_NODE, &node);

	if (list && present)
		list[0] = &device;
	if (count)
		*count = present;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

int ibv_get_device_index(UNUSED struct ibv_device *unused)
{
	return -1;
}

__be64 ibv_get_device_guid(UNUSED struct ibv_device *unused)
{
	AUTO_CLOSE int fd = open("/sys/class/infiniband/" DEVICE_NAME "/node_guid", O_RDONLY);
	char text[sizeof("::0000:0000:0000:0000")] = "::";
	union ibv_gid gid;

	if (fd < 0 || read(fd, text + 2, sizeof(text) - 3) < 0 ||
	    inet_pton(AF_INET6, text, &gid) < 1)
		return 0;
	return gid.global.interface_id;
}

/* Maps the file that the bridge sends next. */
static void *shared_receive(int fd, size_t size)
{
	struct command command;
	AUTO_CLOSE int file = -1;

	if (wire_receive(fd, &command, COMMAND_HEADER, &file, 0) <= 0)
		return NULL;

	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void context_free(struct context *context)
{
	if (context->page)
		munmap(context->page, sizeof(*context->page));
	if (context->subnet)
		munmap(context->subnet, sizeof(*context->subnet));
	free(context);
}

struct ibv_context *ibv_open_device(struct ibv_device *opened)
{
	/* In the worker this is the worker's own open(), which asks the broker. */
	AUTO_CLOSE int fd = open(UVERBS_NODE, O_RDWR | O_CLOEXEC);
	struct command command = {.type = COMMAND_OPEN};
	int pair[2];

	if (fd < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return NULL;

	AUTO_CLOSE int events = pair[0];
	const int error = wire_send(fd, &command, COMMAND_HEADER, pair[1], 0);

	close(pair[1]);
	if (error)
		return NULL;

	struct context *context = calloc(1, sizeof(*context));

	if (!context)
		return NULL;
	context->page = shared_receive(fd, sizeof(*context->page));
	context->subnet = shared_receive(fd, sizeof(*context->subnet));
	if (!context->page || !context->subnet) {
		context_free(context);
		return NULL;
	}
	context->verbs = (struct ibv_context){.device = opened,
					      .ops = queue_operations,
					      .cmd_fd = take_fd(&fd),
					      .async_fd = take_fd(&events),
					      .num_comp_vectors = 1,
					      .mutex = PTHREAD_MUTEX_INITIALIZER};
	return &context->verbs;
}

int ibv_close_device(struct ibv_context *verbs)
{
	close(verbs->cmd_fd);
	close(verbs->async_fd);
	context_free(context_of(verbs));
	return 0;
}

struct port_state port_read(struct ibv_context *verbs)
{
	const struct device_page *page = context_of(verbs)->page;

	for (;;) {
		const uint32_t generation = page->generation;
		const struct port_state port = page->port;

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (generation % 2 == 0 && generation == page->generation)
			return port;
	}
}

int ibv_query_device(struct ibv_context *verbs, struct ibv_device_attr *attr)
{
	*attr = (struct ibv_device_attr){.node_guid = port_read(verbs).node_guid,
					 .phys_port_cnt = 1,
					 .max_pkeys = PKEY_COUNT,
					 .max_qp_wr = 1 << 15,
					 .max_cqe = 1 << 20,
					 .max_sge = 1};
	return 0;
}

int ibv_query_port(struct ibv_context *verbs, uint8_t number, struct _compat_ibv_port_attr *attr)
{
	const struct port_state port = port_read(verbs);

	if (number != 1)
		return errno = EINVAL;
	memcpy(attr, &port.attr, offsetof(struct ibv_port_attr, flags));
	return 0;
}

static int invalid(void)
{
	errno = EINVAL;
	return -1;
}

int ibv_query_gid(struct ibv_context *verbs, uint8_t number, int index, union ibv_gid *gid)
{
	if (number != 1 || index)
		return invalid();
	*gid = port_read(verbs).gid;
	return 0;
}

int ibv_query_pkey(struct ibv_context *verbs, uint8_t number, int index, __be16 *pkey)
{
	if (number != 1 || index < 0 || index >= PKEY_COUNT)
		return invalid();
	*pkey = port_read(verbs).pkeys[index];
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *verbs, uint8_t number, __be16 pkey)
{
	const struct port_state port = port_read(verbs);

	for (int i = 0; number == 1 && i < PKEY_COUNT; i++)
		if (port.pkeys[i] == pkey)
			return i;
	return invalid();
}

int ibv_get_async_event(struct ibv_context *verbs, struct ibv_async_event *event)
{
	enum ibv_event_type type;
	const ssize_t length = read(verbs->async_fd, &type, sizeof(type));

	if (length == 0)
		errno = EIO;
	if (length != sizeof(type))
		return -1;
	*event = (struct ibv_async_event){.element.port_num = 1, .event_type = type};
	return 0;
}

void ibv_ack_async_event(UNUSED struct ibv_async_event *event)
{
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *verbs)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));

	if (pd)
		pd->context = verbs;
	return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	free(pd);
	return 0;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, UNUSED int access)
{
	struct ibv_mr *mr = malloc(sizeof(*mr));

	if (mr)
		*mr = (struct ibv_mr){pd->context, pd, address, length, 0, 1, 1};
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length,
				UNUSED uint64_t iova, unsigned int access)
{
	return ibv_reg_mr(pd, address, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	free(mr);
	return 0;
}
