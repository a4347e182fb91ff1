/* What clients can make the broker hold, each charged to the user who caused it. */
#ifndef BROKER_RESOLVE_QUOTA_H
#define BROKER_RESOLVE_QUOTA_H

#include <util/ledger.h>

#include "broker/resolve/user.h"

enum {
	QUOTA_MAX_CONNECTIONS = 65536,
	/* For devices, workers, the administrator and connections that are being refused. */
	QUOTA_RESERVED_DESCRIPTORS = 1024,
	QUOTA_MAX_DESCRIPTORS = QUOTA_MAX_CONNECTIONS + QUOTA_RESERVED_DESCRIPTORS,
	QUOTA_MAX_LOOKUPS = 16384,
	QUOTA_KERNEL_LOOKUPS = 8192, /* beyond these the kernel is refused, and asks the SA */
	/* Connections that outlast a restart. They cost systemd by the square of their number. */
	QUOTA_MAX_STORED = 4096,
	/* Connections that have been sent a long list of addresses, which takes up to 64 KiB. */
	QUOTA_MAX_LONG_READERS = 256,
};

enum resource {
	RESOURCE_CONNECTION,
	RESOURCE_LOOKUP,
	RESOURCE_STORED,
	RESOURCE_LONG_READER,
	RESOURCE_COUNT
};

void quota_set_descriptors(size_t limit);
size_t quota_limit(enum resource resource);
size_t quota_used(enum resource resource);
size_t quota_held(const struct user *user, enum resource resource);

/* NULL if that is over the user's limit. Undo it with account_refund(). */
struct account *quota_charge(const struct user *user, enum resource resource);

#endif
