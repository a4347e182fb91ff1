/* What needs root or a capability, apart from starting workers and opening files. */
#ifndef BROKER_PRIVILEGED_H
#define BROKER_PRIVILEGED_H

#include "ipc/worker_messages.h"

/* Returns a fresh file of the node /dev/infiniband/uverbsN, for a worker. */
int privileged_open_uverbs(const char *node);

/* Returns a port's umad file, and fills in `agent` and `gets_reports`. */
int privileged_open_umad(const char *adapter, uint8_t port, bool wants_reports,
			 struct ipc_open_port *call);

/* Sets the peer protocol's Q_Key, and nothing else, on a QP in someone else's uverbs file. */
int privileged_set_qkey(int fd, uint32_t qp_handle);

/* What a reply to the kernel needs to know of its request. */
struct kernel_ticket {
	uint32_t sequence;
	uint16_t type;
	bool one_way;
};

/* On the kernel's socket `fd`. A NULL path is an error, after which the kernel asks the SA. */
void privileged_reply_to_kernel(int fd, const struct kernel_ticket *ticket,
				const struct ibv_path_record *path);

enum neighbour_change {
	NEIGHBOUR_PROBE,   /* ask the port that the kernel remembers */
	NEIGHBOUR_RESOLVE, /* make the entry if need be, and have the kernel resolve it */
	NEIGHBOUR_DELETE,
};

/* Never for an entry that the administrator or another daemon has pinned. */
void privileged_change_neighbour(int interface_index, const struct acm_key *ip,
				 enum neighbour_change change);

#endif
