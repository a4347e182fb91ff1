/* From what clients and the kernel send to queries, and from answers back. */
#ifndef BROKER_CLIENTS_CODECS_H
#define BROKER_CLIENTS_CODECS_H

#include <linux/netlink.h>

#include <rdma/rdma_netlink.h>

#include "broker/monitor/kernel_replies.h"
#include "broker/resolve/query.h"

/* client_codec.c */

enum frame {
	FRAME_WHOLE,
	FRAME_OVERSIZE, /* refuse it, and pass over its bytes */
	FRAME_LOST,	/* refuse it; there is no telling where the next one starts */
};

/* Judges a header, and stores the length of its message. */
enum frame client_frame(const struct acm_hdr *header, size_t *length);

/* Returns the status of a RESOLVE request of `length` bytes. */
uint8_t client_parse_resolve(const struct acm_msg *request, size_t length, struct query *query);

/* These fill in a reply and return its length. */
size_t client_reply_header(struct acm_hdr *reply, const struct acm_hdr *request, uint8_t status,
			   size_t length);
size_t client_reply_resolve(struct acm_msg *reply, const struct acm_msg *request, size_t length,
			    const struct answer *answer);

/* kernel_codec.c */

/* What a reply needs to know of its request. */
struct kernel_ticket {
	uint32_t sequence;
	enum kernel_reply_kind kind; /* if there is a path */
};

/* Returns the status. The ticket is good even if the query is not. */
uint8_t kernel_parse(struct nlmsghdr *message, struct kernel_ticket *ticket, struct query *query);
void kernel_reply_build(struct kernel_reply *reply, const struct kernel_ticket *ticket,
			const struct answer *answer);

#endif
