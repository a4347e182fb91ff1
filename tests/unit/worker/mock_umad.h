/* The SA's end of a socket pair that stands in for a umad file. */
#ifndef TESTS_UNIT_WORKER_MOCK_UMAD_H
#define TESTS_UNIT_WORKER_MOCK_UMAD_H

#include <errno.h>
#include <sys/socket.h>

#include "worker/sa/umad_message.h"

/* As the kernel does, leaves a packet that does not fit, and says how long it is. */
static inline ssize_t umad_read(int fd, void *buffer, size_t size)
{
	const ssize_t whole = recv(fd, buffer, size, MSG_PEEK | MSG_TRUNC);

	if (whole <= (ssize_t)size)
		return whole < 0 ? whole : read(fd, buffer, size);
	((struct ib_user_mad *)buffer)->length = (uint32_t)whole;
	errno = ENOSPC;
	return -1;
}

static inline void umad_pair(int pair[2])
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair))
		abort();
}

/* The reply keeps the request's data, and has the kernel's own upper half in its id. */
static inline struct umad_message reply_to(const struct umad_message *request, uint16_t status)
{
	struct umad_message reply = *request;

	reply.umad.length = sizeof(reply);
	reply.mad.mad_hdr.method |= UMAD_METHOD_RESP_MASK;
	reply.mad.mad_hdr.status = htobe16(status);
	reply.mad.mad_hdr.tid |= htobe64(0x1234ULL << 32);
	return reply;
}

static inline struct umad_hdr path_query_header(void)
{
	return (struct umad_hdr){.base_version = UMAD_BASE_VERSION,
				 .mgmt_class = UMAD_CLASS_SUBN_ADM,
				 .class_version = UMAD_SA_CLASS_VERSION,
				 .method = UMAD_METHOD_GET,
				 .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)};
}

#endif
