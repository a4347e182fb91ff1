/*
 * Connections and look-ups are charged to whoever caused them. One user may hold three quarters of
 * what the others have left free, so there is always some for a newcomer.
 */
#ifndef BROKER_CLIENTS_QUOTA_H
#define BROKER_CLIENTS_QUOTA_H

#include <util/table.h>

enum {
	QUOTA_MAX_CONNECTIONS = 65536,
	/* For devices, workers, the administrator and connections that are being refused. */
	QUOTA_RESERVED_DESCRIPTORS = 1024,
	QUOTA_MAX_DESCRIPTORS = QUOTA_MAX_CONNECTIONS + QUOTA_RESERVED_DESCRIPTORS,
	QUOTA_MAX_LOOKUPS = 16384,
	QUOTA_KERNEL_LOOKUPS = 1024,
	/* Connections that outlast a restart. They cost systemd by the square of their number. */
	QUOTA_MAX_STORED = 4096,
};

enum resource {
	RESOURCE_CONNECTION,
	RESOURCE_LOOKUP,
	RESOURCE_STORED, /* refunded before the connection that it belongs to */
	RESOURCE_COUNT
};

/* Lives for as long as something is charged to it. */
struct account {
	struct table_link link;
	uint64_t owner; /* a uid; above 32 bits, a TCP client's address */
	uint32_t user;	/* the name that workers know it by */
	size_t held[RESOURCE_COUNT];
};

/* Shared by the kernel and the administrator, with an allowance that no user can touch. */
extern struct account system_account;

void quota_set_descriptors(size_t limit);
size_t quota_limit(enum resource resource);
size_t quota_used(enum resource resource);

/* Charges a connection to `owner`, or returns NULL if that is over the limit. */
struct account *quota_connect(uint64_t owner);
bool quota_charge(struct account *account, enum resource resource);
void quota_refund(struct account *account, enum resource resource);

#endif
