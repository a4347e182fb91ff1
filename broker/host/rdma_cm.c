/* librdmacm would open every adapter, and look for this daemon, so the three commands are by hand.
 */
#include "broker/host/rdma_cm.h"

#include <netinet/in.h>

#include <rdma/rdma_user_cm.h>

#include "broker/base/broker.h"

enum {
	RESOLVE_TIMEOUT_MS = 1000
};

static int device = -ENOENT;

void rdma_cm_adopt(int fd)
{
	device = fd;
}

static bool command_send(uint32_t command, const void *body, size_t size, size_t reply_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		char body[sizeof(struct rdma_ucm_resolve_ip)];
	} message = {.header = {command, (uint16_t)size, (uint16_t)reply_size}};

	memcpy(message.body, body, size);
	return write(device, &message, sizeof(message.header) + size) > 0;
}

static struct sockaddr_in6 socket_address(const struct acm_key *ip, int interface_index)
{
	union {
		struct sockaddr_in6 ipv6;
		struct sockaddr_in ipv4;
	} address = {0};

	if (ip->type == ACM_EP_INFO_ADDRESS_IP) {
		address.ipv4.sin_family = AF_INET;
		memcpy(&address.ipv4.sin_addr, ip->bytes, sizeof(address.ipv4.sin_addr));
	} else {
		address.ipv6.sin6_family = AF_INET6;
		address.ipv6.sin6_scope_id = (uint32_t)interface_index;
		memcpy(&address.ipv6.sin6_addr, ip->bytes, sizeof(address.ipv6.sin6_addr));
	}
	return address.ipv6;
}

/* The request leaves within the second command, and the kernel goes on asking without the id. */
bool rdma_cm_solicit(const struct address *own, const struct acm_key *ip)
{
	static struct log_source failures;
	struct rdma_ucm_create_id_resp created = {0};
	struct rdma_ucm_destroy_id_resp destroyed;
	const struct rdma_ucm_create_id create = {.response = (uintptr_t)&created,
						  .ps = RDMA_PS_UDP};
	struct rdma_ucm_resolve_ip resolve = {
		.src_addr = socket_address(&own->key, own->interface_index),
		.dst_addr = socket_address(ip, own->interface_index),
		.timeout_ms = RESOLVE_TIMEOUT_MS};
	struct rdma_ucm_destroy_id destroy = {.response = (uintptr_t)&destroyed};
	bool is_sent;

	if (device < 0 ||
	    !command_send(RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(created))) {
		log_from(&failures, LOG_WARNING,
			 "cannot look for peers that run no daemon: rdma_cm: %s; load rdma_ucm and "
			 "restart ibacm",
			 strerror(device < 0 ? -device : errno));
		return false;
	}
	resolve.id = destroy.id = created.id;
	is_sent = command_send(RDMA_USER_CM_CMD_RESOLVE_IP, &resolve, sizeof(resolve), 0);
	command_send(RDMA_USER_CM_CMD_DESTROY_ID, &destroy, sizeof(destroy), sizeof(destroyed));
	return is_sent;
}
