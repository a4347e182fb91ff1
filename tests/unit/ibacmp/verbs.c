/* An adapter with one datagram queue pair. It counts its objects and enforces their order. */
#include "world.h"

#include <sys/eventfd.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum {
	RING = 4096,
	OWN_QPN = 0x222,
};

struct mock_ah {
	struct ibv_ah ah;
	struct ibv_ah_attr target;
};

static struct {
	bool is_ready, is_armed, has_event;
	struct ibv_cq *cq;
	struct ibv_wc completions[RING];
	size_t completed, polled;
	struct {
		uint64_t id, address;
	} receives[RING];
	size_t posted, used;
} queues;

static void *object_new(size_t size)
{
	world.adapter.objects++;
	return calloc(1, size);
}

static int object_free(void *object)
{
	world.adapter.objects--;
	free(object);
	return 0;
}

static void complete(struct ibv_wc completion)
{
	MUST(queues.completed - queues.polled < (size_t)queues.cq->cqe);
	queues.completions[queues.completed++ % RING] = completion;
	queues.has_event |= queues.is_armed;
	queues.is_armed = false;
}

bool adapter_has_event(void)
{
	return queues.has_event;
}

void adapter_receive(const struct sender *sender, const void *packet, size_t length)
{
	const size_t slot = queues.used % RING;
	struct ibv_grh *grh = (struct ibv_grh *)queues.receives[slot].address;

	if (!queues.is_ready || queues.used == queues.posted)
		return;
	queues.used++;
	grh->sgid = sender->gid;
	memcpy(grh + 1, packet, MIN(length, PEER_PACKET_SIZE));
	complete((struct ibv_wc){
		.wr_id = queues.receives[slot].id,
		.status = length > PEER_PACKET_SIZE ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS,
		.byte_len = sizeof(*grh) + length,
		.src_qp = sender->qpn,
		.slid = sender->lid,
		.sl = sender->sl,
		.wc_flags = IBV_WC_GRH,
	});
}

void adapter_fail(void)
{
	while (queues.is_ready && queues.used < queues.posted)
		complete((struct ibv_wc){.wr_id = queues.receives[queues.used++ % RING].id,
					 .status = IBV_WC_WR_FLUSH_ERR});
	queues.is_ready = false;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad)
{
	const struct ibv_ah_attr *target = &((struct mock_ah *)request->wr.ud.ah)->target;

	MUST(request->sg_list->length == PEER_PACKET_SIZE && target->is_global &&
	     request->wr.ud.remote_qkey == UMAD_QKEY);
	world.adapter.posted_sends++;
	if (world.adapter.holds_sends)
		return 0;
	complete((struct ibv_wc){.wr_id = request->wr_id,
				 .status = queues.is_ready ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR});
	if (queues.is_ready)
		subnet_carry(target, request->wr.ud.remote_qpn, (void *)request->sg_list->addr);
	return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	queues.receives[queues.posted % RING].id = request->wr_id;
	queues.receives[queues.posted++ % RING].address = request->sg_list->addr;
	return 0;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
	int count = 0;

	while (count < room && queues.polled < queues.completed)
		completions[count++] = queues.completions[queues.polled++ % RING];
	return count;
}

static int notify_cq(struct ibv_cq *cq, int solicited_only)
{
	queues.is_armed = true;
	return 0;
}

struct ibv_context mock_verbs = {
	.device = &(struct ibv_device){.name = "mock0"},
	.ops = {.post_send = post_send,
		.post_recv = post_recv,
		.poll_cq = poll_cq,
		.req_notify_cq = notify_cq},
};

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *out)
{
	const struct ibv_port_attr attributes = {
		.state = IBV_PORT_ACTIVE,
		.lid = node_lid(SELF),
		.lmc = world.lmc,
		.active_mtu = IBV_MTU_4096,
		.active_width = 2,
		.active_speed = 4,
		.gid_tbl_len = 1,
		.subnet_timeout = 18,
	};

	memcpy(out, &attributes, offsetof(struct ibv_port_attr, flags));
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes)
{
	*attributes = (struct ibv_device_attr){.max_qp_wr = 1024, .max_cqe = RING};
	return 0;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	*gid = node_gid(SELF);
	return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return object_new(sizeof(struct ibv_pd));
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	MUST(world.adapter.objects == 1);
	return object_free(pd);
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ibv_comp_channel *channel = object_new(sizeof(*channel));

	channel->fd = eventfd(0, 0);
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	return object_free(channel);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cq_context,
			     struct ibv_comp_channel *channel, int vector)
{
	MUST(size <= RING);
	queues.is_armed = queues.has_event = false;
	queues.completed = queues.polled = queues.posted = queues.used = 0;
	queues.cq = object_new(sizeof(*queues.cq));
	*queues.cq = (struct ibv_cq){.context = context, .cqe = size};
	return queues.cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	MUST(!cq->comp_events_completed);
	return object_free(cq);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	queues.has_event = false;
	queues.cq->comp_events_completed++;
	*cq = queues.cq;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
	cq->comp_events_completed -= count;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *shape)
{
	struct ibv_qp *qp = object_new(sizeof(*qp));

	world.adapter.recv_depth = shape->cap.max_recv_wr;
	*qp = (struct ibv_qp){.context = &mock_verbs, .qp_num = OWN_QPN};
	return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *state, int mask)
{
	queues.is_ready = state->qp_state == IBV_QPS_RTS;
	return world.adapter.qp_error;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	MUST(!world.adapter.attached_mlid);
	queues.is_ready = false;
	return object_free(qp);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *address, size_t length, int access)
{
	errno = ENOMEM;
	if (world.adapter.lockable_bytes && length > world.adapter.lockable_bytes)
		return NULL;
	return object_new(sizeof(struct ibv_mr));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, address, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return object_free(mr);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *target)
{
	struct mock_ah *ah;

	errno = ENOMEM;
	if (world.adapter.refuses_handles)
		return NULL;
	ah = object_new(sizeof(*ah));
	ah->target = *target;
	return &ah->ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	return object_free(ah);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t mlid)
{
	MUST(!world.adapter.attached_mlid);
	if (world.adapter.refuses_groups)
		return ENOMEM;
	world.adapter.attached_mlid = mlid;
	return 0;
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t mlid)
{
	MUST(world.adapter.attached_mlid == mlid);
	world.adapter.attached_mlid = 0;
	return 0;
}
