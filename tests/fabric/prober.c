/* Sends one probe from a host of the bed, and prints whether the far port answered. */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/umad_types.h>
#include <stdio.h>

#include "wire.h"

static struct {
	struct umad_packet probe;
	struct ibv_grh grh;
	struct umad_packet reply;
} packets = {.probe.mad_hdr = {.base_version = UMAD_BASE_VERSION,
			       .mgmt_class = UMAD_CLASS_SUBN_ADM,
			       .class_version = 1,
			       .method = UMAD_METHOD_GET}};

static void *require(void *object)
{
	if (!object)
		err(1, "verbs");
	return object;
}

/* The stand-in needs no memory keys, and no steps between a queue pair's states. */
static struct ibv_qp *qp_open(uint16_t pkey)
{
	struct ibv_device **devices = require(ibv_get_device_list(NULL));
	struct ibv_context *verbs = require(ibv_open_device(require(devices[0])));
	struct ibv_cq *cq = require(ibv_create_cq(verbs, 2, NULL, NULL, 0));
	struct ibv_qp_init_attr shape = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD, .cap = {1, 1, 1, 1, 0}};
	struct ibv_qp *qp = require(ibv_create_qp(require(ibv_alloc_pd(verbs)), &shape));
	struct ibv_qp_attr state = {.qp_state = IBV_QPS_RTS,
				    .qkey = UMAD_QKEY,
				    .pkey_index =
					    (uint16_t)ibv_get_pkey_index(verbs, 1, htobe16(pkey))};

	if (ibv_modify_qp(qp, &state, IBV_QP_STATE | IBV_QP_QKEY | IBV_QP_PKEY_INDEX))
		errx(1, "this port has no P_Key %#x", pkey);
	return qp;
}

int main(int argc, char **argv)
{
	struct ibv_ah_attr to = {.is_global = 1, .port_num = 1};

	if (argc != 4 || inet_pton(AF_INET6, argv[2], &to.grh.dgid) != 1)
		errx(2, "usage: prober LID GID PKEY");
	to.dlid = (uint16_t)strtoul(argv[1], NULL, 0);

	struct ibv_qp *qp = qp_open((uint16_t)strtoul(argv[3], NULL, 0));
	struct ibv_sge out = {(uintptr_t)&packets.probe, sizeof(packets.probe), 0};
	struct ibv_sge in = {(uintptr_t)&packets.grh, sizeof(packets.grh) + sizeof(packets.reply),
			     0};
	struct ibv_recv_wr receive = {.sg_list = &in, .num_sge = 1}, *bad_receive;
	struct ibv_send_wr *bad_send;
	struct ibv_send_wr send = {
		.sg_list = &out,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = {require(ibv_create_ah(qp->pd, &to)), MANAGEMENT_QPN, UMAD_QKEY}};
	struct ibv_wc done;

	if (ibv_post_recv(qp, &receive, &bad_receive) || ibv_post_send(qp, &send, &bad_send))
		errx(1, "cannot post");
	/* On this bed an answer is there as soon as the probe has been posted. */
	if (ibv_poll_cq(qp->recv_cq, 1, &done) < 1) {
		puts("silent");
		return 0;
	}
	if (done.status || done.slid != to.dlid || done.src_qp != MANAGEMENT_QPN ||
	    memcmp(&packets.grh.sgid, &to.grh.dgid, sizeof(to.grh.dgid)) ||
	    packets.reply.mad_hdr.method != UMAD_METHOD_GET_RESP)
		errx(1, "a wrong answer");
	puts("answered");
	return 0;
}
