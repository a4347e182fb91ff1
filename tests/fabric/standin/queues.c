/*
 * UD queue pairs. A completion queue is a socket on which the bridge delivers datagrams, plus a
 * list of finished sends. A completion channel is an epoll set of such sockets.
 */
#include <endian.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "standin.h"

enum {
	QPN_COUNT = 0xfffffd,
	FIRST_QPN = 2
};

struct address_handle {
	struct ibv_ah verbs;
	struct ibv_ah_attr attr;
};

struct finished_send {
	TAILQ_ENTRY(finished_send) link;
	struct queue_pair *qp;
	uint64_t id;
};

struct completion_queue {
	struct ibv_cq verbs;
	int reader, writer;
	TAILQ_HEAD(, finished_send) sends;
};

struct receive {
	uint64_t id;
	struct ibv_sge buffer;
};

struct queue_pair {
	struct ibv_qp verbs;
	LIST_ENTRY(queue_pair) link;
	struct ibv_qp_cap cap;
	bool signals_all;
	uint16_t pkey_index;
	uint32_t qkey, sends;
	uint64_t taken, posted;
	struct receive receives[];
};

#define CQ(pointer) CONTAINER_OF(pointer, struct completion_queue, verbs)
#define QP(pointer) CONTAINER_OF(pointer, struct queue_pair, verbs)
#define AH(pointer) CONTAINER_OF(pointer, struct address_handle, verbs)

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct address_handle *ah = malloc(sizeof(*ah));

	if (!ah)
		return NULL;
	*ah = (struct address_handle){{pd->context, pd, 0}, *attr};
	return &ah->verbs;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	free(AH(ah));
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *verbs)
{
	AUTO_CLOSE int fd = epoll_create1(EPOLL_CLOEXEC);
	struct ibv_comp_channel *channel = fd < 0 ? NULL : malloc(sizeof(*channel));

	if (channel)
		*channel = (struct ibv_comp_channel){verbs, take_fd(&fd), 0};
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	free(channel);
	return 0;
}

static int cq_watch(struct ibv_cq *cq, int operation, uint32_t events)
{
	struct epoll_event event = {events | EPOLLONESHOT, {.ptr = cq}};

	return cq->channel && epoll_ctl(cq->channel->fd, operation, CQ(cq)->reader, &event) ? errno
											    : 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *verbs, int size, void *user,
			     struct ibv_comp_channel *channel, UNUSED int vector)
{
	struct completion_queue *cq = malloc(sizeof(*cq));
	int pair[2];

	if (!cq || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair)) {
		free(cq);
		return NULL;
	}
	*cq = (struct completion_queue){
		.verbs = {.context = verbs, .channel = channel, .cq_context = user, .cqe = size},
		.reader = pair[0],
		.writer = pair[1]};
	TAILQ_INIT(&cq->sends);
	cq_watch(&cq->verbs, EPOLL_CTL_ADD, 0);
	return &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	cq_watch(cq, EPOLL_CTL_DEL, 0);
	close(CQ(cq)->reader);
	close(CQ(cq)->writer);
	free(CQ(cq));
	return 0;
}

static int cq_arm(struct ibv_cq *cq, UNUSED int solicited_only)
{
	return cq_watch(cq, EPOLL_CTL_MOD, EPOLLIN);
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **user)
{
	const int timeout = fcntl(channel->fd, F_GETFL) & O_NONBLOCK ? 0 : -1;
	struct epoll_event event;
	int count;

	do
		count = epoll_wait(channel->fd, &event, 1, timeout);
	while (count < 0 && errno == EINTR);
	if (count == 0)
		errno = EAGAIN;
	if (count <= 0)
		return -1;
	*cq = event.data.ptr;
	*user = (*cq)->cq_context;
	return 0;
}

void ibv_ack_cq_events(UNUSED struct ibv_cq *cq, UNUSED unsigned int count)
{
}

static int qp_command(struct ibv_qp *qp, enum command_type type, const union ibv_gid *mgid,
		      uint16_t mlid, int passed)
{
	struct command command = {.type = type, .qpn = qp->qp_num, .mlid = mlid};

	if (mgid)
		command.mgid = *mgid;
	return -wire_send(qp->context->cmd_fd, &command, COMMAND_HEADER, passed, 0);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct context *context = context_of(pd->context);
	struct queue_pair *qp =
		calloc(1, sizeof(*qp) + init->cap.max_recv_wr * sizeof(struct receive));

	if (!qp)
		return NULL;
	qp->verbs = (struct ibv_qp){.context = pd->context,
				    .qp_context = init->qp_context,
				    .pd = pd,
				    .send_cq = init->send_cq,
				    .recv_cq = init->recv_cq,
				    .qp_num = FIRST_QPN + ++context->page->last_qpn % QPN_COUNT,
				    .qp_type = init->qp_type};
	qp->cap = init->cap;
	qp->signals_all = init->sq_sig_all;
	errno = init->qp_type != IBV_QPT_UD ? EOPNOTSUPP
					    : qp_command(&qp->verbs, COMMAND_CREATE_QP, NULL, 0,
							 CQ(init->recv_cq)->writer);
	if (errno) {
		free(qp);
		return NULL;
	}
	pthread_mutex_lock(&pd->context->mutex);
	LIST_INSERT_HEAD(&context->queue_pairs, qp, link);
	pthread_mutex_unlock(&pd->context->mutex);
	return &qp->verbs;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	qp_command(qp, COMMAND_DESTROY_QP, NULL, 0, -1);
	pthread_mutex_lock(&qp->context->mutex);
	LIST_REMOVE(QP(qp), link);
	QUEUE_FOREACH_SAFE(send, &CQ(qp->send_cq)->sends, link) {
		if (send->qp != QP(qp))
			continue;
		TAILQ_REMOVE(&CQ(qp->send_cq)->sends, send, link);
		free(send);
	}
	pthread_mutex_unlock(&qp->context->mutex);
	free(QP(qp));
	return 0;
}

/* Any Q_Key is granted: the privilege that it takes is a matter for the guest bed. */
int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (mask & IBV_QP_PKEY_INDEX && attr->pkey_index >= PKEY_COUNT)
		return errno = EINVAL;
	if (mask & IBV_QP_STATE)
		qp->state = attr->qp_state;
	if (mask & IBV_QP_PKEY_INDEX)
		QP(qp)->pkey_index = attr->pkey_index;
	if (mask & IBV_QP_QKEY)
		QP(qp)->qkey = attr->qkey;
	if (qp->state == IBV_QPS_RESET)
		QP(qp)->taken = QP(qp)->posted;
	return 0;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *mgid, uint16_t mlid)
{
	return mlid < FIRST_MULTICAST_LID ? EINVAL : qp_command(qp, COMMAND_ATTACH, mgid, mlid, -1);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *mgid, uint16_t mlid)
{
	return qp_command(qp, COMMAND_DETACH, mgid, mlid, -1);
}

static int send_finish(struct queue_pair *qp, uint64_t id)
{
	struct completion_queue *cq = CQ(qp->verbs.send_cq);
	struct finished_send *send = malloc(sizeof(*send));

	if (!send)
		return ENOMEM;
	*send = (struct finished_send){.qp = qp, .id = id};
	TAILQ_INSERT_TAIL(&cq->sends, send, link);
	qp->sends++;
	/* Only a wake-up. If the socket is full, its reader wakes anyway. */
	wire_send(cq->writer, "", 1, -1, 0);
	return 0;
}

static int send_transmit(struct queue_pair *qp, const struct command *command)
{
	struct datagram reply;

	if (command->datagram.dest_qp != MANAGEMENT_QPN)
		return wire_send(qp->verbs.context->cmd_fd, command,
				 COMMAND_HEADER + DATAGRAM_HEADER + command->datagram.length, -1,
				 0);
	if (probe_answer(context_of(qp->verbs.context), &command->datagram, &reply))
		wire_send(CQ(qp->verbs.recv_cq)->writer, &reply, DATAGRAM_HEADER + reply.length, -1,
			  0);
	return 0;
}

static int send_post(struct queue_pair *qp, const struct ibv_send_wr *work)
{
	const struct port_state port = port_read(qp->verbs.context);
	const struct ibv_ah_attr *to = &AH(work->wr.ud.ah)->attr;
	const uint32_t qkey = work->wr.ud.remote_qkey;
	struct command command = {.type = COMMAND_SEND};

	if (qp->verbs.state != IBV_QPS_RTS || work->num_sge != 1 ||
	    work->sg_list->length > PAYLOAD_MAX)
		return EINVAL;
	if (qp->sends >= qp->cap.max_send_wr)
		return ENOMEM;
	command.datagram = (struct datagram){.dest_qp = work->wr.ud.remote_qpn,
					     .source_qp = qp->verbs.qp_num,
					     .qkey = qkey >> 31 ? qp->qkey : qkey,
					     .dlid = to->dlid,
					     .slid = port.attr.lid,
					     .pkey = be16toh(port.pkeys[qp->pkey_index]),
					     .length = (uint16_t)work->sg_list->length,
					     .sl = to->sl,
					     .has_grh = to->is_global,
					     .grh = {.sgid = port.gid, .dgid = to->grh.dgid}};
	memcpy(command.datagram.payload, (void *)work->sg_list->addr, work->sg_list->length);

	const int error = send_transmit(qp, &command);

	if (error || !(qp->signals_all || work->send_flags & IBV_SEND_SIGNALED))
		return -error;
	return send_finish(qp, work->wr_id);
}

static int sends_post(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **bad)
{
	int error = 0;

	pthread_mutex_lock(&qp->context->mutex);
	while (work && !(error = send_post(QP(qp), work)))
		work = work->next;
	pthread_mutex_unlock(&qp->context->mutex);
	if (work)
		*bad = work;
	return error;
}

static int receives_post(struct ibv_qp *verbs, struct ibv_recv_wr *work, struct ibv_recv_wr **bad)
{
	struct queue_pair *qp = QP(verbs);

	pthread_mutex_lock(&verbs->context->mutex);
	for (; work && qp->posted - qp->taken < qp->cap.max_recv_wr; work = work->next)
		qp->receives[qp->posted++ % qp->cap.max_recv_wr] =
			(struct receive){work->wr_id, *work->sg_list};
	pthread_mutex_unlock(&verbs->context->mutex);
	if (work)
		*bad = work;
	return work ? ENOMEM : 0;
}

static bool qp_accepts(const struct queue_pair *qp, const struct datagram *datagram)
{
	const uint16_t pkey = be16toh(port_read(qp->verbs.context).pkeys[qp->pkey_index]);

	return qp->verbs.qp_num == datagram->dest_qp && qp->qkey == datagram->qkey &&
	       (qp->verbs.state == IBV_QPS_RTR || qp->verbs.state == IBV_QPS_RTS) &&
	       pkeys_match(pkey, datagram->pkey) && qp->taken != qp->posted;
}

static bool datagram_receive(struct context *context, const struct datagram *datagram,
			     struct ibv_wc *completion)
{
	const uint32_t size = sizeof(datagram->grh) + datagram->length;
	struct queue_pair *qp;

	LIST_FOREACH(qp, &context->queue_pairs, link)
		if (qp_accepts(qp, datagram))
			break;
	if (!qp)
		return false;

	const struct receive *receive = &qp->receives[qp->taken++ % qp->cap.max_recv_wr];

	*completion = (struct ibv_wc){.wr_id = receive->id,
				      .opcode = IBV_WC_RECV,
				      .byte_len = size,
				      .qp_num = qp->verbs.qp_num,
				      .src_qp = datagram->source_qp,
				      .wc_flags = datagram->has_grh ? IBV_WC_GRH : 0,
				      .slid = datagram->slid,
				      .sl = datagram->sl};
	if (size > receive->buffer.length)
		completion->status = IBV_WC_LOC_LEN_ERR;
	else
		memcpy((void *)receive->buffer.addr,
		       (const char *)datagram + offsetof(struct datagram, grh), size);
	return true;
}

static int cq_poll(struct ibv_cq *verbs, int room, struct ibv_wc *completions)
{
	struct completion_queue *cq = CQ(verbs);
	struct datagram datagram;
	ssize_t length;
	int count = 0;

	pthread_mutex_lock(&verbs->context->mutex);
	QUEUE_FOREACH_SAFE(send, &cq->sends, link) {
		if (count == room)
			break;
		completions[count++] = (struct ibv_wc){
			.wr_id = send->id, .opcode = IBV_WC_SEND, .qp_num = send->qp->verbs.qp_num};
		send->qp->sends--;
		TAILQ_REMOVE(&cq->sends, send, link);
		free(send);
	}
	while (count < room && (length = read(cq->reader, &datagram, sizeof(datagram))) > 0)
		if (length >= (ssize_t)DATAGRAM_HEADER)
			count += datagram_receive(context_of(verbs->context), &datagram,
						  &completions[count]);
	pthread_mutex_unlock(&verbs->context->mutex);
	return count;
}

const struct ibv_context_ops queue_operations = {.poll_cq = cq_poll,
						 .req_notify_cq = cq_arm,
						 .post_send = sends_post,
						 .post_recv = receives_post};
