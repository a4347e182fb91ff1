/* Finds out whether a running worker still does its work. */
#ifndef BROKER_WORKERS_HEARTBEAT_H
#define BROKER_WORKERS_HEARTBEAT_H

#include "broker/workers/provider.h"

void heartbeat_start(struct provider *provider);
/* Someone now depends on the worker, or on one of its leases, so check on it soon. */
void provider_expect(struct provider *provider);
/* It has got something done, though the ping may still be waiting behind a long queue. */
void heartbeat_note_work(struct provider *provider);
/* It is still reading a large file. */
void heartbeat_note_progress(struct provider *provider);
void heartbeat_note_pong(struct provider *provider);

/* When the provider's timer expires. Returns for how long it has hung, or 0. */
uint64_t heartbeat_check(struct provider *provider);

/* It may be frozen, so its leases may be stale. Whoever can do without it had better. */
bool provider_is_suspect(const struct provider *provider);

#endif
