/*
 * A plain version 1 provider that logs each lifecycle call as "call: ...", aborts when calls do not
 * nest, and passes every question by path to the SA.
 */
#include <endian.h>
#include <stdio.h>

#include <infiniband/acm_prov.h>
#include <infiniband/umad_types.h>
#include <util/base.h>

struct object {
	struct object *parent;
	const struct acm_endpoint *endpoint;
	int children;
	char name[128];
};

struct query {
	uint64_t id;
	struct acm_msg msg;
};

static void require(bool condition, const char *rule)
{
	if (condition)
		return;
	acm_write(0, "broken rule: %s\n", rule);
	abort();
}

static struct object *open_object(const char *call, struct object *parent, const char *name)
{
	struct object *object = calloc(1, sizeof(*object));

	require(object, "there is memory");
	object->parent = parent;
	snprintf(object->name, sizeof(object->name), "%.60s%s%.64s", parent ? parent->name : "",
		 parent ? "/" : "", name);
	if (parent) {
		parent->children++;
		object->endpoint = parent->endpoint;
	}
	acm_write(0, "call: %s %s\n", call, object->name);
	return object;
}

static void close_object(const char *call, struct object *object)
{
	acm_write(0, "call: %s %s\n", call, object->name);
	require(!object->children, "children close before their parent");
	if (object->parent)
		object->parent->children--;
	free(object);
}

static int open_device(const struct acm_device *device, void **context)
{
	*context = open_object("open_device", NULL, device->verbs->device->name);
	return 0;
}

static int open_port(const struct acm_port *port, void *device, void **context)
{
	char name[8];

	snprintf(name, sizeof(name), "%u", port->port_num);
	*context = open_object("open_port", device, name);
	return 0;
}

static int open_endpoint(const struct acm_endpoint *endpoint, void *port, void **context)
{
	struct object *object;
	char name[8];

	snprintf(name, sizeof(name), "%04x", endpoint->pkey);
	object = open_object("open_endpoint", port, name);
	object->endpoint = endpoint;
	*context = object;
	return 0;
}

static int add_address(const struct acm_address *address, void *endpoint, void **context)
{
	*context = open_object("add_address", endpoint, address->id_string);
	return 0;
}

static void remove_address(void *address)
{
	close_object("remove_address", address);
}

static void close_endpoint(void *endpoint)
{
	close_object("close_endpoint", endpoint);
}

static void close_port(void *port)
{
	close_object("close_port", port);
}

static void close_device(void *device)
{
	close_object("close_device", device);
}

static int handle_event(void *port, enum ibv_event_type type)
{
	acm_write(0, "call: %s %s\n", type == IBV_EVENT_CLIENT_REREGISTER ? "reregister" : "event",
		  ((struct object *)port)->name);
	return 0;
}

static int refuse(UNUSED void *address, struct acm_msg *msg, uint64_t id)
{
	msg->hdr.status = ACM_STATUS_ENODATA;
	msg->hdr.length = ACM_MSG_HDR_LENGTH;
	return acm_resolve_response(id, msg);
}

static void pass_answer_on(struct acm_sa_mad *mad)
{
	struct query *query = mad->context;
	struct acm_ep_addr_data *entry = (void *)query->msg.data;

	if (mad->umad.status || mad->sa_mad.mad_hdr.status) {
		refuse(NULL, &query->msg, query->id);
	} else {
		entry->flags =
			IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL;
		memcpy(&entry->info.path, mad->sa_mad.data, sizeof(entry->info.path));
		acm_resolve_response(query->id, &query->msg);
	}
	free(query);
	acm_free_sa_mad(mad);
}

static int resolve(void *address, struct acm_msg *msg, uint64_t id)
{
	struct acm_ep_addr_data *entry = (void *)msg->data;
	struct acm_sa_mad *mad;
	struct query *query;

	if (entry->type != ACM_EP_INFO_PATH)
		return refuse(address, msg, id);
	query = malloc(sizeof(*query));
	mad = acm_alloc_sa_mad(((struct object *)address)->endpoint, query, pass_answer_on);
	require(query && mad, "there is memory");
	*query = (struct query){id, *msg};
	mad->sa_mad.mad_hdr = (struct umad_hdr){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.method = UMAD_METHOD_GET,
		.tid = htobe64(id),
		.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC),
	};
	mad->sa_mad.comp_mask = acm_path_comp_mask(&entry->info.path);
	memcpy(mad->sa_mad.data, &entry->info.path, sizeof(entry->info.path));
	require(!acm_send_sa_mad(mad), "an open endpoint can ask the SA");
	return 0;
}

static void query_perf(UNUSED void *endpoint, UNUSED uint64_t *values, uint8_t *count)
{
	*count = 0;
}

int provider_query(struct acm_provider **info, uint32_t *version)
{
	static struct acm_provider recorder = {
		.size = sizeof(recorder),
		.version = ACM_PROV_VERSION,
		.name = "recorder",
		.open_device = open_device,
		.close_device = close_device,
		.open_port = open_port,
		.close_port = close_port,
		.open_endpoint = open_endpoint,
		.close_endpoint = close_endpoint,
		.add_address = add_address,
		.remove_address = remove_address,
		.resolve = resolve,
		.query = refuse,
		.handle_event = handle_event,
		.query_perf = query_perf,
	};

	*info = &recorder;
	*version = ACM_PROV_VERSION;
	return 0;
}
