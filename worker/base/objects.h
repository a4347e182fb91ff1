/*
 * The devices, ports, endpoints and addresses that the provider has been given. Only the main
 * thread changes the lists, under the lock; other threads hold the lock to read them.
 */
#ifndef WORKER_BASE_OBJECTS_H
#define WORKER_BASE_OBJECTS_H

#include "worker/base/worker.h"
#include "worker/sa/sa_queue.h"

enum object_kind {
	OBJECT_DEVICE,
	OBJECT_PORT,
	OBJECT_ENDPOINT,
	OBJECT_ADDRESS,
	OBJECT_KINDS
};

/* The first member of each of the four. */
struct object {
	struct table_link by_id;
	TAILQ_ENTRY(object) link;
	uint64_t id;
	enum object_kind kind;
	struct object *parent;
	size_t children;
	void *context; /* the provider's */
};
TAILQ_HEAD(objects, object);

struct device {
	struct object object;
	struct acm_device public;
	struct watch events;
	char node[IPC_NAME_SIZE];
};

struct port {
	struct object object;
	struct acm_port public;
	union ibv_gid gid;
	uint8_t gid_count;
	bool gets_reports;
	bool has_outdated_routes;
	struct sa_queue sa;
	enum sa_state reported_sa_state;
	bool sa_was_away; /* as the provider was last told */
	int logged_send_error;
};

struct endpoint {
	struct object object;
	struct acm_endpoint public;
	size_t sa_requests; /* sent, and their handlers have not returned */
	uint64_t sa_requests_ever;
	bool has_asked_sa, is_closing;
	struct ipc_endpoint_status reported; /* its two parts come from separate calls */
};

struct address {
	struct object object;
	struct acm_address public;
	char text[ACM_MAX_ADDRESS];
	char interface[IF_NAMESIZE];
};

extern struct objects objects[OBJECT_KINDS];

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared
#define OBJECTS_FOREACH(type, name, kind)                                          \
	for (struct type *name = (struct type *)TAILQ_FIRST(&objects[kind]); name; \
	     name = (struct type *)TAILQ_NEXT(&name->object, link))
// NOLINTEND(bugprone-macro-parentheses)

/* Allocates and lists an object, zeroed but for its head. Call it with the lock held. */
int object_add(enum object_kind kind, uint64_t id, uint64_t parent, struct object **added);
void object_remove(struct object *object);

/* These return NULL for what is not open, so a provider's stale pointer is never followed. */
void *object_find(enum object_kind kind, uint64_t id);
struct port *port_from_public(const struct acm_port *public);
struct endpoint *endpoint_from_public(const struct acm_endpoint *public);

#endif
