/* What passes between the verbs stand-in, which plays a user-space driver, and its bridge. */
#ifndef TESTS_FABRIC_WIRE_H
#define TESTS_FABRIC_WIRE_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <sys/socket.h>

#include "util/base.h"

#define DEVICE_NAME "ibsim0"
#define UVERBS_SOCKET "uverbs.sock"
#define UMAD_SOCKET "umad.sock"

enum {
	PKEY_COUNT = 32,
	PAYLOAD_MAX = 2048,
	FIRST_MULTICAST_LID = 0xc000,
	PKEY_FULL_MEMBER = 0x8000,
	MANAGEMENT_QPN = 1
};

/* Two limited members cannot talk to each other. */
static inline bool pkeys_match(uint16_t one, uint16_t other)
{
	return !((one ^ other) & ~PKEY_FULL_MEMBER) && (one | other) & PKEY_FULL_MEMBER;
}

struct port_state {
	struct ibv_port_attr attr;
	union ibv_gid gid;
	__be64 node_guid;
	__be16 pkeys[PKEY_COUNT];
};

/* Mapped by every context, so that a query costs no more than it does on hardware. */
struct device_page {
	_Atomic uint32_t generation; /* odd while the bridge writes `port` */
	_Atomic uint32_t last_qpn;
	_Atomic uint32_t probes_sent, probes_answered;
	_Atomic uint32_t peer_loss; /* percent of arriving UD packets */
	struct port_state port;
};

/* A UD packet, sent without the unused part of the payload. bed/wire.py has the same layout. */
struct datagram {
	uint32_t dest_qp, source_qp, qkey;
	uint16_t dlid, slid, pkey, length;
	uint8_t sl, has_grh, unused[2];
	struct ibv_grh grh;
	uint8_t payload[PAYLOAD_MAX];
};
#define DATAGRAM_HEADER offsetof(struct datagram, payload)

enum command_type {
	COMMAND_OPEN, /* carries the socket for events; answered with the page, then the subnet */
	COMMAND_CREATE_QP, /* carries the socket for arriving datagrams */
	COMMAND_DESTROY_QP,
	COMMAND_ATTACH,
	COMMAND_DETACH,
	COMMAND_SEND
};

struct command {
	uint32_t type, qpn;
	union ibv_gid mgid;
	uint16_t mlid;
	struct datagram datagram;
};
#define COMMAND_HEADER offsetof(struct command, datagram)

/* Stands for the registration ioctls on a umad connection, and comes back with `error` set. */
struct registration {
	uint32_t agent, wants_reports, error;
};

/*
 * A reply that is longer than one MAD is sent on a umad connection after a copy of its beginning,
 * which has TABLE_FOLLOWS as its status and as its retries.
 */
enum {
	FIRST_SEGMENT_SIZE = 64 + 256,
	TABLE_FOLLOWS = 0x524d5050
};

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* Only sendmsg and recvmsg: the worker's filter need not allow send and recv. */
static inline int wire_send(int socket, const void *data, size_t size, int passed, int flags)
{
	union rights rights = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};

	if (passed >= 0) {
		memcpy(CMSG_DATA(&rights.header), &passed, sizeof(passed));
		message.msg_control = &rights;
		message.msg_controllen = sizeof(rights);
	}
	while (sendmsg(socket, &message, flags | MSG_NOSIGNAL) < 0)
		if (errno != EINTR)
			return -errno;
	return 0;
}

static inline ssize_t wire_receive(int socket, void *data, size_t size, int *passed, int flags)
{
	union rights rights = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){data, size},
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = passed ? sizeof(rights) : 0};
	const ssize_t length = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);

	if (passed) {
		*passed = -1;
		if (length > 0 && rights.header.cmsg_type == SCM_RIGHTS)
			memcpy(passed, CMSG_DATA(&rights.header), sizeof(*passed));
	}
	return length;
}

#endif
