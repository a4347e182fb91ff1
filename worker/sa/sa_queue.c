/*
 * A request waits in the backlog, then is in flight, sent or paused, until it finishes.
 *
 * Kernels with flow control for MADs send only so many of an agent's requests at once, and hold the
 * rest with no timeout. So the window stays within those slots, and leaves one for a ping. It
 * narrows when the SA is busy or loses requests, and widens again with each window of replies.
 *
 * This is the one place that finds the SA silent: it has answered nothing for three fifths of a
 * timeout, which leaves time to serve the kernel from the cache. Halfway through it is pinged, so
 * that one lost packet, or a table that an SM is set to drop, does not pass for silence.
 */
#include "worker/sa/sa_queue.h"

#include <errno.h>

#include <infiniband/umad_types.h>

enum {
	FIRST_PAUSE_US = 10000,
	MAX_PAUSE_DOUBLINGS = 6,
	/* Whatever the timeout. */
	LEAST_SILENCE_US = 500000,
	LEAST_WINDOW = 2,
	/* Timeouts may be loss on the way, which a narrow window only makes slower to get past. */
	LEAST_WINDOW_AFTER_TIMEOUT = 8,
};

static unsigned widest_window(const struct sa_queue *queue)
{
	return queue->depth ? queue->depth : queue->slots - 1;
}

/* Requests that left before the last cut say nothing about its effect. */
static void narrow_window(struct sa_queue *queue, const struct sa_request *request, unsigned least,
			  uint64_t now)
{
	if (queue->depth || request->sent_us < queue->narrowed_us)
		return;
	queue->window = MIN(queue->window, MAX(queue->window / 2, least));
	queue->narrowed_us = now;
	queue->good_replies = 0;
}

static void widen_window(struct sa_queue *queue)
{
	if (queue->window < widest_window(queue) && ++queue->good_replies >= queue->window) {
		queue->window++;
		queue->good_replies = 0;
	}
}

/* The kernel still waits for the reply to the request's last try. */
static void abandon_try(struct sa_queue *queue, const struct sa_request *request, uint64_t now)
{
	ARRAY_FOREACH(slot, queue->abandoned, queue->slots)
		if (!request->is_paused && slot->until_us <= now) {
			*slot = (struct sa_abandoned){request->tid, request->due_us};
			return;
		}
}

static void free_abandoned(struct sa_queue *queue, uint32_t tid)
{
	ARRAY_FOREACH(slot, queue->abandoned, queue->slots)
		if (slot->tid == tid)
			slot->until_us = 0;
}

/* Beside the one for a ping. */
static bool has_free_slot(const struct sa_queue *queue, uint64_t now)
{
	unsigned used = queue->flying - queue->paused;

	used -= queue->is_pinging && !queue->ping.is_paused;
	ARRAY_FOREACH(slot, queue->abandoned, queue->slots)
		used += slot->until_us > now;
	return queue->depth || used < queue->slots - 1;
}

void sa_queue_init(struct sa_queue *queue)
{
	TAILQ_INIT(&queue->waiting);
	TAILQ_INIT(&queue->in_flight);
	queue->window = widest_window(queue);
	queue->due_us = UINT64_MAX;
	queue->next_tid = (uint32_t)random_bits();
}

static uint64_t lifetime_us(const struct sa_queue *queue)
{
	return (queue->retries + 1ULL) * queue->timeout_ms * 1000;
}

/* For a request that is still in the backlog. */
static uint64_t waiting_deadline_us(const struct sa_queue *queue, const struct sa_request *request)
{
	return MIN(MAX(request->submitted_us, queue->answered_us) + lifetime_us(queue),
		   request->submitted_us + SA_MAX_LIFETIMES * lifetime_us(queue));
}

/* Such a table keeps the SA busy for long, and repeating the request would only add to that. */
static bool is_path_table(const struct sa_request *request)
{
	const struct umad_hdr *header = &request->mad.sa_mad.mad_hdr;

	return header->method == UMAD_SA_METHOD_GET_TABLE &&
	       header->attr_id == htobe16(UMAD_SA_ATTR_PATH_REC);
}

static void leave_backlog(struct sa_queue *queue, struct sa_request *request)
{
	account_refund(ticket_remove(&request->ticket));
	TAILQ_REMOVE(&queue->waiting, request, link);
}

static void finish(struct sa_queue *queue, struct sa_request *request, int error)
{
	if (request->ticket.account) {
		leave_backlog(queue, request);
	} else {
		TAILQ_REMOVE(&queue->in_flight, request, link);
		queue->flying--;
		queue->paused -= request->is_paused;
	}
	request->mad.umad.status = (uint32_t)error;
	if (request != &queue->ping) {
		TAILQ_INSERT_TAIL(queue->finished, request, link);
		return;
	}
	free(request->long_records);
	queue->is_pinging = false;
	queue->pings_ended++;
}

static void set_due(struct sa_queue *queue, struct sa_request *request, uint64_t due_us)
{
	request->due_us = due_us;
	queue->due_us = MIN(queue->due_us, MIN(due_us, request->deadline_us));
}

static void set_paused(struct sa_queue *queue, struct sa_request *request, bool is_paused)
{
	queue->paused = queue->paused - request->is_paused + is_paused;
	request->is_paused = is_paused;
}

/* It keeps its place in the window meanwhile. Jitter keeps hosts from coming back together. */
static void pause_request(struct sa_queue *queue, struct sa_request *request, uint64_t now)
{
	const uint64_t pause = (uint64_t)FIRST_PAUSE_US
			       << MIN(request->pauses, (unsigned)MAX_PAUSE_DOUBLINGS);

	request->pauses++;
	set_paused(queue, request, true);
	set_due(queue, request, now + pause + random_below(pause));
}

static int write_packet(struct sa_queue *queue, const struct umad_sa_packet *mad, __be64 tid,
			uint32_t timeout_ms)
{
	struct umad_message packet =
		umad_message_to_sm(mad, &queue->sm, queue->subnet_prefix, queue->agent, timeout_ms);

	packet.mad.mad_hdr.tid = tid;
	queue->send_error =
		TEMP_FAILURE_RETRY(write(queue->fd, &packet, sizeof(packet))) < 0 ? errno : 0;
	return -queue->send_error;
}

static void transmit(struct sa_queue *queue, struct sa_request *request, uint64_t now)
{
	const uint32_t timeout_ms =
		is_path_table(request) ? (uint32_t)(lifetime_us(queue) / 1000) : queue->timeout_ms;
	int error = -EAGAIN;

	set_paused(queue, request, true);
	if (request == &queue->ping || has_free_slot(queue, now))
		error = write_packet(queue, &request->mad.sa_mad, htobe64(request->tid),
				     timeout_ms);
	request->sent_us = now;
	if (!error) {
		set_paused(queue, request, false);
		queue->statistics->sent++;
		queue->statistics->packets++;
		set_due(queue, request, now + timeout_ms * 1000ULL + SA_TIMEOUT_GRACE_US);
	} else if (error == -EAGAIN || error == -ENOMEM || error == -ENOBUFS) {
		pause_request(queue, request, now);
	} else {
		queue->state = SA_SILENT;
		finish(queue, request, -error);
	}
}

/* The kernel refuses an id for which it still awaits a reply. */
static void transmit_anew(struct sa_queue *queue, struct sa_request *request, uint64_t now)
{
	request->tid = queue->next_tid++;
	transmit(queue, request, now);
}

static uint64_t silence_us(const struct sa_queue *queue)
{
	return MAX(queue->timeout_ms * 1000ULL * 3 / 5, LEAST_SILENCE_US);
}

static void launch(struct sa_queue *queue, struct sa_request *request, uint64_t deadline_us,
		   uint64_t now)
{
	request->deadline_us = deadline_us;
	request->timeouts = request->pauses = 0;
	request->is_paused = false;
	if (request != &queue->ping && queue->flying == queue->is_pinging)
		queue->quiet_since_us = now;
	queue->due_us = MIN(queue->due_us, now + silence_us(queue) / 2);
	TAILQ_INSERT_TAIL(&queue->in_flight, request, link);
	queue->flying++;
	transmit_anew(queue, request, now);
}

static void fill_window(struct sa_queue *queue, uint64_t now)
{
	while (queue->backlog.total && queue->flying - queue->is_pinging < queue->window) {
		struct sa_request *request = CONTAINER_OF(ledger_next_ticket(&queue->backlog),
							  struct sa_request, ticket);

		leave_backlog(queue, request);
		launch(queue, request, waiting_deadline_us(queue, request), now);
	}
}

int sa_queue_submit(struct sa_queue *queue, struct sa_request *request, uint32_t user, uint64_t now)
{
	struct account *account = ledger_charge(&queue->backlog, user, SA_BACKLOG_MAX);

	if (!account)
		return -ENOBUFS;
	ticket_queue(&request->ticket, account);
	request->submitted_us = now;
	TAILQ_INSERT_TAIL(&queue->waiting, request, link);
	queue->due_us = MIN(queue->due_us, waiting_deadline_us(queue, request));
	fill_window(queue, now);
	return 0;
}

void sa_queue_ping(struct sa_queue *queue, uint64_t now)
{
	if (queue->is_pinging)
		return;
	queue->is_pinging = true;
	queue->pinged_us = now;
	queue->ping = (struct sa_request){
		.mad.sa_mad.mad_hdr = {.base_version = UMAD_BASE_VERSION,
				       .mgmt_class = UMAD_CLASS_SUBN_ADM,
				       .class_version = UMAD_SA_CLASS_VERSION,
				       .method = UMAD_METHOD_GET,
				       .attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO)}};
	launch(queue, &queue->ping, now + queue->timeout_ms * 1000ULL, now);
}

int sa_queue_post(struct sa_queue *queue, const struct umad_sa_packet *mad)
{
	const int error = write_packet(queue, mad, htobe64(queue->next_tid++), 0);

	queue->statistics->sent += !error;
	queue->statistics->packets += !error;
	return error;
}

/* Returns whether the request has another try. */
static bool count_timeout(struct sa_queue *queue, struct sa_request *request, uint64_t now)
{
	const bool is_last = ++request->timeouts > queue->retries || now >= request->deadline_us ||
			     is_path_table(request) || request == &queue->ping;

	queue->statistics->timeouts++;
	queue->errors[SA_ERROR_TIMEOUT]++;
	if (is_last && queue->answered_us <= request->sent_us)
		queue->state = SA_SILENT;
	narrow_window(queue, request, LEAST_WINDOW_AFTER_TIMEOUT, now);
	if (is_last)
		finish(queue, request, ETIMEDOUT);
	return !is_last;
}

static void count_answer(struct sa_queue *queue, uint16_t status, uint64_t now)
{
	const unsigned sa_status = status >> 8;

	queue->state = SA_ANSWERING;
	queue->answered_us = queue->quiet_since_us = now;
	if (queue->flying > 1)
		queue->due_us = MIN(queue->due_us, now + silence_us(queue) / 2);
	if (status & UMAD_STATUS_BUSY)
		queue->errors[SA_ERROR_BUSY]++;
	else if (status)
		queue->errors[sa_status && sa_status < SA_ERROR_OTHER ? sa_status
								      : SA_ERROR_OTHER]++;
}

static void count_reply(struct sa_queue *queue, const struct sa_request *request, uint64_t now)
{
	static const uint64_t bounds[] = SA_LATENCY_BOUNDS_US;
	const uint64_t latency = now - request->sent_us;
	size_t bucket = 0;

	while (bucket < ARRAY_SIZE(bounds) && latency > bounds[bucket])
		bucket++;
	queue->statistics->latency[bucket]++;
	queue->statistics->latency_sum_us += latency;
	widen_window(queue);
}

/* `packet` is zero from `size` to the end of the struct. */
static int store_reply(struct sa_request *request, const struct umad_message *packet, size_t size)
{
	const size_t records_at = offsetof(struct umad_message, mad.data);
	const __be64 provider_tid = request->mad.sa_mad.mad_hdr.tid;

	if (size > SA_REPLY_MAX_BYTES || packet->umad.length > size)
		return EMSGSIZE;
	if (size > sizeof(*packet)) {
		request->long_records = malloc(size - records_at);
		if (!request->long_records)
			return ENOMEM;
		memcpy(request->long_records, (const char *)packet + records_at, size - records_at);
	}
	request->records_length = size - records_at;
	request->mad.umad = packet->umad;
	request->mad.sa_mad = packet->mad;
	request->mad.sa_mad.mad_hdr.tid = provider_tid;
	return 0;
}

static struct sa_request *find_request(struct sa_queue *queue, const struct umad_message *packet)
{
	struct sa_request *request;

	TAILQ_FOREACH(request, &queue->in_flight, link)
		if (request->tid == umad_message_tid(packet) && !request->is_paused &&
		    request->mad.sa_mad.mad_hdr.attr_id == packet->mad.mad_hdr.attr_id)
			return request;
	return NULL;
}

/* If this is lost, the SA repeats its Report. */
static void acknowledge(struct sa_queue *queue, const struct umad_sa_packet *report)
{
	struct umad_sa_packet response = *report;

	response.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
	response.rmpp_hdr = (struct umad_rmpp_hdr){0};
	queue->statistics->reports++;
	write_packet(queue, &response, report->mad_hdr.tid, 0);
}

static int handle_packet(struct sa_queue *queue, const struct umad_message *packet, size_t size,
			 struct umad_sa_packet *report, uint64_t now)
{
	const enum umad_message_kind kind = umad_message_classify(packet, size, queue->sm.lid);
	struct sa_request *request;

	if (kind == UMAD_MESSAGE_REPORT) {
		*report = packet->mad;
		acknowledge(queue, report);
		return 1;
	}
	if (kind == UMAD_MESSAGE_NOISE)
		return 0;
	free_abandoned(queue, umad_message_tid(packet));
	request = find_request(queue, packet);
	if (!request)
		return 0;
	if (kind == UMAD_MESSAGE_REPLY || kind == UMAD_MESSAGE_BUSY)
		count_answer(queue, be16toh(packet->mad.mad_hdr.status), now);
	if (kind == UMAD_MESSAGE_NO_SA) {
		queue->state = SA_ABSENT;
		queue->errors[SA_ERROR_ABSENT]++;
		finish(queue, request, store_reply(request, packet, size));
	} else if (kind == UMAD_MESSAGE_REPLY) {
		count_reply(queue, request, now);
		queue->statistics->packets += umad_message_segments(size) - 1;
		finish(queue, request, store_reply(request, packet, size));
	} else if (kind == UMAD_MESSAGE_BUSY) {
		queue->statistics->busy++;
		narrow_window(queue, request, LEAST_WINDOW, now);
		pause_request(queue, request, now);
	} else if (count_timeout(queue, request, now)) {
		/* Under the same id, so that a late reply to the last try still counts. */
		transmit(queue, request, now);
	}
	fill_window(queue, now);
	return 0;
}

int sa_queue_receive(struct sa_queue *queue, struct umad_sa_packet *report, uint64_t now)
{
	AUTO_FREE struct umad_message *long_packet = NULL;
	struct umad_message packet = {0};
	ssize_t size = queue->read(queue->fd, &packet, sizeof(packet));

	/* The kernel says how long it is, and keeps it ahead of all others until it is read whole.
	 */
	if (size < 0 && errno == ENOSPC) {
		const size_t room = MAX(packet.umad.length, sizeof(packet));

		long_packet = calloc(1, room);
		if (!long_packet)
			return -ENOMEM;
		size = queue->read(queue->fd, long_packet, room);
	}
	if (size < 0)
		return errno == EINTR ? 0 : -errno;
	if (!size)
		return -EPIPE;
	return handle_packet(queue, long_packet ? long_packet : &packet, (size_t)size, report, now);
}

static void watch_for_silence(struct sa_queue *queue, uint64_t now)
{
	const uint64_t half_us = silence_us(queue) / 2;
	uint64_t due_us = queue->quiet_since_us + half_us;

	if (queue->flying == queue->is_pinging || queue->state == SA_SILENT)
		return;
	if (now >= due_us) {
		sa_queue_ping(queue, now);
		/* If this process was held up, the ping still gets its time. */
		due_us = MAX(due_us, queue->pinged_us) + half_us;
	}
	if (now < due_us)
		queue->due_us = MIN(queue->due_us, due_us);
	else
		queue->state = SA_SILENT;
}

static void expire_request(struct sa_queue *queue, struct sa_request *request, uint64_t now)
{
	if (request->is_paused && request->deadline_us <= now) {
		finish(queue, request, ETIMEDOUT);
		return;
	}
	if (request->due_us > now)
		abandon_try(queue, request, now);
	if (request->is_paused || count_timeout(queue, request, now))
		transmit_anew(queue, request, now);
}

void sa_queue_expire(struct sa_queue *queue, uint64_t now)
{
	struct sa_request *oldest;

	while ((oldest = TAILQ_FIRST(&queue->waiting)) && waiting_deadline_us(queue, oldest) <= now)
		finish(queue, oldest, ETIMEDOUT);
	queue->due_us = oldest ? waiting_deadline_us(queue, oldest) : UINT64_MAX;
	QUEUE_FOREACH_SAFE(request, &queue->in_flight, link)
		if (MIN(request->due_us, request->deadline_us) > now)
			set_due(queue, request, request->due_us);
		else
			expire_request(queue, request, now);
	fill_window(queue, now);
	watch_for_silence(queue, now);
}

void sa_queue_redirect(struct sa_queue *queue, const struct ipc_sm *sm, uint64_t now)
{
	queue->sm = *sm;
	queue->state = SA_UNKNOWN;
	queue->quiet_since_us = now;
	queue->window = widest_window(queue);
	QUEUE_FOREACH_SAFE(request, &queue->in_flight, link) {
		abandon_try(queue, request, now);
		set_paused(queue, request, true);
	}
	QUEUE_FOREACH_SAFE(request, &queue->in_flight, link) {
		request->timeouts = request->pauses = 0;
		transmit_anew(queue, request, now);
	}
	watch_for_silence(queue, now);
	fill_window(queue, now);
}

void sa_queue_cancel(struct sa_queue *queue, uint64_t owner, uint64_t now)
{
	QUEUE_FOREACH_SAFE(request, &queue->in_flight, link)
		if (request->owner == owner && request != &queue->ping) {
			abandon_try(queue, request, now);
			finish(queue, request, ECANCELED);
		}
	QUEUE_FOREACH_SAFE(request, &queue->waiting, link)
		if (request->owner == owner)
			finish(queue, request, ECANCELED);
	fill_window(queue, now);
}
