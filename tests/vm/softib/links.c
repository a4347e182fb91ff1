// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Port states, link training, and the events and traps that they cause. */
#include "softib.h"

struct soft_switch switches[MAX_PORTS];
static u64 last_trap_tid;

static void set_port_state(struct port *port, enum ib_port_state state)
{
	port->info.linkspeed_portstate &= 0xf0;
	port->info.linkspeed_portstate |= state;
}

static void set_phys_state(struct port *port, enum ib_port_phys_state state)
{
	port->info.portphysstate_linkdown = state << 4 | IB_PORT_PHYS_STATE_POLLING;
}

/* Power-on values: 4X QDR, 4096-byte MTU, four data VLs, no LID. */
static void reset_port(struct port *port, u64 guid, u32 capabilities)
{
	memset(port, 0, sizeof(*port));
	port->info = (struct ib_port_info){
		.gid_prefix = LINK_LOCAL_PREFIX,
		.cap_mask = cpu_to_be32(capabilities),
		.link_width_enabled = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeed_portstate = 7 << 4 | IB_PORT_DOWN,
		.linkspeedactive_enabled = IB_SPEED_QDR << 4 | 7,
		.neighbormtu_mastersmsl = IB_MTU_4096 << 4,
		.vlcap_inittype = 3 << 4,
		.vl_arb_high_cap = 8,
		.vl_arb_low_cap = 8,
		.inittypereply_mtucap = IB_MTU_4096,
		.operationalvl_pei_peo_fpi_fpo = 3 << 4,
		.guid_cap = NUM_GUIDS,
		.resv_resptimevalue = 16,
	};
	set_phys_state(port, IB_PORT_PHYS_STATE_POLLING);
	port->pkeys[0] = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	port->guids[0] = cpu_to_be64(guid);
}

void reset_switch(struct soft_switch *sw)
{
	unsigned int i;

	sw->info.linear_cap = cpu_to_be16(sizeof(sw->lft));
	sw->info.multicast_cap = cpu_to_be16(NUM_MLIDS);
	memset(sw->lft, 0xff, sizeof(sw->lft));
	reset_port(&sw->ports[0], SWITCH_GUID(sw - switches),
		   IB_PORT_TRAP_SUP | IB_PORT_SL_MAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP);
	set_port_state(&sw->ports[0], IB_PORT_ACTIVE);
	set_phys_state(&sw->ports[0], IB_PORT_PHYS_STATE_LINK_UP);
	for (i = 1; i <= num_hcas; i++)
		reset_port(&sw->ports[i], 0, 0);
}

void reset_hca_port(struct hca_port *end)
{
	reset_port(&end->port, NODE_GUID(end->hca->serial) + end->number,
		   IB_PORT_TRAP_SUP | IB_PORT_SL_MAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP |
			   IB_PORT_CAP_MASK_NOTICE_SUP | IB_PORT_CLIENT_REG_SUP);
	if (end->ethernet) {
		set_port_state(&end->port, IB_PORT_ACTIVE);
		set_phys_state(&end->port, IB_PORT_PHYS_STATE_LINK_UP);
	}
}

struct hca_port *port_behind(struct soft_switch *sw, unsigned int switch_port)
{
	if (!switch_port || switch_port > num_hcas)
		return NULL;
	return &hcas[switch_port - 1].ports[sw - switches];
}

void raise_event(struct hca_port *end, enum ib_event_type type)
{
	if (!end || !end->hca->running || end->number > end->hca->port_count)
		return;
	end->hca->events++;
	ib_dispatch_event(&(struct ib_event){
		.device = end->hca->ibdev, .element.port_num = end->number, .event = type});
}

/* From an adapter's port, or from the switch if `end` is NULL. */
void send_trap(struct soft_switch *sw, struct hca_port *end, u16 number)
{
	struct port *port = end ? &end->port : &sw->ports[0];
	struct ib_smp smp = {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = IB_MGMT_METHOD_TRAP,
		.tid = cpu_to_be64(++last_trap_tid),
		.attr_id = IB_SMP_ATTR_NOTICE,
	};
	struct packet pkt = {
		.slid = port_lid(port),
		.dlid = be16_to_cpu(port->info.sm_lid),
		.payload = &smp,
		.length = sizeof(smp),
	};
	u8 *notice = smp.data, *details = notice + 10;

	if (!pkt.slid || !pkt.dlid)
		return;
	notice[3] = end ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH;
	put_unaligned_be16(number, notice + 4);
	put_unaligned_be16(pkt.slid, notice + 6);
	if (number == TRAP_LINK_STATE) {
		notice[0] = 0x80 | IB_NOTICE_TYPE_URGENT;
		put_unaligned_be16(pkt.slid, details);
	} else {
		notice[0] = 0x80 | IB_NOTICE_TYPE_INFO;
		put_unaligned_be16(pkt.slid, details + 2);
		put_unaligned(port->info.cap_mask, (__be32 *)(details + 6));
	}
	if (end)
		hca_transmit(end, &pkt);
	else
		switch_route(sw, &pkt);
}

static void set_link(struct hca_port *cable, bool up)
{
	struct port *far = &cable->sw->ports[switch_port_of(cable)];
	struct port *ends[] = {&cable->port, far};
	bool changed = up != (port_state(far) != IB_PORT_DOWN);
	int i;

	if (cable->ethernet)
		return;
	if (!up && port_state(&cable->port) == IB_PORT_ACTIVE)
		raise_event(cable, IB_EVENT_PORT_ERR);
	for (i = 0; i < ARRAY_SIZE(ends); i++) {
		set_phys_state(ends[i], up		  ? IB_PORT_PHYS_STATE_LINK_UP
					: cable->disabled ? IB_PORT_PHYS_STATE_DISABLED
							  : IB_PORT_PHYS_STATE_POLLING);
		if (changed)
			set_port_state(ends[i], up ? IB_PORT_INIT : IB_PORT_DOWN);
	}
	if (changed) {
		cable->sw->info.life_and_change |= PORT_STATE_CHANGE;
		send_trap(cable->sw, NULL, TRAP_LINK_STATE);
	}
}

void train_link(struct hca_port *cable)
{
	set_link(cable, cable->hca->running && cable->number <= cable->hca->port_count &&
				!cable->unplugged && !cable->disabled);
}

/* `port` is one end of `cable`, which is NULL for a switch's port 0. */
u16 change_port_state(struct hca_port *end, struct hca_port *cable, struct port *port,
		      const struct ib_port_info *req)
{
	enum ib_port_state state = req->linkspeed_portstate & 0xf;
	u8 phys = req->portphysstate_linkdown >> 4;

	if (!cable)
		return 0;
	if (phys || state == IB_PORT_DOWN) {
		if (phys)
			cable->disabled = phys == IB_PORT_PHYS_STATE_DISABLED;
		set_link(cable, false);
		train_link(cable);
	} else if (state != IB_PORT_NOP && state != port_state(port)) {
		if ((state != IB_PORT_ARMED && state != IB_PORT_ACTIVE) ||
		    state != port_state(port) + 1)
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		set_port_state(port, state);
		if (state == IB_PORT_ACTIVE)
			raise_event(end, IB_EVENT_PORT_ACTIVE);
	}
	return 0;
}
