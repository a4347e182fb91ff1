#include "broker/tools/ib_acme/service.h"

#include <errno.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "ipc/paths.h"

enum {
	CONNECT_TIMEOUT_S = 10,
	/* Far more than a look-up takes to time out with any usual `timeout` and `retries`. */
	REPLY_TIMEOUT_S = 300
};

static int connect_to(const struct sockaddr *address, socklen_t size)
{
	const struct timeval connecting = {CONNECT_TIMEOUT_S, 0}, replying = {REPLY_TIMEOUT_S, 0};
	AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &connecting, sizeof(connecting)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &replying, sizeof(replying)) ||
	    connect(fd, address, size))
		return errno == EINPROGRESS || errno == EAGAIN ? -ETIMEDOUT : -errno;
	return take_fd(&fd);
}

static int connect_to_path(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	COPY_TEXT(address.sun_path, path);
	return connect_to((const struct sockaddr *)&address, sizeof(address));
}

/* Every host is taken to listen where the local daemon does. */
static int connect_to_host(const char *host, const char **reason)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	FILE *port_file = fopen(TCP_PORT_PATH, "re");
	char port[sizeof("65535")] = "6125";
	struct addrinfo *found;
	int fd = -EHOSTUNREACH, error;

	if (port_file) {
		if (fscanf(port_file, "%5[0-9]", port) != 1)
			COPY_TEXT(port, "6125");
		fclose(port_file);
	}
	error = getaddrinfo(host, port, &hints, &found);
	if (error) {
		*reason = gai_strerror(error);
		return fd;
	}
	for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next) {
		const int result = connect_to(each->ai_addr, each->ai_addrlen);

		/* A refusal says more than a later address family that this host lacks. */
		if (result >= 0 || fd != -ECONNREFUSED)
			fd = result;
	}
	freeaddrinfo(found);
	return fd;
}

int service_connect(struct service *service, const char *name, const char **reason)
{
	int fd;

	*reason = NULL;
	fd = name[0] == '/' ? connect_to_path(name) : connect_to_host(name, reason);
	service->name = name;
	service->fd = MAX(fd, -1);
	if (fd < 0 && !*reason)
		*reason = strerror(-fd);
	return MIN(fd, 0);
}

static int receive_exactly(int fd, uint8_t *bytes, size_t size)
{
	while (size) {
		const ssize_t got = TEMP_FAILURE_RETRY(recv(fd, bytes, size, 0));

		if (got < 0)
			return errno == EAGAIN ? -ETIMEDOUT : -errno;
		if (!got)
			return -ECONNRESET;
		bytes += got;
		size -= (size_t)got;
	}
	return 0;
}

/* Converts either way. */
static uint16_t length_swap(uint8_t opcode, uint16_t length)
{
	return (opcode & ACM_OP_MASK) == ACM_OP_RESOLVE ? length : htobe16(length);
}

static int exchange(int fd, const struct acm_msg *request, size_t length, struct reply *reply)
{
	const struct acm_hdr *header = &reply->message.hdr;
	int error;

	if (TEMP_FAILURE_RETRY(send(fd, request, length, MSG_NOSIGNAL)) < 0)
		return -errno;
	error = receive_exactly(fd, reply->bytes, sizeof(*header));
	if (error)
		return error;
	reply->length = length_swap(request->hdr.opcode, header->length);
	if (header->version != ACM_VERSION || reply->length < sizeof(*header) ||
	    (header->opcode & ACM_OP_MASK) != request->hdr.opcode)
		return -EPROTO;
	return receive_exactly(fd, reply->bytes + sizeof(*header), reply->length - sizeof(*header));
}

static int status_as_error(uint8_t status)
{
	switch (status) {
	case ACM_STATUS_SUCCESS:
		return 0;
	case ACM_STATUS_ENOMEM:
		return -ENOMEM;
	case ACM_STATUS_ENODATA:
		return -ENODATA;
	case ACM_STATUS_ENOTCONN:
		return -ENOTCONN;
	case ACM_STATUS_ETIMEDOUT:
		return -ETIMEDOUT;
	case ACM_STATUS_ESRCADDR:
	case ACM_STATUS_EDESTADDR:
		return -EADDRNOTAVAIL;
	default:
		return -EINVAL;
	}
}

int service_ask(struct service *service, struct acm_msg *request, size_t entry_count)
{
	const size_t length = ACM_MSG_HDR_LENGTH + entry_count * ACM_MSG_EP_LENGTH;
	int error;

	if (service->fd < 0)
		return -ENOTCONN;
	request->hdr.version = ACM_VERSION;
	request->hdr.length = length_swap(request->hdr.opcode, (uint16_t)length);
	error = exchange(service->fd, request, length, &service->reply);
	/* Otherwise a late reply would pass for the answer to the next question. */
	if (error)
		close_fd(&service->fd);
	return error ? error : status_as_error(service->reply.message.hdr.status);
}
