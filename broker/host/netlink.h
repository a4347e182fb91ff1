/* Listening to the kernel over netlink, without waiting. */
#ifndef BROKER_HOST_NETLINK_H
#define BROKER_HOST_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include "ipc/loop.h"

struct netlink_listener {
	struct watch watch;
	/* Gets only whole messages, and only the kernel's. */
	void (*received)(struct nlmsghdr *message);
	/* Messages were lost. May be NULL. */
	void (*overrun)(void);
};

/* Returns a non-blocking socket that has joined a mask of multicast groups. */
int netlink_open(int protocol, uint32_t groups);
/* Takes over `fd`, or passes on the error if it is negative. */
int netlink_listen(struct netlink_listener *listener, int fd);
/* Returns the size of a datagram from the kernel; 0 if it came from anyone else. */
ssize_t netlink_receive(int fd, void *buffer, size_t size);

#endif
