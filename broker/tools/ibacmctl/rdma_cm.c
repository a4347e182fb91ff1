#include "broker/tools/ibacmctl/rdma_cm.h"

#include <errno.h>
#include <fcntl.h>

#include <infiniband/ib.h>
#include <rdma/rdma_user_cm.h>

struct cm_id {
	int fd;
	uint32_t number;
};

/* `body` points to the place of the response, if the command has one. */
static int cm_call(int fd, uint32_t command, const void *body, uint16_t size,
		   uint16_t response_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		struct rdma_ucm_resolve_addr largest_body;
	} message = {.header = {.cmd = command, .in = size, .out = response_size}};

	memcpy(&message.largest_body, body, size);
	return write(fd, &message, sizeof(message.header) + size) < 0 ? -errno : 0;
}

/* Makes a call that ends in an event, and then reads what the kernel knows of the route. */
static int cm_step(const struct cm_id *id, uint32_t command, const void *body, uint16_t size,
		   struct rdma_ucm_query_route_resp *route)
{
	struct rdma_ucm_event_resp event = {0};
	const struct rdma_ucm_get_event wait = {.response = (uintptr_t)&event};
	const struct rdma_ucm_query query = {.response = (uintptr_t)route, .id = id->number};
	int error = cm_call(id->fd, command, body, size, 0);

	if (!error)
		error = cm_call(id->fd, RDMA_USER_CM_CMD_GET_EVENT, &wait, sizeof(wait),
				sizeof(event));
	if (!error)
		error = (int)event.status;
	return error ? error
		     : cm_call(id->fd, RDMA_USER_CM_CMD_QUERY_ROUTE, &query, sizeof(query),
			       sizeof(*route));
}

static int cm_look_up(struct rdma_ucm_resolve_addr *ends, bool wants_path,
		      struct ib_user_path_rec *found)
{
	AUTO_CLOSE int fd = open(RDMA_CM_DEVICE, O_RDWR | O_CLOEXEC);
	struct cm_id id = {.fd = fd};
	/* The kernel drops the events of an id whose `uid` is 0. */
	const struct rdma_ucm_create_id create = {
		.uid = 1, .response = (uintptr_t)&id.number, .ps = RDMA_PS_TCP};
	struct rdma_ucm_resolve_route path = {.timeout_ms = RDMA_CM_TIMEOUT_MS};
	struct rdma_ucm_query_route_resp route = {0};
	int error;

	if (cm_call(fd, RDMA_USER_CM_CMD_CREATE_ID, &create, sizeof(create), sizeof(id.number)))
		return -ENXIO;
	ends->id = path.id = id.number;
	ends->timeout_ms = RDMA_CM_TIMEOUT_MS;
	error = cm_step(&id, RDMA_USER_CM_CMD_RESOLVE_ADDR, ends, sizeof(*ends), &route);
	if (!error && wants_path)
		error = cm_step(&id, RDMA_USER_CM_CMD_RESOLVE_ROUTE, &path, sizeof(path), &route);
	*found = route.ib_route[0];
	return error;
}

int rdma_cm_find_port(const struct acm_key *ip, const struct acm_key *source, unsigned scope,
		      struct ibv_path_record *ends)
{
	const struct sockaddr_storage from = sockaddr_of_key(source, scope);
	const struct sockaddr_storage to = sockaddr_of_key(ip, scope);
	const uint16_t size =
		to.ss_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
	struct rdma_ucm_resolve_addr request = {.src_size = source->type ? size : 0,
						.dst_size = size};
	struct ib_user_path_rec found = {0};
	int error;

	memcpy(&request.src_addr, &from, size);
	memcpy(&request.dst_addr, &to, size);
	error = cm_look_up(&request, false, &found);
	memcpy(&ends->sgid, found.sgid, sizeof(ends->sgid));
	memcpy(&ends->dgid, found.dgid, sizeof(ends->dgid));
	ends->pkey = found.pkey;
	return error;
}

int rdma_cm_find_lid(const struct ibv_path_record *ends, __be16 *dlid)
{
	struct sockaddr_ib end = {.sib_family = AF_IB, .sib_pkey = ends->pkey};
	struct rdma_ucm_resolve_addr request = {.src_size = sizeof(end), .dst_size = sizeof(end)};
	struct ib_user_path_rec found = {0};
	int error;

	memcpy(&end.sib_addr, &ends->sgid, sizeof(end.sib_addr));
	memcpy(&request.src_addr, &end, sizeof(end));
	memcpy(&end.sib_addr, &ends->dgid, sizeof(end.sib_addr));
	memcpy(&request.dst_addr, &end, sizeof(end));
	error = cm_look_up(&request, true, &found);
	*dlid = found.dlid;
	return error;
}
