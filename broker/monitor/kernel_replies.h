/* What the broker writes into the pipe of replies to the kernel's path queries. */
#ifndef BROKER_MONITOR_KERNEL_REPLIES_H
#define BROKER_MONITOR_KERNEL_REPLIES_H

#include <limits.h>

#include <infiniband/sa.h>

enum kernel_reply_kind {
	KERNEL_REPLY_NO_PATH, /* the kernel then asks the SA */
	KERNEL_REPLY_PATH,
	KERNEL_REPLY_ONE_WAY_PATH,
	KERNEL_REPLY_NO_ADDRESS, /* to RDMA_NL_LS_OP_IP_RESOLVE */
	KERNEL_REPLY_KINDS
};

struct kernel_reply {
	uint32_t sequence;
	uint32_t kind; /* enum kernel_reply_kind */
	struct ibv_path_record path;
};

enum {
	KERNEL_REPLY_BATCH = PIPE_BUF / sizeof(struct kernel_reply) /* so that no write is split */
};

/* In the monitor: starts the thread that passes them on. */
int kernel_replies_start(int pipe);

#endif
