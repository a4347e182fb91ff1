#include "worker/base/objects.h"

#include <errno.h>

/* Providers written for a daemon that never frees these still read them just after a close. */
enum {
	CLOSED_OBJECTS_KEPT = 64
};

struct objects objects[OBJECT_KINDS] = {
	TAILQ_HEAD_INITIALIZER(objects[OBJECT_DEVICE]),
	TAILQ_HEAD_INITIALIZER(objects[OBJECT_PORT]),
	TAILQ_HEAD_INITIALIZER(objects[OBJECT_ENDPOINT]),
	TAILQ_HEAD_INITIALIZER(objects[OBJECT_ADDRESS]),
};
static struct table by_id[OBJECT_KINDS];

static uint64_t object_hash(const struct table_link *link)
{
	return CONTAINER_OF(link, struct object, by_id)->id;
}

void *object_find(enum object_kind kind, uint64_t id)
{
	TABLE_FOREACH_MATCH(link, &by_id[kind], id)
		if (object_hash(link) == id)
			return CONTAINER_OF(link, struct object, by_id);
	return NULL;
}

int object_add(enum object_kind kind, uint64_t id, uint64_t parent_id, struct object **added)
{
	static const size_t sizes[] = {sizeof(struct device), sizeof(struct port),
				       sizeof(struct endpoint), sizeof(struct address)};
	struct object *parent = kind == OBJECT_DEVICE ? NULL : object_find(kind - 1, parent_id);
	struct object *object;

	if (kind != OBJECT_DEVICE && !parent)
		return -ENODEV;
	if (object_find(kind, id))
		return -EEXIST;
	object = calloc(1, sizes[kind]);
	if (!object)
		return -ENOMEM;
	*object = (struct object){.id = id, .kind = kind, .parent = parent};
	if (parent)
		parent->children++;
	TAILQ_INSERT_TAIL(&objects[kind], object, link);
	table_add(&by_id[kind], &object->by_id, object_hash);
	*added = object;
	return 0;
}

void object_remove(struct object *object)
{
	static struct object *closed[CLOSED_OBJECTS_KEPT];
	static size_t next;

	if (object->parent)
		object->parent->children--;
	TAILQ_REMOVE(&objects[object->kind], object, link);
	table_remove(&by_id[object->kind], &object->by_id, object_hash);
	free(closed[next]);
	closed[next] = object;
	next = (next + 1) % ARRAY_SIZE(closed);
}

struct port *port_from_public(const struct acm_port *public)
{
	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		if (&port->public == public)
			return port;
	return NULL;
}

struct endpoint *endpoint_from_public(const struct acm_endpoint *public)
{
	OBJECTS_FOREACH(endpoint, endpoint, OBJECT_ENDPOINT)
		if (&endpoint->public == public)
			return endpoint;
	return NULL;
}
