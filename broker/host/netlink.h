/* Listening to the kernel and asking it over netlink, without waiting. */
#ifndef BROKER_HOST_NETLINK_H
#define BROKER_HOST_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include <infiniband/acm_ext.h>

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

union netlink_reply {
	struct nlmsghdr header;
	char bytes[2048];
};

/* Opens the route netlink socket that netlink_ask() uses. */
int netlink_prepare_asking(void);
/* Frees `request`. The kernel has replied by the time that it is sent, perhaps with an error. */
int netlink_ask(struct nl_msg *request, union netlink_reply *reply);

static inline uint8_t ip_family(const struct acm_key *ip)
{
	return ip->type == ACM_EP_INFO_ADDRESS_IP ? AF_INET : AF_INET6;
}

#endif
