/*
 * An example provider that answers from a fixed table and sends nothing on the fabric. It uses
 * version 1 of the interface alone, so it also loads in rdma-core's ibacm.
 *
 *	cc -shared -fPIC -o libstatic.so static.c -libverbs
 *
 * Its table is in the options file, a line to each name or IP address:
 *
 *	provider static default
 *	static_path DESTINATION GID LID SL
 */
#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <infiniband/acm_prov.h>

enum {
	MAX_ROWS = 4096,
	LAST_UNICAST_LID = 0xbfff,
	LAST_SL = 15,
};

struct row {
	uint16_t type;
	uint8_t address[ACM_MAX_ADDRESS];
	union ibv_gid gid;
	__be16 lid;
	__be16 sl;
};

struct endpoint {
	struct ibv_path_record path; /* all but the destination's fields */
	uint64_t counters[ACM_MAX_COUNTER];
};

static struct row rows[MAX_ROWS];
static size_t row_count;

static bool number_parse(const char *text, unsigned long highest, __be16 *number)
{
	char *end;
	const unsigned long value = strtoul(text, &end, 0);

	*number = htobe16((uint16_t)value);
	return !*end && value <= highest;
}

static bool row_parse(char *const words[4], struct row *row)
{
	*row = (struct row){.type = ACM_EP_INFO_NAME};
	if (inet_pton(AF_INET, words[0], row->address) == 1)
		row->type = ACM_EP_INFO_ADDRESS_IP;
	else if (inet_pton(AF_INET6, words[0], row->address) == 1)
		row->type = ACM_EP_INFO_ADDRESS_IP6;
	else if (snprintf((char *)row->address, ACM_MAX_ADDRESS, "%s", words[0]) >= ACM_MAX_ADDRESS)
		return false;
	return inet_pton(AF_INET6, words[1], &row->gid) == 1 &&
	       number_parse(words[2], LAST_UNICAST_LID, &row->lid) && row->lid &&
	       number_parse(words[3], LAST_SL, &row->sl);
}

static void line_read(char *line)
{
	char *words[6], *rest;
	size_t count = 0;

	line[strcspn(line, "#")] = '\0';
	while (count < 6 && (words[count] = strtok_r(count ? NULL : line, " \t\r\n", &rest)))
		count++;
	if (!count || strcasecmp(words[0], "static_path"))
		return;
	if (row_count == MAX_ROWS)
		acm_write(0, "ignoring a static_path beyond the first %d\n", MAX_ROWS);
	else if (count != 5 || !row_parse(words + 1, &rows[row_count]))
		acm_write(0, "ignoring a static_path that is not DESTINATION GID LID SL\n");
	else
		row_count++;
}

static bool row_matches(const struct row *row, const struct acm_ep_addr_data *wanted)
{
	const struct ibv_path_record *path = &wanted->info.path;

	if (wanted->type == ACM_EP_INFO_PATH)
		return path->dlid ? path->dlid == row->lid
				  : !memcmp(&path->dgid, &row->gid, sizeof(row->gid));
	if (wanted->type != row->type)
		return false;
	if (row->type == ACM_EP_INFO_NAME)
		return !strncasecmp((const char *)row->address, (const char *)wanted->info.name,
				    ACM_MAX_ADDRESS);
	return !memcmp(row->address, wanted->info.addr,
		       row->type == ACM_EP_INFO_ADDRESS_IP ? sizeof(struct in_addr)
							   : sizeof(struct in6_addr));
}

static int resolve(void *address_context, struct acm_msg *msg, uint64_t id)
{
	struct endpoint *endpoint = address_context;
	const struct acm_ep_addr_data *entries = (const void *)msg->data;
	const size_t wanted = entries[0].type == ACM_EP_INFO_PATH ? 0 : msg->hdr.dst_index;
	struct acm_ep_addr_data answer[2] = {{
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.type = ACM_EP_INFO_PATH,
		.info.path = endpoint->path,
	}};
	const struct row *row = rows;
	size_t count = 0;

	while (row < rows + row_count && !row_matches(row, &entries[wanted]))
		row++;
	if (row < rows + row_count) {
		answer[0].info.path.dgid = row->gid;
		answer[0].info.path.dlid = row->lid;
		answer[0].info.path.qosclass_sl = row->sl;
		count++;
		/* The client learns which source the daemon picked for it. */
		if (entries[0].type != ACM_EP_INFO_PATH && msg->hdr.src_out)
			answer[count++] = entries[msg->hdr.src_index];
	}
	endpoint->counters[ACM_CNTR_RESOLVE]++;
	endpoint->counters[count ? ACM_CNTR_ROUTE_CACHE : ACM_CNTR_NODATA]++;

	memcpy(msg->data, answer, sizeof(answer));
	memset(msg->hdr.data, 0, sizeof(msg->hdr.data));
	msg->hdr.status = count ? ACM_STATUS_SUCCESS : ACM_STATUS_ENODATA;
	msg->hdr.length = (uint16_t)(ACM_MSG_HDR_LENGTH + count * ACM_MSG_EP_LENGTH);
	return acm_resolve_response(id, msg);
}

/* The caller wants the SA's own word, and this provider never asks for that. */
static int query(void *address_context, struct acm_msg *msg, uint64_t id)
{
	((struct endpoint *)address_context)->counters[ACM_CNTR_NODATA]++;
	msg->hdr.opcode |= ACM_OP_ACK;
	msg->hdr.status = ACM_STATUS_ENODATA;
	return acm_query_response(id, msg);
}

/* The daemon reopens an endpoint when its port's LID or GID changes, so they can be kept. */
static int endpoint_open(const struct acm_endpoint *host, void *port_context, void **context)
{
	struct ibv_port_attr port;
	struct endpoint *endpoint;
	union ibv_gid gid;

	(void)port_context;
	if (ibv_query_port(host->port->dev->verbs, host->port->port_num, &port) ||
	    acm_get_gid(host->port, 0, &gid))
		return -ENODEV;
	endpoint = calloc(1, sizeof(*endpoint));
	if (!endpoint)
		return -ENOMEM;
	endpoint->path = (struct ibv_path_record){
		.sgid = gid,
		.slid = htobe16(port.lid),
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(host->pkey),
		.mtu = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY,
						    (uint8_t)port.active_mtu),
		.rate = umad_sa_set_rate_mtu_or_life(
			UMAD_SA_SELECTOR_EXACTLY,
			(uint8_t)acm_get_rate(port.active_width, port.active_speed)),
		.packetlifetime =
			umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, port.subnet_timeout),
	};
	*context = endpoint;
	return 0;
}

static void counters_read(void *endpoint_context, uint64_t *values, uint8_t *count)
{
	const struct endpoint *endpoint = endpoint_context;

	for (*count = 0; *count < ACM_MAX_COUNTER; ++*count)
		values[*count] = htobe64(endpoint->counters[*count]);
}

/* Devices, ports and addresses need no state of their own here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static int device_open(const struct acm_device *device, void **context)
{
	*context = rows;
	return 0;
}

static int port_open(const struct acm_port *port, void *device_context, void **context)
{
	*context = rows;
	return 0;
}

static int address_add(const struct acm_address *address, void *endpoint_context, void **context)
{
	*context = endpoint_context;
	return 0;
}

static int event_ignore(void *port_context, enum ibv_event_type type)
{
	return 0;
}

static void nothing_to_close(void *context)
{
}

// NOLINTEND(misc-unused-parameters)

int provider_query(struct acm_provider **info, uint32_t *version)
{
	static struct acm_provider provider = {
		.size = sizeof(provider),
		.version = ACM_PROV_VERSION,
		.name = "static",
		.open_device = device_open,
		.close_device = nothing_to_close,
		.open_port = port_open,
		.close_port = nothing_to_close,
		.open_endpoint = endpoint_open,
		.close_endpoint = free,
		.add_address = address_add,
		.remove_address = nothing_to_close,
		.resolve = resolve,
		.query = query,
		.handle_event = event_ignore,
		.query_perf = counters_read,
	};
	FILE *options = fopen(acm_get_opts_file(), "r");
	char *line = NULL;
	size_t size = 0;

	if (!options)
		return -errno;
	while (getline(&line, &size, options) > 0)
		line_read(line);
	free(line);
	fclose(options);
	*info = &provider;
	*version = ACM_PROV_VERSION;
	return 0;
}
