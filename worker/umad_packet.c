#include "worker/umad_packet.h"

enum {
	GENERAL_SERVICES_QP = 1
};

enum umad_packet_kind umad_packet_classify(const struct umad_packet *packet, size_t size,
					   uint16_t sm_lid)
{
	const struct umad_hdr *header = &packet->mad.mad_hdr;

	if (size < sizeof(packet->umad) + sizeof(*header))
		return UMAD_PACKET_NOISE;
	if (packet->umad.status)
		return header->method & UMAD_METHOD_RESP_MASK ? UMAD_PACKET_NOISE
							      : UMAD_PACKET_UNANSWERED;
	if (size < sizeof(packet->umad) + SA_HEADER_SIZE ||
	    be16toh(packet->umad.addr.lid) != sm_lid || header->base_version != UMAD_BASE_VERSION ||
	    header->mgmt_class != UMAD_CLASS_SUBN_ADM)
		return UMAD_PACKET_NOISE;
	if (header->method == UMAD_METHOD_REPORT)
		return be16toh(header->attr_id) == UMAD_ATTR_NOTICE ? UMAD_PACKET_REPORT
								    : UMAD_PACKET_NOISE;
	if (!(header->method & UMAD_METHOD_RESP_MASK))
		return UMAD_PACKET_NOISE;
	return be16toh(header->status) & UMAD_STATUS_BUSY ? UMAD_PACKET_BUSY : UMAD_PACKET_REPLY;
}

struct umad_packet umad_packet_to_sm(const struct umad_sa_packet *mad, const struct ipc_sm *sm,
				     uint32_t agent, uint32_t timeout_ms)
{
	return (struct umad_packet){
		.umad = {.agent_id = agent,
			 .timeout_ms = timeout_ms,
			 .addr = {.qpn = htobe32(GENERAL_SERVICES_QP),
				  .qkey = htobe32(UMAD_QKEY),
				  .lid = htobe16(sm->lid),
				  .sl = sm->sl,
				  .pkey_index = sm->pkey_index}},
		.mad = *mad,
	};
}
