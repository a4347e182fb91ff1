/* Answers that a provider has allowed the broker to repeat. The broker has no policy of its own. */
#ifndef BROKER_WORKERS_LEASE_H
#define BROKER_WORKERS_LEASE_H

#include "broker/workers/binding.h"

enum {
	MAX_LEASES = 131072,
	MAX_LEASES_PER_DESTINATION =
		64, /* on one endpoint, so that varying a question gains little */
};

/* `address` is the source's id, or 0 by path. The path lasts until leases next change. */
const struct ibv_path_record *lease_find(const struct binding *endpoint, uint64_t address,
					 const struct question *question);
void lease_grant(struct binding *endpoint, uint64_t address, const struct question *question,
		 const struct ipc_answer *answer);
/* Of one endpoint, to one destination or, with NULL, to all. */
void leases_revoke(struct binding *endpoint, const union ibv_gid *dgid);
/* Those that have run out go within a second. */
size_t lease_count(void);

#endif
