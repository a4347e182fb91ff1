/* Verbs resources, bounded send queues and completions. */
#include "peer_qp.h"

#include <fcntl.h>
#include <sys/resource.h>

enum {
	MULTICAST_QPN = 0xffffff,
	MULTICAST_DEPTH = 32,
	MAX_BACKLOG = 2048, /* packets in each lane */
	PEER_HANDLES = 64,
	SMALL_RECV_DEPTH = 64,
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

struct link {
	struct link_config config;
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
	bool is_attached;
	bool is_broken;
	bool is_closing;
	struct handle *peers[PEER_HANDLES];
};

static size_t pinned_bytes; /* by all links */

static int verbs_error(void)
{
	return errno ? -errno : -EIO;
}

static struct handle *handle_new(struct link *link, const struct ibv_ah_attr *target)
{
	struct handle *handle = malloc(sizeof(*handle));

	if (!handle)
		return NULL;
	*handle = (struct handle){.target = *target, .uses = 1};
	handle->ah = ibv_create_ah(link->pd, &handle->target);
	if (handle->ah)
		return handle;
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

static int outgoing_post(struct link *link, struct outgoing *outgoing, size_t slot)
{
	uint8_t *packet = link->buffers[slot].packet;
	struct ibv_sge part = {(uintptr_t)packet, PEER_PACKET_SIZE, link->mr->lkey};
	struct ibv_send_wr *refused,
		request = {
			.wr_id = slot,
			.sg_list = &part,
			.num_sge = 1,
			.opcode = IBV_WR_SEND,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.ud = {outgoing->handle->ah, outgoing->qpn, PEER_QKEY},
		};

	memcpy(packet, outgoing->packet, PEER_PACKET_SIZE);
	return -ibv_post_send(link->qp, &request, &refused);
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

static void lane_run(struct link *link, struct lane *lane)
{
	struct outgoing *outgoing;
	size_t slot = 0;

	while (lane->posted < lane->depth && (outgoing = lane_take(lane))) {
		while (link->sending[slot])
			slot++;
		if (outgoing_post(link, outgoing, slot)) {
			outgoing_free(outgoing);
			continue;
		}
		link->sending[slot] = outgoing;
		lane->posted++;
	}
}

static void lane_send(struct link *link, struct lane *lane, struct handle *handle, uint32_t qpn,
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
	lane_run(link, lane);
}

void link_multicast(struct link *link, const struct peer_message *message)
{
	if (link->is_attached && link->multicasts.waiting < MAX_BACKLOG)
		lane_send(link, &link->multicasts, link->group, MULTICAST_QPN, message);
}

static bool target_equal(const struct ibv_ah_attr *a, const struct ibv_ah_attr *b)
{
	return gid_equal(&a->grh.dgid, &b->grh.dgid) && a->dlid == b->dlid && a->sl == b->sl &&
	       a->src_path_bits == b->src_path_bits && a->static_rate == b->static_rate;
}

void link_unicast(struct link *link, const struct ibv_ah_attr *peer, uint32_t qpn,
		  const struct peer_message *message)
{
	const union ibv_gid *gid = &peer->grh.dgid;
	struct handle **kept = &link->peers[hash_bytes(gid, sizeof(*gid)) % PEER_HANDLES];

	if (link->unicasts.waiting >= MAX_BACKLOG)
		return;
	if (!*kept || !target_equal(&(*kept)->target, peer)) {
		struct handle *handle = handle_new(link, peer);

		/* Without a new handle, this peer's old one stays in use. */
		if (handle) {
			handle_release(*kept);
			*kept = handle;
		}
	}
	if (*kept && gid_equal(&(*kept)->target.grh.dgid, gid))
		lane_send(link, &link->unicasts, *kept, qpn, message);
}

static void link_detach(struct link *link)
{
	if (link->is_attached)
		ibv_detach_mcast(link->qp, &link->group->target.grh.dgid, link->group->target.dlid);
	link->is_attached = false;
}

int link_attach(struct link *link, const struct ibv_ah_attr *group)
{
	struct handle *handle;
	int error;

	if (link->is_attached && target_equal(&link->group->target, group))
		return 0;
	handle = handle_new(link, group);
	if (!handle)
		return verbs_error();
	/* Adapters know a group by its GID alone, so detaching afterwards would undo the attach. */
	link_detach(link);
	handle_release(link->group);
	link->group = handle;
	error = ibv_attach_mcast(link->qp, &group->grh.dgid, group->dlid);
	link->is_attached = !error;
	return -abs(error);
}

static int receive_post(struct link *link, size_t index)
{
	struct buffer *buffer = &link->buffers[index];
	struct ibv_sge part = {(uintptr_t)buffer, sizeof(*buffer), link->mr->lkey};
	struct ibv_recv_wr *refused, request = {.wr_id = index, .sg_list = &part, .num_sge = 1};

	return -abs(ibv_post_recv(link->qp, &request, &refused));
}

static void receive_complete(struct link *link, const struct ibv_wc *done)
{
	const struct buffer *buffer = &link->buffers[done->wr_id];

	if (done->status == IBV_WC_SUCCESS && done->wc_flags & IBV_WC_GRH &&
	    done->byte_len >= sizeof(buffer->grh) && !link->is_closing) {
		const struct sender sender = {buffer->grh.sgid, done->src_qp, done->slid, done->sl,
					      done->dlid_path_bits};

		link->config.received(link->config.context, &sender, buffer->packet,
				      done->byte_len - sizeof(buffer->grh));
	}
	/* An oversized packet fails one receive; a flush means that the queue pair has failed. */
	if (done->status == IBV_WC_WR_FLUSH_ERR || receive_post(link, done->wr_id))
		link->is_broken = true;
}

static void send_complete(struct link *link, const struct ibv_wc *done)
{
	struct outgoing *outgoing = link->sending[done->wr_id];
	struct lane *lane = outgoing->lane;

	link->sending[done->wr_id] = NULL;
	lane->posted--;
	outgoing_free(outgoing);
	if (done->status == IBV_WC_SUCCESS)
		lane_run(link, lane);
	else
		link->is_broken = true;
}

/* Returns true if there may be more. */
static bool link_poll(struct link *link)
{
	struct ibv_wc batch[POLL_BATCH];
	const int count = ibv_poll_cq(link->cq, POLL_BATCH, batch);

	link->is_broken |= count < 0;
	for (int i = 0; i < count; i++)
		if (batch[i].wr_id < link->send_slots)
			send_complete(link, &batch[i]);
		else
			receive_complete(link, &batch[i]);
	return count == POLL_BATCH && !link->is_broken;
}

static void link_drain(void *context)
{
	struct link *link = context;
	int batches = 0;

	while (link_poll(link))
		if (++batches == BATCHES_PER_TURN) {
			acm_timer_start(link->resume, 0);
			return;
		}
	if (link->is_broken)
		link->config.broken(link->config.context);
}

static void link_notified(void *context)
{
	struct link *link = context;
	struct ibv_cq *cq;
	void *unused;

	if (!ibv_get_cq_event(link->channel, &cq, &unused)) {
		ibv_ack_cq_events(cq, 1);
		link->is_broken |= ibv_req_notify_cq(cq, 0) != 0;
	} else if (errno != EAGAIN && errno != EINTR) {
		link->is_broken = true; /* the adapter is gone, and its descriptor stays readable */
	}
	link_drain(link);
}

static int queues_create(struct link *link)
{
	struct ibv_qp_init_attr shape = {
		.qp_type = IBV_QPT_UD,
		.cap = {.max_send_wr = (uint32_t)link->send_slots,
			.max_recv_wr = link->config.recv_depth,
			.max_send_sge = 1,
			.max_recv_sge = 1},
	};
	struct ibv_context *verbs = link->config.verbs;
	const size_t size = link->buffer_count * sizeof(struct buffer);

	if (!(link->pd = ibv_alloc_pd(verbs)) || !(link->channel = ibv_create_comp_channel(verbs)))
		return verbs_error();
	if (fcntl(link->channel->fd, F_SETFL, O_NONBLOCK))
		return -errno;
	link->cq = ibv_create_cq(verbs, (int)link->buffer_count, link, link->channel, 0);
	shape.send_cq = shape.recv_cq = link->cq;
	if (!link->cq || !(link->qp = ibv_create_qp(link->pd, &shape)))
		return verbs_error();
	link->mr = ibv_reg_mr(link->pd, link->buffers, size, IBV_ACCESS_LOCAL_WRITE);
	if (!link->mr)
		return -ENOMEM; /* also where a locked-memory limit of 0 gives EPERM */
	pinned_bytes += size;
	return 0;
}

static int queues_start(struct link *link)
{
	const struct link_config *config = &link->config;
	const int index =
		ibv_get_pkey_index(config->verbs, config->port_number, htobe16(config->pkey));
	struct ibv_qp_attr state = {
		.qp_state = IBV_QPS_INIT,
		.qkey = PEER_QKEY,
		.pkey_index = (uint16_t)index,
		.port_num = config->port_number,
	};
	int error;

	if (index < 0)
		return -ENOENT;
	error = ibv_modify_qp(link->qp, &state,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	state.qp_state = IBV_QPS_RTR;
	if (!error)
		error = ibv_modify_qp(link->qp, &state, IBV_QP_STATE);
	state.qp_state = IBV_QPS_RTS;
	if (!error)
		error = ibv_modify_qp(link->qp, &state, IBV_QP_STATE | IBV_QP_SQ_PSN);
	for (size_t i = link->send_slots; !error && i < link->buffer_count; i++)
		error = receive_post(link, i);
	if (!error)
		error = ibv_req_notify_cq(link->cq, 0);
	return -abs(error);
}

static int link_create(const struct link_config *config, struct link **opened)
{
	struct link *link = calloc(1, sizeof(*link));
	int error = -ENOMEM;

	if (!link)
		return error;
	link->config = *config;
	link->multicasts.depth = MULTICAST_DEPTH;
	link->unicasts.depth = config->send_depth;
	STAILQ_INIT(&link->multicasts.backlog);
	STAILQ_INIT(&link->unicasts.backlog);
	link->send_slots = MULTICAST_DEPTH + config->send_depth;
	link->buffer_count = link->send_slots + config->recv_depth;
	link->buffers = calloc(link->buffer_count, sizeof(*link->buffers));
	link->sending = calloc(link->send_slots, sizeof(struct outgoing *));
	link->resume = acm_timer_new(link_drain, link);
	if (link->buffers && link->sending && link->resume)
		error = queues_create(link);
	if (!error)
		error = queues_start(link);
	if (!error && !(link->watch = acm_watch_new(link->channel->fd, link_notified, link)))
		error = -ENOMEM;
	if (error)
		link_close(link);
	else
		*opened = link;
	return error;
}

int link_open(const struct link_config *config, struct link **opened)
{
	struct link_config small = *config;
	struct rlimit lockable;

	small.recv_depth = MIN(config->recv_depth, SMALL_RECV_DEPTH);
	small.send_depth = MIN(config->send_depth, SMALL_RECV_DEPTH);
	/* Once a quarter of the lockable memory is used, make the rest last for many endpoints. */
	if (getrlimit(RLIMIT_MEMLOCK, &lockable) || pinned_bytes <= lockable.rlim_cur / 4) {
		const int error = link_create(config, opened);

		if (error != -ENOMEM && error != -EINVAL)
			return error;
	}
	return link_create(&small, opened);
}

static void link_flush(struct link *link)
{
	link->is_closing = true;
	for (int waited = 0;
	     link->multicasts.posted && !link->is_broken && waited < CLOSING_WAIT_MS; waited++)
		if (!link_poll(link) && link->multicasts.posted)
			usleep(1000);
}

void link_close(struct link *link)
{
	link_flush(link);
	if (link->watch)
		acm_watch_free(link->watch);
	if (link->resume)
		acm_timer_free(link->resume);
	link_detach(link);
	if (link->qp)
		ibv_destroy_qp(link->qp);
	for (size_t slot = 0; link->sending && slot < link->send_slots; slot++)
		outgoing_free(link->sending[slot]);
	while (link->multicasts.waiting)
		outgoing_free(lane_take(&link->multicasts));
	while (link->unicasts.waiting)
		outgoing_free(lane_take(&link->unicasts));
	for (size_t i = 0; i < PEER_HANDLES; i++)
		handle_release(link->peers[i]);
	handle_release(link->group);
	if (link->mr) {
		ibv_dereg_mr(link->mr);
		pinned_bytes -= link->buffer_count * sizeof(struct buffer);
	}
	if (link->cq)
		ibv_destroy_cq(link->cq);
	if (link->channel)
		ibv_destroy_comp_channel(link->channel);
	if (link->pd)
		ibv_dealloc_pd(link->pd);
	free(link->sending);
	free(link->buffers);
	free(link);
}

uint32_t link_qpn(const struct link *link)
{
	return link->qp->qp_num;
}
