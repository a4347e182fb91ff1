/*
 * Answers and revocations, in the order in which the provider gave them. Any thread adds; the main
 * thread sends, between callbacks, because an answer takes the provider's counters along.
 */
#ifndef WORKER_BASE_OUTBOX_H
#define WORKER_BASE_OUTBOX_H

#include "worker/base/worker.h"

enum {
	/* More than this from one callback become a single revocation of everything. */
	OUTBOX_MAX_REVOCATIONS = 1024
};

struct outbox_item {
	TAILQ_ENTRY(outbox_item) link;
	uint64_t endpoint;
	bool is_revocation;
	union ibv_gid dgid;
	uint64_t id;
	uint64_t lease_end_ms;
	bool any_service;
	uint8_t status;
	struct ibv_path_record path;
	struct acm_trace trace;
	struct acm_steps steps;
};

/* What the SA queues have counted and the broker has not been told. Guarded by the lock. */
extern struct sa_statistics outbox_statistics;

int outbox_open(void);
void outbox_flush(void);

/* These two need the lock. The item is the start of an allocation, which the outbox frees. */
void outbox_add(struct outbox_item *item);
void outbox_statistics_changed(void);

#endif
