#include "broker/clients/endpoint_queries.h"

#include <util/key.h>

#include "broker/clients/codecs.h"
#include "broker/host/host.h"
#include "broker/resolve/totals.h"
#include "broker/workers/provider.h"

/* Counts from 1, among the endpoints of ports with this number, or of all ports for 0. */
static const struct endpoint *endpoint_at(unsigned index, uint8_t port_number)
{
	const struct endpoint *endpoint = NULL;

	while (index && (endpoint = host_next_endpoint(endpoint)))
		if (!port_number || endpoint->port->number == port_number)
			index--;
	return endpoint;
}

static const uint64_t *counters_asked_for(const struct acm_msg *request, size_t length)
{
	const struct acm_ep_addr_data *entry = (const struct acm_ep_addr_data *)request->data;
	const struct endpoint *endpoint;

	if (request->hdr.src_index) {
		endpoint = endpoint_at(request->hdr.src_index, 0);
	} else if (length >= ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH &&
		   (entry->flags & ACM_EP_FLAG_SOURCE)) {
		const struct acm_key key = key_make(entry->type, entry->info.addr);
		const struct address *address = host_find_address(&key);

		endpoint = address ? address->endpoint : NULL;
	} else {
		return totals.counters;
	}
	return endpoint ? endpoint->counters : NULL;
}

size_t answer_perf_query(union long_reply *reply, const struct acm_msg *request, size_t length)
{
	const uint64_t *counters = counters_asked_for(request, length);
	const uint8_t count = counters ? ACM_MAX_COUNTER : 0;
	struct acm_hdr *header = &reply->message.hdr;

	for (size_t i = 0; i < count; i++) {
		const __be64 value = htobe64(counters[i]);

		memcpy(reply->message.data + i * sizeof(value), &value, sizeof(value));
	}
	length = client_reply_header(header, &request->hdr,
				     counters ? ACM_STATUS_SUCCESS : ACM_STATUS_ESRCADDR,
				     sizeof(*header) + count * sizeof(uint64_t));
	header->data[0] = count;
	header->data[1] = request->hdr.data[1];
	return length;
}

/* Returns the length of the whole reply. */
static size_t describe_endpoint(union long_reply *reply, const struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;
	struct acm_ep_config_data *description = &reply->message.ep_data;
	size_t length = sizeof(struct acm_hdr) + sizeof(*description);
	uint16_t count = 0;

	for (const struct address *address = STAILQ_FIRST(&endpoint->addresses);
	     address && length + ACM_MAX_ADDRESS <= sizeof(reply->bytes);
	     address = STAILQ_NEXT(address, sibling), length += ACM_MAX_ADDRESS, count++)
		copy_text((char *)reply->bytes + length, ACM_MAX_ADDRESS, address->text);
	*description = (struct acm_ep_config_data){.dev_guid = port->adapter->guid,
						   .port_num = port->number,
						   .phys_port_cnt = port->adapter->port_count,
						   .pkey = htobe16(endpoint->pkey),
						   .addr_cnt = htobe16(count)};
	copy_text((char *)description->prov_name, ACM_MAX_PROV_NAME,
		  port->provider ? port->provider->name : "");
	return length;
}

size_t answer_endpoint_query(union long_reply *reply, const struct acm_msg *request)
{
	const struct endpoint *endpoint = endpoint_at(request->hdr.data[0], request->hdr.data[1]);
	const size_t length = endpoint ? describe_endpoint(reply, endpoint) : ACM_MSG_HDR_LENGTH;

	client_reply_header(&reply->message.hdr, &request->hdr,
			    endpoint ? ACM_STATUS_SUCCESS : ACM_STATUS_EINVAL, length);
	reply->message.hdr.data[0] = request->hdr.data[0];
	return length;
}
