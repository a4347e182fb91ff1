/*
 * The kernel's MAD layer: transaction ids, retries, timeouts, and one taker of Reports.
 *
 * ibsim hands unsolicited MADs, the SA's Reports among them, only to subnet managers. So the bridge
 * marks itself as one, and tells OpenSM that it is inactive.
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "bridge.h"

enum {
	REQUEST_LIMIT = 4096,
	SA_RECORD_SIZE_AT = 44,
	SA_DATA_AT = 56,
	METHOD_SET = 0x02,
	METHOD_REPORT_RESPONSE = 0x86,
	METHOD_TABLE_RESPONSE = 0x92,
	ATTRIBUTE_INFORM_INFO = 0x03,
	ATTRIBUTE_SM_INFO = 0x20,
	ATTRIBUTE_PATH_RECORD = 0x35,
	ATTRIBUTE_MEMBER_RECORD = 0x38,
	STATUS_UNSUPPORTED = 0x000c,
	STATUS_RETURNING = 0x8000,
	PERMISSIVE_LID = 0xffff
};

struct request {
	TAILQ_ENTRY(request) link;
	bool in_use, delayed;
	int fd; /* of the asker, unless there is a handler */
	reply_handler *handler;
	uint32_t serial, retries;
	int64_t deadline;
	struct packet packet;
};

static struct request requests[REQUEST_LIMIT];
static TAILQ_HEAD(, request) in_flight = TAILQ_HEAD_INITIALIZER(in_flight);
static unsigned long sa_in_flight;
static int port, agents[256], relay[2];
static int report_fd = -1;
static uint32_t report_agent;

static void deliver(int fd, const struct packet *packet, size_t mad_size)
{
	if (wire_send(fd, packet, sizeof(packet->header) + mad_size, -1, MSG_DONTWAIT) == -EAGAIN)
		warnx("a reader is behind: MAD lost");
}

static void transmit(struct packet packet)
{
	umad_send(port, agents[packet.class], &packet, MAD_SIZE, 0, 0);
}

static void request_end(struct request *request)
{
	TAILQ_REMOVE(&in_flight, request, link);
	sa_in_flight -= request->packet.class == CLASS_SA;
	request->in_use = false;
}

/* ibsim has no RMPP: a table arrives as one MAD, cut short or padded with empty records. */
static size_t reply_size(const struct packet *reply)
{
	const size_t record = 8 * (size_t)reply->mad[SA_RECORD_SIZE_AT + 1];
	size_t size = SA_DATA_AT;

	if (reply->class != CLASS_SA || reply->method != METHOD_TABLE_RESPONSE)
		return MAD_SIZE;
	while (record && size + record <= MAD_SIZE && !is_zero(reply->mad + size, record))
		size += record;
	return size;
}

static void request_answer(struct request *request, struct packet *reply)
{
	reply->header.agent_id = request->packet.header.agent_id;
	reply->header.length = (uint32_t)(sizeof(reply->header) + reply_size(reply));
	reply->tid_high = request->packet.tid_high;
	reply->tid_low = request->packet.tid_low;
	request_end(request);
	if (request->handler)
		request->handler(reply);
	else
		deliver(request->fd, reply, reply_size(reply));
}

static void request_transmit(struct request *request)
{
	struct packet packet = request->packet;

	request->delayed = false;
	request->deadline = now_ms() + packet.header.timeout_ms;
	if (packet.class == CLASS_SA) {
		if (page->port.attr.state != IBV_PORT_ACTIVE || fault_strikes(faults.sa_loss))
			return;
		if (faults.status_count) {
			faults.status_count--;
			packet.method = (packet.method == METHOD_SET ? METHOD_GET : packet.method) |
					METHOD_RESPONSE;
			packet.status = htobe16((uint16_t)faults.status);
			request_answer(request, &packet);
			return;
		}
	}
	packet.tid_low = htobe32(request->serial);
	transmit(packet);
}

static void request_start(const struct packet *packet, int fd, reply_handler *handler)
{
	static uint32_t serial;
	struct request *request = NULL;

	for (int i = 0; i < REQUEST_LIMIT && (!request || request->in_use); i++)
		request = &requests[++serial % REQUEST_LIMIT];
	if (request->in_use)
		errx(1, "more than %d MADs in flight", REQUEST_LIMIT);
	*request = (struct request){.in_use = true,
				    .fd = fd,
				    .handler = handler,
				    .serial = serial,
				    .retries = packet->header.retries,
				    .packet = *packet};
	request->packet.tid_high = htobe32(0x1000 + (uint32_t)fd);
	TAILQ_INSERT_TAIL(&in_flight, request, link);
	if (packet->class == CLASS_SA) {
		const uint16_t attribute = be16toh(packet->attribute);

		sa_in_flight++;
		counts.most_in_flight = MAX(counts.most_in_flight, sa_in_flight);
		counts.sa_requests++;
		counts.path_queries += attribute == ATTRIBUTE_PATH_RECORD;
		counts.joins += attribute == ATTRIBUTE_MEMBER_RECORD;
		counts.subscriptions += attribute == ATTRIBUTE_INFORM_INFO;
		request->delayed = faults.sa_delay_ms;
		request->deadline = now_ms() + faults.sa_delay_ms;
	}
	if (!request->delayed)
		request_transmit(request);
}

/* Returns whether anything is in flight. */
bool mads_expire(void)
{
	static int64_t last;
	const int64_t now = now_ms();

	if (now == last)
		return !TAILQ_EMPTY(&in_flight);
	last = now;
	QUEUE_FOREACH_SAFE(request, &in_flight, link) {
		if (request->deadline > now)
			continue;
		if (request->delayed || request->retries--) {
			request_transmit(request);
			continue;
		}
		request_end(request);
		request->packet.header.status = ETIMEDOUT;
		if (request->handler)
			request->handler(NULL);
		else
			deliver(request->fd, &request->packet, MAD_HEADER_SIZE);
	}
	return !TAILQ_EMPTY(&in_flight);
}

void mads_ask_own_port(uint16_t attribute, reply_handler *handler)
{
	struct packet packet = {.header = {.timeout_ms = 1000, .addr.lid = PERMISSIVE_LID},
				.base_version = 1,
				.class = CLASS_SMP_DIRECTED,
				.class_version = 1,
				.method = METHOD_GET,
				.attribute = htobe16(attribute)};

	memset(packet.mad + 32, 0xff, 4); /* both directed-route LIDs are permissive */
	request_start(&packet, -1, handler);
}

static void agent_register(int fd, struct registration registration)
{
	struct pollfd taker = {.fd = report_fd};

	/* A taker that has closed its file no longer counts, even if the loop has yet to see it. */
	if (registration.wants_reports && report_fd >= 0 && poll(&taker, 1, 0) == 0) {
		registration.error = EINVAL;
	} else if (registration.wants_reports) {
		report_fd = fd;
		report_agent = registration.agent;
	}
	wire_send(fd, &registration, sizeof(registration), -1, MSG_DONTWAIT);
}

void mads_serve(int fd)
{
	union {
		struct packet packet;
		struct registration registration;
	} message = {0};
	const struct packet *packet = &message.packet;
	const ssize_t length = wire_receive(fd, &message, sizeof(message), NULL, 0);

	if (length <= 0) {
		QUEUE_FOREACH_SAFE(request, &in_flight, link)
			if (request->fd == fd)
				request_end(request);
		if (report_fd == fd)
			report_fd = -1;
		fd_drop(fd);
	} else if (length == sizeof(message.registration)) {
		agent_register(fd, message.registration);
	} else if ((size_t)length < sizeof(packet->header) + MAD_HEADER_SIZE ||
		   agents[packet->class] < 0) {
		warnx("a MAD of %zd bytes and class %#x was refused", length, packet->class);
	} else if (packet->method & METHOD_RESPONSE || !packet->header.timeout_ms) {
		counts.report_acks += packet->method == METHOD_REPORT_RESPONSE;
		transmit(*packet);
	} else {
		request_start(packet, fd, NULL);
	}
}

void mads_report(struct packet *report)
{
	if (report_fd < 0)
		return;
	counts.reports++;
	report->header.agent_id = report_agent;
	report->header.length = sizeof(*report);
	deliver(report_fd, report, MAD_SIZE);
}

static void answer_as_inactive_manager(struct packet *packet)
{
	uint8_t *info = packet->mad + SMP_DATA_AT;

	packet->method = METHOD_GET | METHOD_RESPONSE;
	packet->status =
		htobe16((packet->class == CLASS_SMP_DIRECTED ? STATUS_RETURNING : 0) |
			(be16toh(packet->attribute) == ATTRIBUTE_SM_INFO ? 0 : STATUS_UNSUPPORTED));
	memset(info, 0, SMP_DATA_SIZE);
	memcpy(info, &page->port.gid.global.interface_id, sizeof(__be64));
	info[15] = 1; /* OpenSM's default SM_Key */
	transmit(*packet);
}

/* libumad2sim's descriptor is made up and cannot be polled among others, so a thread relays it. */
_Noreturn static void *fabric_relay(UNUSED void *unused)
{
	for (;;) {
		struct packet packet = {0};
		int length = MAD_SIZE;

		/* ibsim bounces what it cannot deliver; a real fabric is silent. */
		if (umad_recv(port, &packet, &length, -1) >= 0 && !packet.header.status)
			wire_send(relay[1], &packet, sizeof(packet), -1, 0);
	}
}

static void fabric_receive(int fd)
{
	struct packet packet;

	if (wire_receive(fd, &packet, sizeof(packet), NULL, 0) != sizeof(packet))
		return;

	const uint32_t serial = be32toh(packet.tid_low);
	struct request *request = &requests[serial % REQUEST_LIMIT];

	if (!(packet.method & METHOD_RESPONSE)) {
		if (packet.class == CLASS_SA)
			mads_report(&packet);
		else
			answer_as_inactive_manager(&packet);
	} else if (request->in_use && request->serial == serial) {
		if (packet.class == CLASS_SA && faults.patch_count) {
			faults.patch_count--;
			memcpy(packet.mad + faults.patch_at, faults.patch, faults.patch_size);
		}
		request_answer(request, &packet);
	}
}

void mads_open(void)
{
	char issm[256];
	pthread_t thread;

	if (umad_init() || (port = umad_open_port(NULL, 0)) < 0)
		errx(1, "cannot attach to ibsim");
	memset(agents, -1, sizeof(agents));
	agents[CLASS_SMP] = umad_register(port, CLASS_SMP, 1, 0, NULL);
	agents[CLASS_SMP_DIRECTED] = umad_register(port, CLASS_SMP_DIRECTED, 1, 0, NULL);
	agents[CLASS_SA] = umad_register(port, CLASS_SA, 2, 1, NULL);
	/* Only now: libumad2sim crashes on a MAD whose class has no agent yet. */
	if (umad_get_issm_path(NULL, 0, issm, sizeof(issm)) || open(issm, O_RDWR) < 0)
		err(1, "issm");
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, relay) ||
	    pthread_create(&thread, NULL, fabric_relay, NULL))
		err(1, "relay");
	socket_enlarge(relay[1]);
	fd_watch(relay[0], fabric_receive);
}
