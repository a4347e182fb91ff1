// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The subnet management agent of an adapter's port `end`, or of the switch if that is NULL. */
#include "softib.h"

static void configure_port(struct hca_port *end, struct port *port, const struct ib_port_info *req)
{
	struct ib_port_info *info = &port->info;

	/* Events are delivered later, by which time the new values are in place. */
	if (req->gid_prefix != info->gid_prefix)
		raise_event(end, IB_EVENT_GID_CHANGE);
	if (req->lid != info->lid || (req->mkeyprot_resv_lmc & 7) != port_lmc(port))
		raise_event(end, IB_EVENT_LID_CHANGE);
	if (req->sm_lid != info->sm_lid ||
	    ((req->neighbormtu_mastersmsl ^ info->neighbormtu_mastersmsl) & 0xf))
		raise_event(end, IB_EVENT_SM_CHANGE);
	if (req->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		raise_event(end, IB_EVENT_CLIENT_REREGISTER);

	info->mkey = req->mkey;
	info->gid_prefix = req->gid_prefix;
	info->lid = req->lid;
	info->sm_lid = req->sm_lid;
	info->mkey_lease_period = req->mkey_lease_period;
	info->mkeyprot_resv_lmc = req->mkeyprot_resv_lmc;
	info->neighbormtu_mastersmsl = req->neighbormtu_mastersmsl;
	info->vl_high_limit = req->vl_high_limit;
	info->vlstallcnt_hoqlife = req->vlstallcnt_hoqlife;
	info->clientrereg_resv_subnetto = req->clientrereg_resv_subnetto & 0x1f;
	info->localphyerrors_overrunerrors = req->localphyerrors_overrunerrors;
	if (req->operationalvl_pei_peo_fpi_fpo >> 4)
		info->operationalvl_pei_peo_fpi_fpo = req->operationalvl_pei_peo_fpi_fpo;
}

static u16 attr_port_info(struct soft_switch *sw, struct hca_port *end, u8 in_port, u8 number,
			  bool set, void *data)
{
	struct ib_port_info req, *reply = data;
	struct port *port;
	u16 status = 0;

	if (end ? number && number != end->number : number > num_hcas)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	port = end ? &end->port : &sw->ports[number];
	memcpy(&req, data, sizeof(req));
	if (set) {
		configure_port(end, port, &req);
		status = change_port_state(end, end ?: port_behind(sw, number), port, &req);
	}
	memset(data, 0, IB_SMP_DATA_SIZE);
	*reply = port->info;
	reply->local_port_num = in_port;
	if (set)
		reply->clientrereg_resv_subnetto |=
			req.clientrereg_resv_subnetto & CLIENT_REREGISTER;
	return status;
}

static void attr_node_info(struct soft_switch *sw, struct hca_port *end, u8 in_port, void *data)
{
	struct ib_node_info *info = memset(data, 0, IB_SMP_DATA_SIZE);

	info->base_version = 1;
	info->class_version = 1;
	info->node_type = end ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH;
	info->num_ports = end ? end->hca->port_count : num_hcas;
	info->node_guid =
		cpu_to_be64(end ? NODE_GUID(end->hca->serial) : SWITCH_GUID(sw - switches));
	info->sys_guid = info->node_guid;
	info->port_guid = end ? end->port.guids[0] : info->node_guid;
	info->partition_cap = cpu_to_be16(NUM_PKEYS);
	info->local_port_num = in_port;
	put_unaligned_be24(VENDOR_OUI, info->vendor_id);
}

static void attr_switch_info(struct soft_switch *sw, bool set, void *data)
{
	const struct switch_info *req = data;

	if (set) {
		u8 change = sw->info.life_and_change & PORT_STATE_CHANGE;

		/* Writing a one clears PortStateChange. */
		sw->info.life_and_change =
			(req->life_and_change & 0xf8) | (change & ~req->life_and_change);
		sw->info.linear_top = req->linear_top;
		memcpy(sw->info.default_ports, req->default_ports, sizeof(req->default_ports));
	}
	memset(data, 0, IB_SMP_DATA_SIZE);
	memcpy(data, &sw->info, sizeof(sw->info));
}

/* Reads or writes one block of a table; *changed tells whether a write altered it. */
static u16 table_block(void *table, size_t table_size, size_t block_size, u32 block, bool set,
		       void *data, bool *changed)
{
	if (block >= table_size / block_size)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	table += block * block_size;
	*changed = set && memcmp(table, data, block_size);
	if (set)
		memcpy(table, data, block_size);
	memset(data, 0, IB_SMP_DATA_SIZE);
	memcpy(data, table, block_size);
	return 0;
}

static u16 access_attribute(struct soft_switch *sw, struct hca_port *end, u8 in_port,
			    struct ib_smp *smp)
{
	struct port *port = end ? &end->port : &sw->ports[0];
	bool set = smp->method == IB_MGMT_METHOD_SET, changed = false;
	u32 mod = be32_to_cpu(smp->attr_mod);
	u16 status;

#define TABLE(table, block_size, block) \
	table_block(table, sizeof(table), block_size, block, set, smp->data, &changed)

	switch (smp->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		if (set)
			break;
		strscpy_pad(smp->data, end ? end->hca->ibdev->node_desc : "softib switch",
			    IB_SMP_DATA_SIZE);
		return 0;
	case IB_SMP_ATTR_NODE_INFO:
		if (set)
			break;
		attr_node_info(sw, end, in_port, smp->data);
		return 0;
	case IB_SMP_ATTR_PORT_INFO:
		return attr_port_info(sw, end, in_port, mod & 0xff, set, smp->data);
	case IB_SMP_ATTR_PKEY_TABLE:
		status = TABLE(port->pkeys, IB_SMP_DATA_SIZE, end ? mod & 0xffff : mod);
		if (changed)
			raise_event(end, IB_EVENT_PKEY_CHANGE);
		return status;
	case IB_SMP_ATTR_GUID_INFO:
		/* The first GUID is read-only. */
		memcpy(smp->data, &port->guids[0], sizeof(port->guids[0]));
		status = TABLE(port->guids, IB_SMP_DATA_SIZE, mod);
		if (changed)
			raise_event(end, IB_EVENT_GID_CHANGE);
		return status;
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
		if (end)
			return TABLE(port->sl_to_vl, 8, 0);
		if ((mod & 0xff) > num_hcas)
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		return TABLE(sw->ports[mod & 0xff].sl_to_vl, 8, mod >> 8);
	case IB_SMP_ATTR_VL_ARB_TABLE:
		if ((mod & 0xff) > num_hcas)
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		if (!end)
			port = &sw->ports[mod & 0xff];
		return TABLE(port->vl_arb, IB_SMP_DATA_SIZE, (mod >> 16) - 1);
	case IB_SMP_ATTR_SWITCH_INFO:
		if (end)
			break;
		attr_switch_info(sw, set, smp->data);
		return 0;
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		if (end)
			break;
		return TABLE(sw->lft, IB_SMP_DATA_SIZE, mod);
	case IB_SMP_ATTR_MCAST_FORWARD_TABLE:
		if (end)
			break;
		return TABLE(sw->mft, IB_SMP_DATA_SIZE, mod);
	}
#undef TABLE
	return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
}

/* Turns a request into its reply in place. Plain success leaves it to the SM. */
int answer_smp(struct soft_switch *sw, struct hca_port *end, u8 in_port, struct ib_smp *smp)
{
	if (smp->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (smp->method != IB_MGMT_METHOD_GET && smp->method != IB_MGMT_METHOD_SET)
		return IB_MAD_RESULT_SUCCESS;
	if (end && smp->attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	smp->status = cpu_to_be16(access_attribute(sw, end, in_port, smp));
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		smp->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
