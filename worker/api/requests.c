#include "worker/api/requests.h"

#include <errno.h>

#include "worker/base/objects.h"
#include "worker/base/outbox.h"

struct request {
	struct outbox_item item; /* first, for the outbox; its link serves `by_age` until then */
	struct table_link by_id;
	uint64_t earlier_sa_requests; /* of its endpoint */
	bool has_steps;
};

static struct table by_id;
static TAILQ_HEAD(, outbox_item) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static _Thread_local uint32_t current_user;
static struct ipc_resolve current; /* zero between calls to the provider */

static uint64_t request_hash(const struct table_link *link)
{
	return hash_fold(CONTAINER_OF(link, struct request, by_id)->item.id) >> 32;
}

static struct outbox_item *request_find(uint64_t id)
{
	TABLE_FOREACH_MATCH(link, &by_id, hash_fold(id) >> 32) {
		struct request *request = CONTAINER_OF(link, struct request, by_id);

		if (request->item.id == id)
			return &request->item;
	}
	return NULL;
}

static uint64_t sa_requests_of(uint64_t endpoint_id)
{
	const struct endpoint *endpoint = object_find(OBJECT_ENDPOINT, endpoint_id);

	return endpoint ? endpoint->sa_requests_ever : 0;
}

static void request_finish(struct outbox_item *item, uint8_t status)
{
	struct request *request = CONTAINER_OF(item, struct request, item);

	if (!request->has_steps)
		item->steps.asked_sa =
			sa_requests_of(item->endpoint) > request->earlier_sa_requests;
	table_remove(&by_id, &request->by_id, request_hash);
	TAILQ_REMOVE(&by_age, item, link);
	item->status = status;
	outbox_add(item);
}

static void request_fail(uint64_t id, uint8_t status)
{
	struct outbox_item *item;

	worker_lock();
	item = request_find(id);
	if (item)
		request_finish(item, status);
	worker_unlock();
}

static void request_add(uint64_t id, uint64_t endpoint)
{
	struct request *request = calloc(1, sizeof(*request));

	if (!request)
		worker_fail("there is no memory for another request");
	request->item.id = id;
	request->item.endpoint = endpoint;
	worker_lock();
	request->earlier_sa_requests = sa_requests_of(endpoint);
	if (by_id.count == REQUESTS_MAX)
		request_finish(TAILQ_FIRST(&by_age), ACM_STATUS_ETIMEDOUT);
	table_add(&by_id, &request->by_id, request_hash);
	TAILQ_INSERT_TAIL(&by_age, &request->item, link);
	worker_unlock();
}

static void message_append(struct acm_msg *message, uint32_t flags, uint16_t type, const void *info)
{
	struct acm_ep_addr_data entry = {.flags = flags, .type = type};

	memcpy(&entry.info, info, sizeof(entry.info));
	memcpy(message->data + message->hdr.length - ACM_MSG_HDR_LENGTH, &entry, sizeof(entry));
	message->hdr.length += ACM_MSG_EP_LENGTH;
}

static void message_build(struct acm_msg *message, const struct ipc_resolve *resolve,
			  const struct address *source)
{
	const struct question *question = &resolve->question;
	const uint32_t no_delay = resolve->no_delay ? ACM_FLAGS_NODELAY : 0;

	memset(message, 0, sizeof(*message));
	message->hdr.version = ACM_VERSION;
	message->hdr.opcode = ACM_OP_RESOLVE;
	message->hdr.length = ACM_MSG_HDR_LENGTH;
	message->hdr.tid = resolve->id;
	if (question->form != QUESTION_BY_ADDRESS) {
		message_append(message,
			       no_delay |
				       (question->form == QUESTION_ASK_SA ? ACM_FLAGS_QUERY_SA : 0),
			       ACM_EP_INFO_PATH, &question->path);
		return;
	}
	message->hdr.src_out = resolve->source_picked;
	message->hdr.src_index = 0;
	message->hdr.dst_index = 1;
	message_append(message, ACM_EP_FLAG_SOURCE, source->public.type, &source->public.info);
	message_append(message, ACM_EP_FLAG_DEST | no_delay, question->destination.type,
		       question->destination.bytes);
	if (question->has_hint)
		message_append(message, 0, ACM_EP_INFO_PATH, &question->path);
}

typedef int request_fn(void *context, struct acm_msg *message, uint64_t id);

void request_start(const struct ipc_resolve *resolve)
{
	const struct address *address = object_find(OBJECT_ADDRESS, resolve->address);
	const struct object *endpoint =
		address ? address->object.parent : object_find(OBJECT_ENDPOINT, resolve->endpoint);
	request_fn *callback = NULL;
	void *context = NULL;
	struct acm_msg message;

	if (endpoint && worker.ext.resolve_path && resolve->question.form != QUESTION_BY_ADDRESS) {
		callback = worker.ext.resolve_path;
		context = endpoint->context;
	} else if (address) {
		callback = resolve->question.form == QUESTION_ASK_SA ? worker.provider.query
								     : worker.provider.resolve;
		context = address->object.context;
	}
	request_add(resolve->id, endpoint ? endpoint->id : 0);
	if (!callback) {
		request_fail(resolve->id, ACM_STATUS_ENODATA);
		return;
	}
	message_build(&message, resolve, address);
	current_user = resolve->user;
	current = *resolve;
	/* A provider that fails may have answered first. If not, nobody should wait for it. */
	if (callback(context, &message, resolve->id))
		request_fail(resolve->id, ACM_STATUS_ENODATA);
	current_user = 0;
	current = (struct ipc_resolve){0};
}

bool acm_request_wants_fresh(void)
{
	return current.wants_fresh;
}

bool acm_request_wants_table(void)
{
	return current.wants_table;
}

uint16_t acm_request_components(void)
{
	return current.question.components;
}

void acm_resolve_steps(uint64_t id, const struct acm_steps *steps)
{
	struct outbox_item *item;

	worker_lock();
	item = request_find(id);
	if (item && steps->probe < ACM_PROBE_COUNT) {
		item->steps = *steps;
		CONTAINER_OF(item, struct request, item)->has_steps = true;
	}
	worker_unlock();
}

/* The broker ends a worker for a value out of range, which is too much for a bad trace. */
void acm_resolve_trace(uint64_t id, const struct acm_trace *trace)
{
	struct outbox_item *item;

	if (trace->cause >= ACM_CAUSE_COUNT || trace->address_origin >= ACM_ORIGIN_COUNT ||
	    trace->path_origin >= ACM_ORIGIN_COUNT)
		return;
	worker_lock();
	item = request_find(id);
	if (item)
		item->trace = *trace;
	worker_unlock();
}

void requests_abandon(uint64_t endpoint)
{
	worker_lock();
	QUEUE_FOREACH_SAFE(item, &by_age, link)
		if (item->endpoint == endpoint)
			request_finish(item, ACM_STATUS_ENODATA);
	worker_unlock();
}

uint32_t acm_current_user(void)
{
	return current_user;
}

int acm_send_sa_mad(struct acm_sa_mad *mad)
{
	return acm_send_sa_mad_for(mad, acm_current_user());
}

/* Some providers pass on the SA's own status, or call a reply with no path in it a success. */
static uint8_t response_read(const struct acm_msg *message, struct ibv_path_record *path)
{
	struct acm_ep_addr_data entry;

	if (!message || message->hdr.status > ACM_STATUS_EDESTTYPE)
		return ACM_STATUS_ENODATA;
	if (message->hdr.status)
		return message->hdr.status;
	if (message->hdr.length < ACM_MSG_HDR_LENGTH + ACM_MSG_EP_LENGTH)
		return ACM_STATUS_ENODATA;
	memcpy(&entry, message->data, sizeof(entry));
	if (entry.type != ACM_EP_INFO_PATH || !entry.info.path.dlid)
		return ACM_STATUS_ENODATA;
	*path = entry.info.path;
	return ACM_STATUS_SUCCESS;
}

int acm_resolve_response_until(uint64_t id, struct acm_msg *msg, uint64_t end_ms, uint32_t flags)
{
	struct outbox_item *item;

	worker_lock();
	item = request_find(id);
	if (item) {
		const uint8_t status = response_read(msg, &item->path);

		item->lease_end_ms = status ? 0 : end_ms;
		item->any_service = flags & ACM_LEASE_ANY_SERVICE;
		request_finish(item, status);
	}
	worker_unlock();
	return item ? 0 : -ENOENT;
}

int acm_resolve_response_leased(uint64_t id, struct acm_msg *msg, uint32_t lease_ms, uint32_t flags)
{
	return acm_resolve_response_until(id, msg, lease_ms ? now_ms() + lease_ms : 0, flags);
}

int acm_resolve_response(uint64_t id, struct acm_msg *msg)
{
	return acm_resolve_response_leased(id, msg, 0, 0);
}

int acm_query_response(uint64_t id, struct acm_msg *msg)
{
	return acm_resolve_response(id, msg);
}
