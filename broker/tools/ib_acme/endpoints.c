/* ib_acme -e: the daemon's endpoints. They are numbered separately for each port number. */
#include <err.h>
#include <inttypes.h>

#include <util/escape.h>

#include "broker/tools/ib_acme/acme.h"

enum {
	ANY_PORT = 0,
	ADDRESSES_AT = ACM_MSG_HDR_LENGTH + sizeof(struct acm_ep_config_data)
};

bool index_is_past_limit(long index)
{
	if (index > UINT8_MAX)
		warnx("the list may be cut, as ibacm's protocol reaches only %d endpoints; "
		      "`ibacmctl endpoints` lists all",
		      UINT8_MAX);
	return index > UINT8_MAX;
}

/* NULL if there is no such endpoint. */
static const struct acm_ep_config_data *endpoint_ask(struct service *service, long index,
						     unsigned port)
{
	struct acm_msg request = {
		.hdr = {.opcode = ACM_OP_EP_QUERY, .data = {(uint8_t)index, (uint8_t)port}}};

	if (index > UINT8_MAX || service_ask(service, &request, 0) ||
	    service->reply.length < ADDRESSES_AT)
		return NULL;
	return &service->reply.message.ep_data;
}

static unsigned highest_port(struct service *service)
{
	const struct acm_ep_config_data *endpoint;
	unsigned highest = 0;

	for (long index = 1; (endpoint = endpoint_ask(service, index, ANY_PORT)); index++)
		highest = MAX(highest, (unsigned)MAX(endpoint->port_num, endpoint->phys_port_cnt));
	return highest;
}

/* A comma in a name must not make a column. */
static void field_print(const uint8_t *bytes)
{
	char text[KEY_TEXT_SIZE], escaped[4 * KEY_TEXT_SIZE];

	COPY_TEXT(text, (const char *)bytes);
	putchar(',');
	for (const char *at = escape_text(escaped, sizeof(escaped), text); *at; at++)
		printf(*at == ',' ? "\\x%02x" : "%c", *at);
}

static void endpoint_print(const struct service *service, long index)
{
	static bool has_heading;
	const struct reply *reply = &service->reply;
	const struct acm_ep_config_data *endpoint = &reply->message.ep_data;
	const size_t room = (reply->length - ADDRESSES_AT) / ACM_MAX_ADDRESS;

	if (!has_heading)
		puts("svc,guid,port,pkey,ep_index,prov,addr_0,addresses");
	has_heading = true;
	printf("%s,0x%016" PRIx64 ",%u,0x%04x,%ld", service->name,
	       (uint64_t)be64toh(endpoint->dev_guid), endpoint->port_num, be16toh(endpoint->pkey),
	       index);
	field_print(endpoint->prov_name);
	for (size_t i = 0; i < room && i < be16toh(endpoint->addr_cnt); i++)
		field_print(reply->bytes + ADDRESSES_AT + i * ACM_MAX_ADDRESS);
	putchar('\n');
	if (reply->length + ACM_MAX_ADDRESS > sizeof(reply->bytes))
		warnx("the addresses of endpoint %ld may be cut, as a reply holds only %zu; "
		      "`ibacmctl endpoints` lists all",
		      index, room);
}

/* Returns whether any port has an endpoint with this index. */
static bool index_show(struct service *service, long index, unsigned port_count)
{
	bool found = false;

	for (unsigned port = 1; port <= port_count; port++)
		if (endpoint_ask(service, index, port)) {
			endpoint_print(service, index);
			found = true;
		}
	return found;
}

bool endpoints_show(struct service *service, const struct job *job)
{
	const unsigned port_count = highest_port(service);
	long index = 1;

	if (!job->endpoint_index) {
		while (!index_is_past_limit(index) && index_show(service, index, port_count))
			index++;
	} else if (!index_show(service, job->endpoint_index, port_count)) {
		printf(" Endpoint %ld is not available\n", job->endpoint_index);
		return false;
	}
	return true;
}
