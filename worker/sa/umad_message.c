#include "worker/sa/umad_message.h"

/* Where a port that needs a GRH finds the SA, on any subnet. */
#define SA_WELL_KNOWN_GUID 0x0200000000000002ULL

enum {
	GENERAL_SERVICES_QP = 1
};

enum umad_message_kind umad_message_classify(const struct umad_message *packet, size_t size,
					     uint16_t sm_lid)
{
	const struct umad_hdr *header = &packet->mad.mad_hdr;

	if (size < sizeof(packet->umad) + sizeof(*header))
		return UMAD_MESSAGE_NOISE;
	if (packet->umad.status)
		return header->method & UMAD_METHOD_RESP_MASK ? UMAD_MESSAGE_NOISE
							      : UMAD_MESSAGE_UNANSWERED;
	if (size < sizeof(packet->umad) + SA_HEADER_SIZE ||
	    be16toh(packet->umad.addr.lid) != sm_lid || header->base_version != UMAD_BASE_VERSION ||
	    header->mgmt_class != UMAD_CLASS_SUBN_ADM)
		return UMAD_MESSAGE_NOISE;
	if (header->method == UMAD_METHOD_REPORT)
		return be16toh(header->attr_id) == UMAD_ATTR_NOTICE ? UMAD_MESSAGE_REPORT
								    : UMAD_MESSAGE_NOISE;
	if (!(header->method & UMAD_METHOD_RESP_MASK))
		return UMAD_MESSAGE_NOISE;
	if (be16toh(header->status) == UMAD_STATUS_ATTR_NOT_SUPPORTED)
		return UMAD_MESSAGE_NO_SA;
	return be16toh(header->status) & UMAD_STATUS_BUSY ? UMAD_MESSAGE_BUSY : UMAD_MESSAGE_REPLY;
}

struct umad_message umad_message_to_sm(const struct umad_sa_packet *mad, const struct ipc_sm *sm,
				       __be64 subnet_prefix, uint32_t agent, uint32_t timeout_ms)
{
	const union ibv_gid sa = {.global = {subnet_prefix, htobe64(SA_WELL_KNOWN_GUID)}};
	struct umad_message packet = {
		.umad = {.agent_id = agent,
			 .timeout_ms = timeout_ms,
			 .addr = {.qpn = htobe32(GENERAL_SERVICES_QP),
				  .qkey = htobe32(UMAD_QKEY),
				  .lid = htobe16(sm->lid),
				  .sl = sm->sl,
				  .pkey_index = sm->pkey_index}},
		.mad = *mad,
	};

	if (sm->needs_grh) {
		packet.umad.addr.grh_present = 1;
		memcpy(packet.umad.addr.gid, &sa, sizeof(sa));
	}
	return packet;
}
