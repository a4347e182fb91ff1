/*
 * The device files of the stand-in: events, queue pairs and multicast groups. A multicast goes to
 * every socket on the wire, and each bridge keeps what it is attached to. Taps see unicasts too.
 * Probes never come this way: see standin/probes.c.
 */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "bridge.h"
#include "tests/fabric/subnet.h"

#define WIRE_DIRECTORY "../wire"

enum object_kind {
	OBJECT_FREE,
	OBJECT_EVENTS,
	OBJECT_QP,
	OBJECT_ATTACHMENT
};

struct object {
	enum object_kind kind;
	int owner; /* the device file; closing it destroys the object */
	int fd;	   /* where events or datagrams go; -1 for an attachment */
	uint32_t qpn;
	uint16_t mlid;
	union ibv_gid mgid;
};

static struct object objects[512];
static size_t object_count;
static int wire, subnet_fd;
static DIR *wire_directory;

static void object_add(enum object_kind kind, int owner, int fd, const struct command *command)
{
	size_t slot = 0;

	while (slot < object_count && objects[slot].kind != OBJECT_FREE)
		slot++;
	if (slot == ARRAY_SIZE(objects))
		errx(1, "too many queue pairs and attachments; does the daemon leak them?");
	objects[slot] =
		(struct object){kind, owner, fd, command->qpn, command->mlid, command->mgid};
	object_count = MAX(object_count, slot + 1);
}

static void object_remove(struct object *object)
{
	close_fd(&object->fd);
	*object = (struct object){.owner = -1, .fd = -1};
}

static bool object_is_attachment(const struct object *object, uint16_t mlid,
				 const union ibv_gid *mgid)
{
	return object->kind == OBJECT_ATTACHMENT && object->mlid == mlid &&
	       !memcmp(&object->mgid, mgid, sizeof(*mgid));
}

void event_raise(enum ibv_event_type type)
{
	ARRAY_FOREACH(object, objects, object_count)
		if (object->kind == OBJECT_EVENTS)
			wire_send(object->fd, &type, sizeof(type), -1, MSG_DONTWAIT);
}

static void qp_deliver(uint32_t qpn, struct datagram *datagram)
{
	datagram->dest_qp = qpn;
	ARRAY_FOREACH(object, objects, object_count)
		if (object->kind == OBJECT_QP && object->qpn == qpn)
			wire_send(object->fd, datagram, DATAGRAM_HEADER + datagram->length, -1,
				  MSG_DONTWAIT);
}

void datagrams_take(int fd)
{
	const struct ibv_port_attr *port = &page->port.attr;
	struct datagram datagram;
	const ssize_t length = wire_receive(fd, &datagram, sizeof(datagram), NULL, MSG_DONTWAIT);

	if (length < (ssize_t)DATAGRAM_HEADER ||
	    (size_t)length != DATAGRAM_HEADER + datagram.length || port->state != IBV_PORT_ACTIVE ||
	    fault_strikes(page->peer_loss))
		return;
	if (datagram.dlid >> port->lmc == port->lid >> port->lmc)
		qp_deliver(datagram.dest_qp, &datagram);
	ARRAY_FOREACH(object, objects, object_count)
		if (object_is_attachment(object, datagram.dlid, &datagram.grh.dgid))
			qp_deliver(object->qpn, &datagram);
}

static struct sockaddr_un wire_address(const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), WIRE_DIRECTORY "/%.64s", name);
	return address;
}

static void wire_put(const struct datagram *datagram)
{
	const bool is_multicast = datagram->dlid >= FIRST_MULTICAST_LID;
	const size_t size = DATAGRAM_HEADER + datagram->length;
	const unsigned base_lid = datagram->dlid >> page->port.attr.lmc << page->port.attr.lmc;

	counts.peer_packets_sent++;
	counts.multicasts += is_multicast;
	if (page->port.attr.state != IBV_PORT_ACTIVE || datagram->length > PAYLOAD_MAX)
		return;
	rewinddir(wire_directory);
	for (const struct dirent *entry; (entry = readdir(wire_directory));)
		if (is_multicast ? entry->d_name[0] != '.' : !strncmp(entry->d_name, "tap", 3))
			station_send(wire,
				     (struct station){wire_address(entry->d_name),
						      sizeof(struct sockaddr_un)},
				     datagram, size);
	if (!is_multicast)
		station_send(wire, station_named(STATION_FOR_DATAGRAMS, base_lid), datagram, size);
}

static void attachment_remove(const struct command *command)
{
	ARRAY_FOREACH(object, objects, object_count)
		if (object->qpn == command->qpn &&
		    object_is_attachment(object, command->mlid, &command->mgid))
			object_remove(object);
}

void datagrams_serve(int fd)
{
	struct command command;
	AUTO_CLOSE int passed = -1;

	if (wire_receive(fd, &command, sizeof(command), &passed, 0) < (ssize_t)COMMAND_HEADER) {
		ARRAY_FOREACH(object, objects, object_count)
			if (object->owner == fd)
				object_remove(object);
		fd_drop(fd);
		return;
	}
	switch (command.type) {
	case COMMAND_OPEN:
		object_add(OBJECT_EVENTS, fd, take_fd(&passed), &command);
		wire_send(fd, &command, COMMAND_HEADER, page_fd, 0);
		wire_send(fd, &command, COMMAND_HEADER, subnet_fd, 0);
		break;
	case COMMAND_CREATE_QP:
		socket_enlarge(passed);
		object_add(OBJECT_QP, fd, take_fd(&passed), &command);
		break;
	case COMMAND_DESTROY_QP:
		ARRAY_FOREACH(object, objects, object_count)
			if (object->owner == fd && object->qpn == command.qpn)
				object_remove(object);
		break;
	case COMMAND_ATTACH:
		counts.attaches++;
		attachment_remove(&command);
		object_add(OBJECT_ATTACHMENT, fd, -1, &command);
		break;
	case COMMAND_DETACH:
		attachment_remove(&command);
		break;
	case COMMAND_SEND:
		wire_put(&command.datagram);
		break;
	default:
		break;
	}
}

void datagrams_open(const char *host)
{
	const struct sockaddr_un address = wire_address(host);

	unlink(address.sun_path);
	wire = station_open((struct station){address, sizeof(address)});
	wire_directory = opendir(WIRE_DIRECTORY);
	if (wire < 0 || !wire_directory)
		err(1, "%s", address.sun_path);
	fd_watch(wire, datagrams_take);
	subnet_fd = open("../" SUBNET_FILE, O_RDWR);
	if (subnet_fd < 0)
		err(1, SUBNET_FILE);
}
