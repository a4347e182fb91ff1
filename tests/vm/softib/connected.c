// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reliable connections. There are no packets: a request is a copy between two QPs, and succeeds
 * only while the LID, QP number and P_Key of each lead to the other. Otherwise it fails at once, as
 * it would on hardware after its retries.
 *
 * A request whose receiver is not ready stays queued, with those behind it, until that changes.
 */
#include "softib.h"

#define RECEIVER_NOT_READY (-1) /* beside the values of enum ib_wc_status */

struct send_request {
	struct list_head node;
	struct ib_send_wr wr; /* its pointers are not valid */
	struct ib_sge local[MAX_SGE];
	struct ib_sge remote; /* for IB_WR_REG_MR, only the key */
	int access;	      /* for IB_WR_REG_MR */
	u32 length;
	u8 inline_data[];
};

static u8 bounce[MAX_PAYLOAD];

static struct hca_port *port_of(struct soft_qp *qp)
{
	return to_hca_port(qp->ib.device, qp->port_num);
}

static u16 pkey_of(struct soft_qp *qp)
{
	return be16_to_cpu(port_of(qp)->port.pkeys[qp->pkey_index]);
}

/* The QP that would accept this one's packets, or NULL. */
static struct soft_qp *far_end(struct soft_qp *qp)
{
	struct hca_port *far = port_reached(port_of(qp), qp->dlid);
	struct soft_qp *peer;

	if (!far)
		return NULL;
	list_for_each_entry(peer, &far->hca->qps, node)
		if (peer->ib.qp_num == qp->dest_qp && peer->ib.qp_type == IB_QPT_RC &&
		    port_of(peer) == far && pkeys_match(pkey_of(qp), pkey_of(peer)))
			return peer;
	return NULL;
}

static bool is_write(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

static bool is_rdma(enum ib_wr_opcode opcode)
{
	return is_write(opcode) || opcode == IB_WR_RDMA_READ;
}

static bool is_send(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_SEND || opcode == IB_WR_SEND_WITH_IMM ||
	       opcode == IB_WR_SEND_WITH_INV;
}

/* ---- Carrying requests out ---- */

static bool copy_between(struct soft_qp *from, const struct ib_sge *source, int source_count,
			 struct soft_qp *to, const struct ib_sge *target, int target_count,
			 u32 length)
{
	u32 done, n;

	for (done = 0; done < length; done += n) {
		n = min_t(u32, length - done, sizeof(bounce));
		if (copy_list(from, source, source_count, done, bounce, n, FROM_MEMORY) ||
		    copy_list(to, target, target_count, done, bounce, n, TO_MEMORY))
			return false;
	}
	return true;
}

static bool copy_to_peer(struct soft_qp *qp, struct send_request *req, struct soft_qp *peer,
			 const struct ib_sge *target, int count)
{
	if (req->wr.send_flags & IB_SEND_INLINE)
		return !copy_list(peer, target, count, 0, req->inline_data, req->length, TO_MEMORY);
	return copy_between(qp, req->local, req->wr.num_sge, peer, target, count, req->length);
}

static bool access_peer(struct soft_qp *qp, struct send_request *req, struct soft_qp *peer)
{
	if (!req->length)
		return true;
	if (is_write(req->wr.opcode))
		return region_allows(peer, req->remote.lkey, IB_ACCESS_REMOTE_WRITE) &&
		       copy_to_peer(qp, req, peer, &req->remote, 1);
	return region_allows(peer, req->remote.lkey, IB_ACCESS_REMOTE_READ) &&
	       copy_between(peer, &req->remote, 1, qp, req->local, req->wr.num_sge, req->length);
}

static enum ib_wc_status complete_receive(struct soft_qp *qp, struct send_request *req,
					  struct soft_qp *peer)
{
	const enum ib_wr_opcode opcode = req->wr.opcode;
	const struct receive_request *receive = take_receive(peer);
	struct ib_wc wc = {
		.wr_id = receive->wr_id,
		.qp = &peer->ib,
		.opcode = is_send(opcode) ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM,
		.byte_len = req->length,
	};

	if (opcode == IB_WR_SEND_WITH_INV) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = req->wr.ex.invalidate_rkey;
		set_region_access(peer, wc.ex.invalidate_rkey, 0);
	} else if (opcode != IB_WR_SEND) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = req->wr.ex.imm_data;
	}
	if (is_send(opcode) && !copy_to_peer(qp, req, peer, receive->sge, receive->num_sge))
		wc.status = IB_WC_LOC_LEN_ERR;
	add_completion(peer->ib.recv_cq, &wc, 0, req->wr.send_flags & IB_SEND_SOLICITED);
	return wc.status ? IB_WC_REM_INV_REQ_ERR : IB_WC_SUCCESS;
}

static int transfer(struct soft_qp *qp, struct send_request *req)
{
	const enum ib_wr_opcode opcode = req->wr.opcode;
	const bool needs_receive = is_send(opcode) || opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	struct soft_qp *peer = far_end(qp);

	if (peer && peer->state == IB_QPS_INIT)
		return RECEIVER_NOT_READY;
	if (!peer || (peer->state != IB_QPS_RTR && peer->state != IB_QPS_RTS) ||
	    far_end(peer) != qp)
		return IB_WC_RETRY_EXC_ERR;
	if (needs_receive && !peer->count)
		return RECEIVER_NOT_READY;
	if (is_rdma(opcode) && !access_peer(qp, req, peer))
		return IB_WC_REM_ACCESS_ERR;
	return needs_receive ? complete_receive(qp, req, peer) : IB_WC_SUCCESS;
}

static int execute(struct soft_qp *qp, struct send_request *req)
{
	if (qp->state == IB_QPS_ERR)
		return IB_WC_WR_FLUSH_ERR;
	if (req->wr.opcode == IB_WR_REG_MR)
		set_region_access(qp, req->remote.lkey, req->access);
	else if (req->wr.opcode == IB_WR_LOCAL_INV)
		set_region_access(qp, req->wr.ex.invalidate_rkey, 0);
	else
		return transfer(qp, req);
	return IB_WC_SUCCESS;
}

static enum ib_wc_opcode completion_opcode(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_REG_MR:
		return IB_WC_REG_MR;
	case IB_WR_LOCAL_INV:
		return IB_WC_LOCAL_INV;
	case IB_WR_RDMA_READ:
		return IB_WC_RDMA_READ;
	default:
		return is_write(opcode) ? IB_WC_RDMA_WRITE : IB_WC_SEND;
	}
}

static void run_queue(struct soft_qp *qp)
{
	struct send_request *req, *next;

	list_for_each_entry_safe(req, next, &qp->sends, node) {
		const int status = execute(qp, req);
		const struct ib_wc wc = {
			.wr_id = req->wr.wr_id,
			.qp = &qp->ib,
			.opcode = completion_opcode(req->wr.opcode),
			.status = status,
			.byte_len = req->length,
		};

		if (status == RECEIVER_NOT_READY)
			return;
		complete_send(qp, &wc, req->wr.send_flags);
		if (status != IB_WC_SUCCESS) {
			qp->state = IB_QPS_ERR;
			flush_receives(qp);
		}
		list_del(&req->node);
		kfree(req);
	}
}

void rc_resume(struct soft_qp *qp)
{
	struct soft_qp *peer;

	if (qp->ib.qp_type != IB_QPT_RC)
		return;
	run_queue(qp);
	peer = far_end(qp);
	if (peer)
		run_queue(peer);
}

void rc_forget_sends(struct soft_qp *qp)
{
	struct send_request *req, *next;

	list_for_each_entry_safe(req, next, &qp->sends, node)
		kfree(req);
	INIT_LIST_HEAD(&qp->sends);
}

/* ---- Posting them ---- */

/* Inline data needs no region, and its owner may reuse the buffer as soon as it has posted. */
static int take_inline_data(struct soft_qp *qp, struct send_request *req)
{
	u8 *into = req->inline_data;
	int i;

	for (i = 0; i < req->wr.num_sge; into += req->local[i++].length) {
		const struct ib_sge *part = &req->local[i];

		if (!qp->user)
			memcpy(into, (void *)(uintptr_t)part->addr, part->length);
		else if (copy_from_user(into, u64_to_user_ptr(part->addr), part->length))
			return -EFAULT;
	}
	return 0;
}

static struct send_request *copy_request(struct soft_qp *qp, const struct ib_send_wr *wr)
{
	const bool has_data = is_send(wr->opcode) || is_rdma(wr->opcode);
	const bool is_inline = has_data && (wr->send_flags & IB_SEND_INLINE);
	const int count = has_data ? wr->num_sge : 0;
	struct send_request *req;
	u64 length = 0;
	int i;

	if ((!has_data && wr->opcode != IB_WR_REG_MR && wr->opcode != IB_WR_LOCAL_INV) ||
	    count > MAX_SGE)
		return ERR_PTR(-EINVAL);
	for (i = 0; i < count; i++)
		length += wr->sg_list[i].length;
	if (length > (is_inline ? MAX_PAYLOAD : MAX_MESSAGE))
		return ERR_PTR(-EINVAL);
	req = kzalloc(struct_size(req, inline_data, is_inline ? length : 0), GFP_ATOMIC);
	if (!req)
		return ERR_PTR(-ENOMEM);
	req->wr = *wr;
	req->wr.num_sge = count;
	req->length = length;
	for (i = 0; i < count; i++)
		req->local[i] = wr->sg_list[i];
	if (is_rdma(wr->opcode))
		req->remote = (struct ib_sge){rdma_wr(wr)->remote_addr, length, rdma_wr(wr)->rkey};
	if (wr->opcode == IB_WR_REG_MR) {
		req->remote.lkey = reg_wr(wr)->key;
		req->access = reg_wr(wr)->access;
	}
	if (is_inline && take_inline_data(qp, req)) {
		kfree(req);
		return ERR_PTR(-EFAULT);
	}
	return req;
}

/* Takes subnet_lock itself, since reading a program's inline data may sleep. */
int rc_post_send(struct soft_qp *qp, const struct ib_send_wr *wr)
{
	struct send_request *req = copy_request(qp, wr);
	unsigned long flags;
	int err;

	if (IS_ERR(req))
		return PTR_ERR(req);
	spin_lock_irqsave(&subnet_lock, flags);
	err = take_send_slot(qp);
	if (err) {
		kfree(req);
	} else {
		list_add_tail(&req->node, &qp->sends);
		run_queue(qp);
	}
	spin_unlock_irqrestore(&subnet_lock, flags);
	return err;
}
