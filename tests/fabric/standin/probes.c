/*
 * The far port's kernel, which answers a Get on QP 1 that no agent takes. That is another machine,
 * which is quick however busy this one is, so the answer is made here, as the probe is posted.
 */
#include <endian.h>
#include <infiniband/umad_types.h>

#include "standin.h"

static bool is_probe(const struct datagram *datagram)
{
	struct umad_hdr header;

	memcpy(&header, datagram->payload, sizeof(header));
	/* With the SA's own class version, the SM's port would give it to OpenSM. */
	return datagram->length == sizeof(struct umad_packet) && datagram->qkey == UMAD_QKEY &&
	       header.base_version == UMAD_BASE_VERSION &&
	       header.mgmt_class == UMAD_CLASS_SUBN_ADM && header.class_version == 1 &&
	       header.method == UMAD_METHOD_GET;
}

/* Returns 0 if no live port has the LID. */
static uint16_t host_at(const struct subnet *subnet, uint16_t lid)
{
	const uint16_t host = lid < FIRST_MULTICAST_LID ? subnet->host_at[lid] : 0;
	const struct far_port *port = &subnet->ports[host];

	return port->is_active && lid >> port->lmc == port->lid >> port->lmc ? host : 0;
}

/* Returns the port's P_Key that takes packets with this one, or 0. */
static uint16_t pkey_matching(const struct far_port *port, uint16_t pkey)
{
	for (int i = 0; i < PKEY_COUNT; i++)
		if (pkeys_match(be16toh(port->pkeys[i]), pkey))
			return be16toh(port->pkeys[i]);
	return 0;
}

static void reply_fill(struct datagram *reply, const struct datagram *probe,
		       const struct far_port *port, uint16_t pkey)
{
	struct umad_packet mad;

	memcpy(&mad, probe->payload, sizeof(mad));
	mad.mad_hdr.method = UMAD_METHOD_GET_RESP;
	mad.mad_hdr.status = htobe16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
	*reply = (struct datagram){.dest_qp = probe->source_qp,
				   .source_qp = MANAGEMENT_QPN,
				   .qkey = UMAD_QKEY,
				   .dlid = probe->slid,
				   .slid = probe->dlid,
				   .pkey = pkey,
				   .length = sizeof(mad),
				   .sl = probe->sl,
				   .has_grh = probe->has_grh};
	if (probe->has_grh)
		reply->grh = (struct ibv_grh){.sgid = port->gid, .dgid = probe->grh.sgid};
	memcpy(reply->payload, &mad, sizeof(mad));
}

bool probe_answer(struct context *context, const struct datagram *probe, struct datagram *reply)
{
	struct subnet *subnet = context->subnet;
	struct device_page *page = context->page;
	const uint16_t host = host_at(subnet, probe->dlid);
	const struct far_port port = subnet->ports[host];
	const uint16_t pkey = pkey_matching(&port, probe->pkey);

	page->probes_sent++;
	if (!host || port_read(&context->verbs).attr.state != IBV_PORT_ACTIVE)
		return false;
	subnet->probes_at[host]++;
	if (!is_probe(probe) || !pkey || subnet->is_mute[host] ||
	    (probe->has_grh && memcmp(&probe->grh.dgid, &port.gid, sizeof(port.gid))) ||
	    (unsigned)rand_r(&context->seed) % 100 < page->peer_loss)
		return false;
	page->probes_answered++;
	reply_fill(reply, probe, &port, pkey);
	return true;
}
