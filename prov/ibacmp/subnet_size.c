/*
 * The largest LID seen stands for the size. While that is small, the SA is asked for the node at
 * LID 33, 65, 129 and 257 until one is missing. Only the first 256 ports of any subnet ever ask.
 */
#include "subnet_size.h"

#include "endpoint.h"
#include "sa_messages.h"

enum {
	FIRST_STEP = 32,
	MAX_TRIES = 3, /* NVIDIA's SM can be set to drop the query */
};

uint32_t subnet_size_at_most(const struct port *port)
{
	uint32_t step = FIRST_STEP;

	while (step < port_subnet_size(port))
		step *= 2;
	return step;
}

void subnet_size_note_lid(struct port *port, uint16_t lid)
{
	if (lid <= port->history.largest_lid || !lid_is_unicast(lid))
		return;
	port->history.largest_lid = lid;
	port->size.has_grown(port);
}

static const struct acm_endpoint *probe_prepare(struct sa_task *task, struct umad_sa_packet *packet)
{
	struct port *port = task->owner;
	const uint32_t step = MIN(subnet_size_at_most(port), (uint32_t)SMALL_SUBNET_SIZE);

	port->size.probed_lid = (uint16_t)((step + 1) << port->attributes.lmc);
	sa_build_node_query(packet, port->size.probed_lid);
	return port_any_endpoint(port);
}

static bool probe_accept(struct sa_task *task, const struct acm_sa_mad *reply)
{
	struct port *port = task->owner;
	const uint8_t status = sa_reply_status(reply, UMAD_METHOD_GET_RESP, UMAD_SA_ATTR_NODE_REC);

	if (!sa_was_reached(reply))
		return task->failures + 1 >= MAX_TRIES;
	port->history.size_is_known = status == ACM_STATUS_ENODATA;
	if (!status) {
		subnet_size_note_lid(port, port->size.probed_lid);
		subnet_size_start(port, 0);
	}
	return true;
}

void subnet_size_start(struct port *port, uint64_t delay_ms)
{
	if (port_subnet_size(port) <= SMALL_SUBNET_SIZE)
		sa_task_start(&port->size.probe, delay_ms);
}

void subnet_size_stop(struct port *port)
{
	sa_task_stop(&port->size.probe);
}

int subnet_size_init(struct port *port, void (*has_grown)(struct port *port))
{
	static const struct sa_task_kind probe = {probe_prepare, probe_accept};

	port->size.has_grown = has_grown;
	return sa_task_init(&port->size.probe, &probe, port, &port->sa.activity);
}

void subnet_size_destroy(struct port *port)
{
	sa_task_destroy(&port->size.probe);
}
