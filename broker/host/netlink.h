/* Netlink, without waiting: sockets that listen, and questions to the kernel through libnl. */
#ifndef BROKER_HOST_NETLINK_H
#define BROKER_HOST_NETLINK_H

#include <netlink/attr.h>
#include <netlink/msg.h>

#include <infiniband/acm_ext.h>

#include "ipc/lib/loop.h"

typedef void netlink_message_fn(struct nlmsghdr *message);

/* Returns a non-blocking socket that has joined a mask of multicast groups. */
int netlink_open(int protocol, uint32_t groups);
/* Reads a batch of datagrams, and returns how many. -ENOBUFS if the socket has overflowed. */
int netlink_receive(int fd);
/* Hands on that batch's messages, if they are the kernel's. False if one was too long. */
bool netlink_deliver(int count, netlink_message_fn *received);

/* Returns the socket for questions to route netlink, or NULL. */
struct nl_sock *netlink_connect(void);
/* Frees `request`. Returns the reply for the caller to free, or NULL if it is an error. */
struct nlmsghdr *netlink_ask(struct nl_msg *request);

static inline uint8_t ip_family(const struct acm_key *ip)
{
	return ip->type == ACM_EP_INFO_ADDRESS_IP ? AF_INET : AF_INET6;
}

/* Type 0 unless it is an IPv4 or IPv6 address. */
struct acm_key netlink_ip(const struct nl_addr *address);

#endif
