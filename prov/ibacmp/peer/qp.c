/*
 * Sends and receives share one completion queue and one array of buffers, and a work request's id
 * is the index of its buffer. Those for sending come first. A send keeps its buffer and its address
 * handle until it completes; while its lane has no buffer to spare, it waits in a bounded backlog.
 */
#include "qp.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "../settings.h"

enum {
	LANE_DEPTH = 16,    /* but for answers, which have send_depth */
	MAX_BACKLOG = 2048, /* packets in each lane */
	SMALL_DEPTH = 64,
};

struct buffer {
	struct ibv_grh grh;
	uint8_t packet[PEER_PACKET_SIZE];
};

struct outgoing {
	STAILQ_ENTRY(outgoing) link;
	struct ibv_ah_attr target;
	uint32_t qpn;
	uint8_t packet[PEER_PACKET_SIZE];
};

struct lane {
	STAILQ_HEAD(, outgoing) backlog;
	size_t waiting, posted, depth;
};

struct send_slot {
	struct ibv_ah *ah; /* NULL while the slot is free */
	struct lane *lane;
};

struct peer_queues {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct acm_watch *watch;
	struct buffer *buffers;
	size_t buffer_count;
	struct lane lanes[LANE_COUNT];
	int logged_error;
	bool is_attached, is_broken;
	size_t slot_count;
	struct send_slot slots[];
};

static size_t pinned_bytes; /* by all queue pairs */

static int verbs_error(void)
{
	return errno ? -errno : -EIO;
}

static int send_post(struct peer_queues *queues, struct lane *lane, struct outgoing *outgoing)
{
	struct ibv_ah *ah = ibv_create_ah(queues->pd, &outgoing->target);
	struct ibv_sge part = {.length = PEER_PACKET_SIZE, .lkey = queues->mr->lkey};
	struct ibv_send_wr *refused, request = {.sg_list = &part,
						.num_sge = 1,
						.opcode = IBV_WR_SEND,
						.send_flags = IBV_SEND_SIGNALED,
						.wr.ud = {ah, outgoing->qpn, UMAD_QKEY}};
	int error;

	if (!ah)
		return verbs_error();
	while (queues->slots[request.wr_id].ah)
		request.wr_id++;
	part.addr = (uintptr_t)queues->buffers[request.wr_id].packet;
	memcpy(queues->buffers[request.wr_id].packet, outgoing->packet, PEER_PACKET_SIZE);
	error = -abs(ibv_post_send(queues->qp, &request, &refused));
	if (error) {
		ibv_destroy_ah(ah);
		return error;
	}
	queues->slots[request.wr_id] = (struct send_slot){ah, lane};
	lane->posted++;
	return 0;
}

static struct outgoing *lane_take(struct lane *lane)
{
	struct outgoing *outgoing = STAILQ_FIRST(&lane->backlog);

	STAILQ_REMOVE_HEAD(&lane->backlog, link);
	lane->waiting--;
	return outgoing;
}

/* An error is logged once for each run of it. */
static void lane_run(struct peer_qp *qp, struct lane *lane)
{
	while (lane->waiting && lane->posted < lane->depth) {
		AUTO_FREE struct outgoing *outgoing = lane_take(lane);
		const int error = send_post(qp->queues, lane, outgoing);

		if (error && error != qp->queues->logged_error)
			acm_write(0, "%s: cannot send to peers: %s (errno %d)\n",
				  qp->endpoint->name, strerror(-error), -error);
		qp->queues->logged_error = error;
	}
}

bool peer_qp_send(struct peer_qp *qp, enum peer_lane lane, const struct ibv_ah_attr *target,
		  uint32_t qpn, const void *packet)
{
	struct outgoing *outgoing;

	if (!peer_qp_open(qp) || qp->queues->lanes[lane].waiting == MAX_BACKLOG)
		return false;
	outgoing = must(malloc(sizeof(*outgoing)));
	*outgoing = (struct outgoing){.target = *target, .qpn = qpn};
	memcpy(outgoing->packet, packet, PEER_PACKET_SIZE);
	STAILQ_INSERT_TAIL(&qp->queues->lanes[lane].backlog, outgoing, link);
	qp->queues->lanes[lane].waiting++;
	lane_run(qp, &qp->queues->lanes[lane]);
	return true;
}

static void send_complete(struct peer_qp *qp, const struct ibv_wc *done)
{
	struct send_slot *slot = &qp->queues->slots[done->wr_id];

	ibv_destroy_ah(slot->ah);
	slot->ah = NULL;
	slot->lane->posted--;
	if (done->status != IBV_WC_SUCCESS && done->status != IBV_WC_WR_FLUSH_ERR)
		acm_write(0, "%s: a send to peers failed with completion status %d\n",
			  qp->endpoint->name, done->status);
	if (done->status == IBV_WC_SUCCESS)
		lane_run(qp, slot->lane);
	else
		qp->queues->is_broken = true;
}

static int receive_post(struct peer_queues *queues, size_t index)
{
	struct buffer *buffer = &queues->buffers[index];
	struct ibv_sge part = {(uintptr_t)buffer, sizeof(*buffer), queues->mr->lkey};
	struct ibv_recv_wr *refused, request = {.wr_id = index, .sg_list = &part, .num_sge = 1};

	return -abs(ibv_post_recv(queues->qp, &request, &refused));
}

/* A packet that is of no use, such as our own multicast, gets a length of 0. */
static void receive_complete(struct peer_qp *qp, const struct ibv_wc *done,
			     struct datagram *datagram)
{
	struct peer_queues *queues = qp->queues;
	const struct buffer *buffer = &queues->buffers[done->wr_id];
	const bool is_own = gid_equal(&buffer->grh.sgid, &qp->endpoint->port->gid) &&
			    done->src_qp == queues->qp->qp_num;

	datagram->length = 0;
	if (done->status == IBV_WC_SUCCESS && done->wc_flags & IBV_WC_GRH &&
	    done->byte_len >= sizeof(buffer->grh) && !is_own) {
		datagram->sender =
			(struct sender){buffer->grh.sgid, done->src_qp, done->slid, done->sl};
		datagram->length = done->byte_len - sizeof(buffer->grh);
		memcpy(datagram->packet, buffer->packet, PEER_PACKET_SIZE);
	}
	/* An oversized packet fails one receive; a flush means that the queue pair has failed. */
	if (done->status == IBV_WC_WR_FLUSH_ERR || receive_post(queues, done->wr_id))
		queues->is_broken = true;
}

static void channel_readable(void *context)
{
	struct peer_qp *qp = context;
	struct ibv_cq *cq;
	void *unused;

	turn_begin();
	if (!ibv_get_cq_event(qp->queues->channel, &cq, &unused)) {
		ibv_ack_cq_events(cq, 1);
		qp->queues->is_broken |= ibv_req_notify_cq(cq, 0) != 0;
	} else if (errno != EAGAIN && errno != EINTR) {
		/* The adapter is gone, and its descriptor stays readable. */
		qp->queues->is_broken = true;
	}
	task_wake(qp->reader);
	turn_end();
}

/* A failure leaves its cause in errno. */
static bool queues_create(struct peer_queues *queues, struct ibv_context *verbs)
{
	struct ibv_qp_init_attr shape = {
		.qp_type = IBV_QPT_UD,
		.cap = {.max_send_wr = (uint32_t)queues->slot_count,
			.max_recv_wr = (uint32_t)(queues->buffer_count - queues->slot_count),
			.max_send_sge = 1,
			.max_recv_sge = 1},
	};
	const size_t size = queues->buffer_count * sizeof(struct buffer);

	if (!(queues->pd = ibv_alloc_pd(verbs)) ||
	    !(queues->channel = ibv_create_comp_channel(verbs)))
		return false;
	if (fcntl(queues->channel->fd, F_SETFL, O_NONBLOCK))
		return false;
	queues->cq = ibv_create_cq(verbs, (int)queues->buffer_count, NULL, queues->channel, 0);
	shape.send_cq = shape.recv_cq = queues->cq;
	if (!queues->cq || !(queues->qp = ibv_create_qp(queues->pd, &shape)))
		return false;
	queues->mr = ibv_reg_mr(queues->pd, queues->buffers, size, IBV_ACCESS_LOCAL_WRITE);
	if (!queues->mr) {
		errno = ENOMEM; /* also where a locked-memory limit of 0 gives EPERM */
		return false;
	}
	pinned_bytes += size;
	return true;
}

static int queues_start(struct peer_queues *queues, const struct acm_endpoint *endpoint)
{
	const struct acm_port *port = endpoint->port;
	const int index =
		ibv_get_pkey_index(port->dev->verbs, port->port_num, htobe16(endpoint->pkey));
	struct ibv_qp_attr state = {
		.qp_state = IBV_QPS_INIT,
		.qkey = UMAD_QKEY,
		.pkey_index = (uint16_t)index,
		.port_num = port->port_num,
	};
	int error;

	if (index < 0)
		return -ENOENT;
	error = ibv_modify_qp(queues->qp, &state,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	state.qp_state = IBV_QPS_RTR;
	if (!error)
		error = ibv_modify_qp(queues->qp, &state, IBV_QP_STATE);
	state.qp_state = IBV_QPS_RTS;
	if (!error)
		error = ibv_modify_qp(queues->qp, &state, IBV_QP_STATE | IBV_QP_SQ_PSN);
	for (size_t i = queues->slot_count; !error && i < queues->buffer_count; i++)
		error = receive_post(queues, i);
	if (!error)
		error = ibv_req_notify_cq(queues->cq, 0);
	return -abs(error);
}

static void queues_detach(struct peer_qp *qp)
{
	if (qp->queues->is_attached)
		ibv_detach_mcast(qp->queues->qp, &qp->group.grh.dgid, qp->group.dlid);
	qp->queues->is_attached = false;
}

static int queues_attach(struct peer_qp *qp)
{
	const int error = ibv_attach_mcast(qp->queues->qp, &qp->group.grh.dgid, qp->group.dlid);

	qp->queues->is_attached = !error;
	return -abs(error);
}

bool peer_qp_attach(struct peer_qp *qp, const struct ibv_ah_attr *group)
{
	if (!peer_qp_open(qp))
		return false;
	if (qp->queues->is_attached && qp->group.dlid == group->dlid)
		return true;
	/* Adapters know a group by its GID alone, so detaching afterwards would undo the attach. */
	queues_detach(qp);
	qp->group = *group;
	if (queues_attach(qp))
		qp->group.dlid = 0;
	return qp->queues->is_attached;
}

void peer_qp_close(struct peer_qp *qp)
{
	struct peer_queues *queues = qp->queues;

	if (!queues)
		return;
	if (queues->watch)
		acm_watch_free(queues->watch);
	queues_detach(qp);
	if (queues->qp)
		ibv_destroy_qp(queues->qp);
	ARRAY_FOREACH(slot, queues->slots, queues->slot_count)
		if (slot->ah)
			ibv_destroy_ah(slot->ah);
	ARRAY_FOREACH(lane, queues->lanes, LANE_COUNT)
		while (lane->waiting)
			free(lane_take(lane));
	if (queues->mr) {
		ibv_dereg_mr(queues->mr);
		pinned_bytes -= queues->buffer_count * sizeof(struct buffer);
	}
	if (queues->cq)
		ibv_destroy_cq(queues->cq);
	if (queues->channel)
		ibv_destroy_comp_channel(queues->channel);
	if (queues->pd)
		ibv_dealloc_pd(queues->pd);
	free(queues->buffers);
	free(queues);
	qp->queues = NULL;
}

static int qp_start(struct peer_qp *qp)
{
	struct peer_queues *queues = qp->queues;
	int error = queues_start(queues, qp->endpoint->acm);

	if (!error && qp->group.dlid)
		error = queues_attach(qp);
	if (!error && !(queues->watch = acm_watch_new(queues->channel->fd, channel_readable, qp)))
		error = -ENOMEM;
	return error;
}

/* With at most `limit` work requests in each direction. */
static int qp_make(struct peer_qp *qp, uint32_t limit)
{
	const size_t fixed_slots = (size_t)(LANE_COUNT - 1) * LANE_DEPTH;
	const size_t answers = MIN(settings.send_depth, MAX(limit, 2 * fixed_slots) - fixed_slots);
	const size_t slots = fixed_slots + answers;
	struct peer_queues *queues =
		must(calloc(1, sizeof(*queues) + slots * sizeof(struct send_slot)));
	bool is_created;
	int error;

	qp->queues = queues;
	queues->slot_count = slots;
	queues->buffer_count = slots + MIN(settings.recv_depth, limit);
	queues->buffers = must(calloc(queues->buffer_count, sizeof(*queues->buffers)));
	for (enum peer_lane lane = 0; lane < LANE_COUNT; lane++) {
		STAILQ_INIT(&queues->lanes[lane].backlog);
		queues->lanes[lane].depth = lane == LANE_ANSWERS ? answers : LANE_DEPTH;
	}
	is_created = queues_create(queues, qp->endpoint->port->acm->dev->verbs);
	error = is_created ? qp_start(qp) : verbs_error();
	if (!is_created || error)
		peer_qp_close(qp);
	return error;
}

static int qp_make_to_fit(struct peer_qp *qp)
{
	uint32_t limit = UINT32_MAX;
	struct ibv_device_attr device;
	struct rlimit lockable;

	if (!ibv_query_device(qp->endpoint->port->acm->dev->verbs, &device) &&
	    device.max_qp_wr > 0 && device.max_cqe > 1)
		limit = (uint32_t)MIN(device.max_qp_wr, device.max_cqe / 2);
	/* Once a quarter of the lockable memory is used, make the rest last for many endpoints. */
	if (getrlimit(RLIMIT_MEMLOCK, &lockable) || pinned_bytes <= lockable.rlim_cur / 4) {
		const int error = qp_make(qp, limit);

		if (error != -ENOMEM && error != -EINVAL)
			return error;
	}
	return qp_make(qp, MIN(limit, SMALL_DEPTH));
}

/* Peers can ask at any time, so the reader comes back for a queue pair that is in a group. */
static void qp_pause(struct peer_qp *qp)
{
	qp->retry_ms = turn_ms() + back_off_ms(++qp->failures);
	if (qp->group.dlid)
		task_wake_at(qp->reader, qp->retry_ms);
}

bool peer_qp_open(struct peer_qp *qp)
{
	int error;

	if (qp->queues || qp->state == ACM_QKEY_WITHHELD || turn_ms() < qp->retry_ms)
		return qp->queues != NULL;
	error = qp_make_to_fit(qp);
	if (error && error != qp->error)
		acm_write(
			0,
			"%s: cannot talk to peers (%s). Paths are confirmed with the SA, and only "
			"LIDs, GIDs, IPoIB neighbours and preloaded addresses resolve\n",
			qp->endpoint->name, strerror(-error));
	qp->error = error;
	if (!error) {
		qp->state = ACM_QKEY_SET;
		qp->failures = 0;
	} else if (error == -EPERM) {
		qp->state = ACM_QKEY_WITHHELD;
	} else {
		qp->state = ACM_QKEY_NO_QP;
		qp_pause(qp);
	}
	task_wake(qp->endpoint->reporter);
	return qp->queues != NULL;
}

bool peer_qp_receive(struct peer_qp *qp, struct datagram *datagram)
{
	if (!peer_qp_open(qp))
		return false;
	while (!qp->queues->is_broken) {
		struct ibv_wc done;
		const int count = ibv_poll_cq(qp->queues->cq, 1, &done);

		if (!count)
			return false;
		if (count < 0) {
			qp->queues->is_broken = true;
		} else if (done.wr_id < qp->queues->slot_count) {
			send_complete(qp, &done);
		} else {
			receive_complete(qp, &done, datagram);
			return true;
		}
	}
	acm_write(1, "%s: the queue pair failed; making another\n", qp->endpoint->name);
	peer_qp_close(qp);
	qp->error = -EIO;
	qp_pause(qp);
	return false;
}
