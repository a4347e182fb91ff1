/* Verbs resources, bounded send queues and completions. */
#include "peer_qp.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
	MULTICAST_QPN = 0xffffff,
	MULTICAST_DEPTH = 32,
	MAX_BACKLOG = 2048, /* packets in each lane */
	PEER_HANDLES = 64,
	SMALL_DEPTH = 64,
	POLL_BATCH = 32,
	BATCHES_PER_TURN = 4, /* then clients get a turn, however hard peers send */
	CLOSING_WAIT_MS = 20,
};

struct buffer {
	struct ibv_grh grh;
	uint8_t packet[PEER_PACKET_SIZE];
};

/* An address handle has to outlive the sends that use it. */
struct handle {
	struct ibv_ah *ah;
	struct ibv_ah_attr target;
	size_t uses;
};

struct outgoing {
	STAILQ_ENTRY(outgoing) link;
	struct lane *lane;
	struct handle *handle;
	uint32_t qpn;
	uint8_t packet[PEER_PACKET_SIZE];
};

/* Answers to peers and our own multicasts queue apart, so a flood of requests cannot mute us. */
struct lane {
	STAILQ_HEAD(, outgoing) backlog;
	size_t waiting;
	size_t posted;
	size_t depth;
};

struct peer_qp {
	struct peer_qp_config config;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct acm_watch *watch;
	struct acm_timer *resume;
	/* A work request's id is the index of its buffer. Those for sending come first. */
	struct buffer *buffers;
	size_t send_slots;
	size_t buffer_count;
	struct outgoing **sending; /* by slot */
	struct lane multicasts;
	struct lane unicasts;
	struct handle *group;
	int logged_error;
	bool is_attached;
	bool is_broken;
	bool is_closing;
	struct handle *peers[PEER_HANDLES];
};

static size_t pinned_bytes; /* by all queue pairs */

static int verbs_error(void)
{
	return errno ? -errno : -EIO;
}

/* Logs once for each run of one error. */
static void send_note_result(struct peer_qp *queue, int error)
{
	if (error && error != queue->logged_error)
		acm_write(0, "%s: cannot send to peers: %s (errno %d)\n", queue->config.name,
			  strerror(-error), -error);
	queue->logged_error = error;
}

static struct handle *handle_new(struct peer_qp *queue, const struct ibv_ah_attr *target)
{
	struct handle *handle = malloc(sizeof(*handle));

	if (!handle)
		return NULL;
	*handle = (struct handle){.target = *target, .uses = 1};
	handle->ah = ibv_create_ah(queue->pd, &handle->target);
	if (handle->ah)
		return handle;
	send_note_result(queue, verbs_error());
	free(handle);
	return NULL;
}

static void handle_release(struct handle *handle)
{
	if (!handle || --handle->uses)
		return;
	ibv_destroy_ah(handle->ah);
	free(handle);
}

static void outgoing_free(struct outgoing *outgoing)
{
	if (outgoing)
		handle_release(outgoing->handle);
	free(outgoing);
}

static int outgoing_post(struct peer_qp *queue, struct outgoing *outgoing, size_t slot)
{
	uint8_t *packet = queue->buffers[slot].packet;
	struct ibv_sge part = {(uintptr_t)packet, PEER_PACKET_SIZE, queue->mr->lkey};
	struct ibv_send_wr *refused,
		request = {
			.wr_id = slot,
			.sg_list = &part,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.ud = {outgoing->handle->ah, outgoing->qpn, UMAD_QKEY},
		};

	memcpy(packet, outgoing->packet, PEER_PACKET_SIZE);
	return -abs(ibv_post_send(queue->qp, &request, &refused));
}

static struct outgoing *lane_take(struct lane *lane)
{
	struct outgoing *outgoing = STAILQ_FIRST(&lane->backlog);

	if (outgoing) {
		STAILQ_REMOVE_HEAD(&lane->backlog, link);
		lane->waiting--;
	}
	return outgoing;
}

static void lane_run(struct peer_qp *queue, struct lane *lane)
{
	struct outgoing *outgoing;
	size_t slot = 0;

	while (lane->posted < lane->depth && (outgoing = lane_take(lane))) {
		int error;

		while (queue->sending[slot])
			slot++;
		error = outgoing_post(queue, outgoing, slot);
		send_note_result(queue, error);
		if (error) {
			outgoing_free(outgoing);
			continue;
		}
		queue->sending[slot] = outgoing;
		lane->posted++;
	}
}

static void lane_send(struct peer_qp *queue, struct lane *lane, struct handle *handle, uint32_t qpn,
		      const struct peer_message *message)
{
	struct outgoing *outgoing = malloc(sizeof(*outgoing));

	if (!outgoing)
		return;
	*outgoing = (struct outgoing){.lane = lane, .handle = handle, .qpn = qpn};
	handle->uses++;
	peer_packet_build(outgoing->packet, message);
	STAILQ_INSERT_TAIL(&lane->backlog, outgoing, link);
	lane->waiting++;
	lane_run(queue, lane);
}

void peer_qp_multicast(struct peer_qp *queue, const struct peer_message *message)
{
	if (queue->is_attached && queue->multicasts.waiting < MAX_BACKLOG)
		lane_send(queue, &queue->multicasts, queue->group, MULTICAST_QPN, message);
}

static bool target_equal(const struct ibv_ah_attr *a, const struct ibv_ah_attr *b)
{
	return gid_equal(&a->grh.dgid, &b->grh.dgid) && a->dlid == b->dlid && a->sl == b->sl &&
	       a->src_path_bits == b->src_path_bits && a->static_rate == b->static_rate;
}

void peer_qp_unicast(struct peer_qp *queue, const struct ibv_ah_attr *peer, uint32_t qpn,
		     const struct peer_message *message)
{
	const union ibv_gid *gid = &peer->grh.dgid;
	struct handle **kept = &queue->peers[gid_hash(gid) % PEER_HANDLES];

	if (queue->unicasts.waiting >= MAX_BACKLOG)
		return;
	if (!*kept || !target_equal(&(*kept)->target, peer)) {
		struct handle *handle = handle_new(queue, peer);

		/* Without a new handle, this peer's old one stays in use. */
		if (handle) {
			handle_release(*kept);
			*kept = handle;
		}
	}
	if (*kept && gid_equal(&(*kept)->target.grh.dgid, gid))
		lane_send(queue, &queue->unicasts, *kept, qpn, message);
}

static void queue_detach(struct peer_qp *queue)
{
	if (queue->is_attached)
		ibv_detach_mcast(queue->qp, &queue->group->target.grh.dgid,
				 queue->group->target.dlid);
	queue->is_attached = false;
}

int peer_qp_attach(struct peer_qp *queue, const struct ibv_ah_attr *group)
{
	struct handle *handle;
	int error;

	if (queue->is_attached && target_equal(&queue->group->target, group))
		return 0;
	handle = handle_new(queue, group);
	if (!handle)
		return verbs_error();
	/* Adapters know a group by its GID alone, so detaching afterwards would undo the attach. */
	queue_detach(queue);
	handle_release(queue->group);
	queue->group = handle;
	error = ibv_attach_mcast(queue->qp, &group->grh.dgid, group->dlid);
	queue->is_attached = !error;
	return -abs(error);
}

static int receive_post(struct peer_qp *queue, size_t index)
{
	struct buffer *buffer = &queue->buffers[index];
	struct ibv_sge part = {(uintptr_t)buffer, sizeof(*buffer), queue->mr->lkey};
	struct ibv_recv_wr *refused, request = {.wr_id = index, .sg_list = &part, .num_sge = 1};

	return -abs(ibv_post_recv(queue->qp, &request, &refused));
}

static void receive_complete(struct peer_qp *queue, const struct ibv_wc *done)
{
	const struct buffer *buffer = &queue->buffers[done->wr_id];

	if (done->status == IBV_WC_SUCCESS && done->wc_flags & IBV_WC_GRH &&
	    done->byte_len >= sizeof(buffer->grh) && !queue->is_closing) {
		const struct sender sender = {buffer->grh.sgid, done->src_qp, done->slid, done->sl,
					      done->dlid_path_bits};

		queue->config.received(queue->config.context, &sender, buffer->packet,
				       done->byte_len - sizeof(buffer->grh));
	}
	/* An oversized packet fails one receive; a flush means that the queue pair has failed. */
	if (done->status == IBV_WC_WR_FLUSH_ERR || receive_post(queue, done->wr_id))
		queue->is_broken = true;
}

static void send_complete(struct peer_qp *queue, const struct ibv_wc *done)
{
	struct outgoing *outgoing = queue->sending[done->wr_id];
	struct lane *lane = outgoing->lane;

	queue->sending[done->wr_id] = NULL;
	lane->posted--;
	outgoing_free(outgoing);
	if (done->status != IBV_WC_SUCCESS && done->status != IBV_WC_WR_FLUSH_ERR)
		acm_write(0, "%s: a send to peers failed with completion status %d\n",
			  queue->config.name, done->status);
	if (done->status == IBV_WC_SUCCESS)
		lane_run(queue, lane);
	else
		queue->is_broken = true;
}

/* Returns true if there may be more. */
static bool queue_poll(struct peer_qp *queue)
{
	struct ibv_wc batch[POLL_BATCH];
	const int count = ibv_poll_cq(queue->cq, POLL_BATCH, batch);

	queue->is_broken |= count < 0;
	for (int i = 0; i < count; i++)
		if (batch[i].wr_id < queue->send_slots)
			send_complete(queue, &batch[i]);
		else
			receive_complete(queue, &batch[i]);
	return count == POLL_BATCH && !queue->is_broken;
}

static void queue_drain(void *context)
{
	struct peer_qp *queue = context;
	int batches = 0;

	while (queue_poll(queue))
		if (++batches == BATCHES_PER_TURN) {
			acm_timer_start(queue->resume, 0);
			return;
		}
	if (queue->is_broken)
		queue->config.broken(queue->config.context);
}

static void queue_notified(void *context)
{
	struct peer_qp *queue = context;
	struct ibv_cq *cq;
	void *unused;

	if (!ibv_get_cq_event(queue->channel, &cq, &unused)) {
		ibv_ack_cq_events(cq, 1);
		queue->is_broken |= ibv_req_notify_cq(cq, 0) != 0;
	} else if (errno != EAGAIN && errno != EINTR) {
		queue->is_broken =
			true; /* the adapter is gone, and its descriptor stays readable */
	}
	queue_drain(queue);
}

static int queues_create(struct peer_qp *queue)
{
	struct ibv_qp_init_attr shape = {
		.qp_type = IBV_QPT_UD,
		.cap = {.max_send_wr = (uint32_t)queue->send_slots,
			.max_recv_wr = queue->config.recv_depth,
			.max_send_sge = 1,
			.max_recv_sge = 1},
	};
	struct ibv_context *verbs = queue->config.verbs;
	const size_t size = queue->buffer_count * sizeof(struct buffer);

	if (!(queue->pd = ibv_alloc_pd(verbs)) ||
	    !(queue->channel = ibv_create_comp_channel(verbs)))
		return verbs_error();
	if (fcntl(queue->channel->fd, F_SETFL, O_NONBLOCK))
		return -errno;
	queue->cq = ibv_create_cq(verbs, (int)queue->buffer_count, queue, queue->channel, 0);
	shape.send_cq = shape.recv_cq = queue->cq;
	if (!queue->cq || !(queue->qp = ibv_create_qp(queue->pd, &shape)))
		return verbs_error();
	queue->mr = ibv_reg_mr(queue->pd, queue->buffers, size, IBV_ACCESS_LOCAL_WRITE);
	if (!queue->mr)
		return -ENOMEM; /* also where a locked-memory limit of 0 gives EPERM */
	pinned_bytes += size;
	return 0;
}

static int queues_start(struct peer_qp *queue)
{
	const struct peer_qp_config *config = &queue->config;
	const int index =
		ibv_get_pkey_index(config->verbs, config->port_number, htobe16(config->pkey));
	struct ibv_qp_attr state = {
		.qp_state = IBV_QPS_INIT,
		.qkey = UMAD_QKEY,
		.pkey_index = (uint16_t)index,
		.port_num = config->port_number,
	};
	int error;

	if (index < 0)
		return -ENOENT;
	error = ibv_modify_qp(queue->qp, &state,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	state.qp_state = IBV_QPS_RTR;
	if (!error)
		error = ibv_modify_qp(queue->qp, &state, IBV_QP_STATE);
	state.qp_state = IBV_QPS_RTS;
	if (!error)
		error = ibv_modify_qp(queue->qp, &state, IBV_QP_STATE | IBV_QP_SQ_PSN);
	for (size_t i = queue->send_slots; !error && i < queue->buffer_count; i++)
		error = receive_post(queue, i);
	if (!error)
		error = ibv_req_notify_cq(queue->cq, 0);
	return -abs(error);
}

static int queue_create(const struct peer_qp_config *config, struct peer_qp **opened)
{
	struct peer_qp *queue = calloc(1, sizeof(*queue));
	int error = -ENOMEM;

	if (!queue)
		return error;
	queue->config = *config;
	queue->multicasts.depth = MULTICAST_DEPTH;
	queue->unicasts.depth = config->send_depth;
	STAILQ_INIT(&queue->multicasts.backlog);
	STAILQ_INIT(&queue->unicasts.backlog);
	queue->send_slots = MULTICAST_DEPTH + config->send_depth;
	queue->buffer_count = queue->send_slots + config->recv_depth;
	queue->buffers = calloc(queue->buffer_count, sizeof(*queue->buffers));
	queue->sending = calloc(queue->send_slots, sizeof(struct outgoing *));
	queue->resume = acm_timer_new(queue_drain, queue);
	if (queue->buffers && queue->sending && queue->resume)
		error = queues_create(queue);
	if (!error)
		error = queues_start(queue);
	if (!error && !(queue->watch = acm_watch_new(queue->channel->fd, queue_notified, queue)))
		error = -ENOMEM;
	if (error)
		peer_qp_close(queue);
	else
		*opened = queue;
	return error;
}

static void depths_limit(struct peer_qp_config *config, uint32_t limit)
{
	config->recv_depth = MIN(config->recv_depth, limit);
	config->send_depth =
		MIN(config->send_depth, MAX(limit, 2 * MULTICAST_DEPTH) - MULTICAST_DEPTH);
}

int peer_qp_open(const struct peer_qp_config *wanted, struct peer_qp **opened)
{
	struct peer_qp_config config = *wanted;
	struct ibv_device_attr device;
	struct rlimit lockable;

	/* Sends and receives share one completion queue. */
	if (!ibv_query_device(config.verbs, &device) && device.max_qp_wr > 0 && device.max_cqe > 1)
		depths_limit(&config, (uint32_t)MIN(device.max_qp_wr, device.max_cqe / 2));
	/* Once a quarter of the lockable memory is used, make the rest last for many endpoints. */
	if (getrlimit(RLIMIT_MEMLOCK, &lockable) || pinned_bytes <= lockable.rlim_cur / 4) {
		const int error = queue_create(&config, opened);

		if (error != -ENOMEM && error != -EINVAL)
			return error;
	}
	depths_limit(&config, SMALL_DEPTH);
	return queue_create(&config, opened);
}

static void queue_flush(struct peer_qp *queue)
{
	queue->is_closing = true;
	for (int waited = 0;
	     queue->multicasts.posted && !queue->is_broken && waited < CLOSING_WAIT_MS; waited++)
		if (!queue_poll(queue) && queue->multicasts.posted)
			usleep(1000);
}

void peer_qp_close(struct peer_qp *queue)
{
	queue_flush(queue);
	if (queue->watch)
		acm_watch_free(queue->watch);
	if (queue->resume)
		acm_timer_free(queue->resume);
	queue_detach(queue);
	if (queue->qp)
		ibv_destroy_qp(queue->qp);
	for (size_t slot = 0; queue->sending && slot < queue->send_slots; slot++)
		outgoing_free(queue->sending[slot]);
	while (queue->multicasts.waiting)
		outgoing_free(lane_take(&queue->multicasts));
	while (queue->unicasts.waiting)
		outgoing_free(lane_take(&queue->unicasts));
	for (size_t i = 0; i < PEER_HANDLES; i++)
		handle_release(queue->peers[i]);
	handle_release(queue->group);
	if (queue->mr) {
		ibv_dereg_mr(queue->mr);
		pinned_bytes -= queue->buffer_count * sizeof(struct buffer);
	}
	if (queue->cq)
		ibv_destroy_cq(queue->cq);
	if (queue->channel)
		ibv_destroy_comp_channel(queue->channel);
	if (queue->pd)
		ibv_dealloc_pd(queue->pd);
	free(queue->sending);
	free(queue->buffers);
	free(queue);
}

uint32_t peer_qp_number(const struct peer_qp *queue)
{
	return queue->qp->qp_num;
}
