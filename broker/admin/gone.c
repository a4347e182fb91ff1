#include "broker/admin/gone.h"

#include "broker/host/host.h"

enum {
	MAX_REMEMBERED = 1024 /* after that, the oldest makes way */
};

static struct sighting {
	char device[IPC_NAME_SIZE];
	uint16_t pkey; /* 0 for the port itself */
	uint8_t port;
} sightings[MAX_REMEMBERED];
static size_t sightings_made;

static void remember(const struct port *port, uint16_t pkey)
{
	struct sighting *slot = &sightings[sightings_made % MAX_REMEMBERED];

	ARRAY_FOREACH(known, sightings, MIN(sightings_made, MAX_REMEMBERED))
		if (known->pkey == pkey && known->port == port->number &&
		    !strcmp(known->device, port->adapter->name))
			return;
	*slot = (struct sighting){.pkey = pkey, .port = port->number};
	COPY_TEXT(slot->device, port->adapter->name);
	sightings_made++;
}

void gone_note_ports(void)
{
	for (const struct port *port = NULL; (port = host_next_port(port));)
		if (port_is_usable(port))
			remember(port, 0);
}

static void report_port(struct channel *channel, const struct sighting *sighting)
{
	IPC_BODY(ADMIN_PORT, record);

	COPY_TEXT(record.device, sighting->device);
	COPY_TEXT(record.problem, "its adapter is gone");
	record.number = sighting->port;
	record.is_gone = record.is_infiniband = true;
	channel_send(channel, IPC(ADMIN_PORT, &record));
}

static void report_endpoint(struct channel *channel, const struct sighting *sighting)
{
	IPC_BODY(ADMIN_ENDPOINT, record);

	COPY_TEXT(record.device, sighting->device);
	record.port = sighting->port;
	record.pkey = sighting->pkey;
	record.is_gone = true;
	channel_send(channel, IPC(ADMIN_ENDPOINT, &record));
}

void gone_report(struct channel *channel)
{
	for (const struct endpoint *endpoint = NULL; (endpoint = host_next_endpoint(endpoint));)
		if (endpoint->binding)
			remember(endpoint->port, endpoint->pkey);
	ARRAY_FOREACH(known, sightings, MIN(sightings_made, MAX_REMEMBERED)) {
		const struct port *port = host_find_port(known->device, known->port);
		const struct endpoint *endpoint =
			port && port_is_usable(port) ? port_find_endpoint(port, known->pkey) : NULL;

		if (!known->pkey && !port)
			report_port(channel, known);
		else if (known->pkey && (!endpoint || endpoint->pkey != known->pkey))
			report_endpoint(channel, known);
	}
}
