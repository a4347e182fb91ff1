/* The kernel's MAD layer, for the SA: transaction ids, retries, RMPP and one taker of Reports. */
#include <endian.h>
#include <err.h>
#include <infiniband/umad_sm.h>
#include <poll.h>

#include "bridge.h"

enum {
	REQUEST_LIMIT = 4096,
	TABLE_LIMIT = 4 << 20,
	RMPP_HEADER_AT = 24,
	RMPP_PAYLOAD_AT = 36,
	RMPP_ACTIVE = 1,
	RMPP_FIRST = 2,
	RMPP_LAST = 4,
	RMPP_WINDOW = 64, /* Linux's: an eighth of its receive queue */
	COMPONENT_MASK_END = 55,
	COMPONENTS_OF_DESTINATION = 0x14, /* DGID and DLID */
	SA_DATA_AT = 56,
	OMNI_PATH_BASE_VERSION = 0x80,
	METHOD_GET = 0x01,
	METHOD_SET = 0x02,
	METHOD_GET_TABLE = 0x12,
	METHOD_REPORT_RESPONSE = 0x86,
	ATTRIBUTE_INFORM_INFO = 0x03,
	ATTRIBUTE_PATH_RECORD = 0x35,
	ATTRIBUTE_MEMBER_RECORD = 0x38
};

struct request {
	TAILQ_ENTRY(request) link;
	bool in_use, delayed;
	int fd; /* of the asker */
	uint32_t serial, retries;
	int64_t deadline;
	struct packet packet;
};

static struct request requests[REQUEST_LIMIT];
static TAILQ_HEAD(, request) in_flight = TAILQ_HEAD_INITIALIZER(in_flight);
static unsigned long sa_in_flight;
static int report_fd = -1;
static uint32_t report_agent;

static void deliver(int fd, const struct packet *packet, size_t mad_size)
{
	if (wire_send(fd, packet, sizeof(packet->header) + mad_size, -1, MSG_DONTWAIT) == -EAGAIN)
		warnx("a reader is behind: MAD lost");
}

static void transmit(const struct packet *packet)
{
	const uint16_t dlid = be16toh(packet->header.addr.lid);
	/* With no LID, as for the kernel's own SA client, it goes to the port's SM. */
	struct packet_to_sa sent = {*packet, dlid ? dlid : page->port.attr.sm_lid};

	sent.packet.header = (struct ib_user_mad){.length = sizeof(*packet),
						  .addr = {.qpn = htobe32(1),
							   .qkey = packet->header.addr.qkey,
							   .lid = htobe16(page->port.attr.lid)}};
	if (mad_station < 0 || !sent.dlid)
		return;
	counts.sa_packets++;
	station_send(mad_station, station_named(STATION_OF_SA), &sent, sizeof(sent));
}

static void request_end(struct request *request)
{
	TAILQ_REMOVE(&in_flight, request, link);
	sa_in_flight--;
	request->in_use = false;
}

static bool asks_for_table(const struct packet *packet)
{
	return packet->method == METHOD_GET_TABLE &&
	       be16toh(packet->attribute) == ATTRIBUTE_PATH_RECORD &&
	       !(packet->mad[COMPONENT_MASK_END] & COMPONENTS_OF_DESTINATION);
}

static size_t rmpp_segments(size_t size)
{
	return MAX(howmany(size - SA_DATA_AT, MAD_SIZE - SA_DATA_AT), 1);
}

/* The receiver acknowledges the first segment, the end of each window, and the last. */
static size_t rmpp_packets(size_t size)
{
	const size_t segments = rmpp_segments(size);

	return segments + 1 + howmany(segments - 1, RMPP_WINDOW);
}

/* A reassembled transfer keeps the header of its first segment. */
static void rmpp_header_fill(struct packet *reply, size_t size)
{
	const size_t data = size - SA_DATA_AT, segments = rmpp_segments(size);
	const struct {
		uint8_t version, type, flags, status;
		__be32 segment, payload;
	} header = {.version = 1,
		    .type = 1,
		    .flags = RMPP_ACTIVE | RMPP_FIRST | (segments == 1 ? RMPP_LAST : 0),
		    .segment = htobe32(1),
		    .payload = htobe32(data + segments * (SA_DATA_AT - RMPP_PAYLOAD_AT))};

	memcpy(reply->mad + RMPP_HEADER_AT, &header, sizeof(header));
}

static void request_answer(struct request *request, struct packet *reply, size_t size)
{
	reply->header.agent_id = request->packet.header.agent_id;
	reply->header.length = (uint32_t)(sizeof(reply->header) + size);
	reply->tid_high = request->packet.tid_high;
	reply->tid_low = request->packet.tid_low;
	request_end(request);
	if (size > MAD_SIZE) {
		struct packet beginning = *reply;

		beginning.header.status = beginning.header.retries = TABLE_FOLLOWS;
		deliver(request->fd, &beginning, MAD_SIZE);
	}
	deliver(request->fd, reply, size);
}

static void request_transmit(struct request *request)
{
	struct packet packet = request->packet;

	request->delayed = false;
	request->deadline = now_ms() + packet.header.timeout_ms;
	if (mad_station < 0 || fault_strikes(faults.sa_loss) ||
	    (faults.drops_tables && asks_for_table(&packet)))
		return;
	if (faults.status_count) {
		faults.status_count--;
		packet.method = (packet.method == METHOD_SET ? METHOD_GET : packet.method) |
				METHOD_RESPONSE;
		packet.status = htobe16((uint16_t)faults.status);
		request_answer(request, &packet, MAD_SIZE);
		return;
	}
	packet.tid_low = htobe32(request->serial);
	transmit(&packet);
}

static void request_start(const struct packet *packet, int fd)
{
	const uint16_t attribute = be16toh(packet->attribute);
	static uint32_t serial;
	struct request *request = NULL;

	for (int i = 0; i < REQUEST_LIMIT && (!request || request->in_use); i++)
		request = &requests[++serial % REQUEST_LIMIT];
	if (request->in_use)
		errx(1, "more than %d MADs in flight", REQUEST_LIMIT);
	*request = (struct request){.in_use = true,
				    .fd = fd,
				    .serial = serial,
				    .retries = packet->header.retries,
				    .packet = *packet};
	request->packet.tid_high = htobe32(0x1000 + (uint32_t)fd);
	TAILQ_INSERT_TAIL(&in_flight, request, link);
	sa_in_flight++;
	counts.most_in_flight = MAX(counts.most_in_flight, sa_in_flight);
	counts.sa_requests++;
	counts.path_queries += attribute == ATTRIBUTE_PATH_RECORD;
	counts.tables += asks_for_table(packet);
	counts.joins += attribute == ATTRIBUTE_MEMBER_RECORD;
	counts.subscriptions += attribute == ATTRIBUTE_INFORM_INFO;
	request->delayed = faults.sa_delay_ms;
	request->deadline = now_ms() + faults.sa_delay_ms;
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
			counts.sa_resends += !request->delayed;
			request_transmit(request);
			continue;
		}
		request_end(request);
		request->packet.header.status = ETIMEDOUT;
		deliver(request->fd, &request->packet, MAD_HEADER_SIZE);
	}
	return !TAILQ_EMPTY(&in_flight);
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

/* The one subnet management packet that the port answers. It gives its versions and its type. */
static void node_info_answer(int fd, struct packet packet)
{
	const uint8_t start[] = {faults.claims_omni_path ? OMNI_PATH_BASE_VERSION : 1, 1,
				 IBV_NODE_CA};

	packet.method |= METHOD_RESPONSE;
	packet.header.length = sizeof(packet);
	memcpy(packet.mad + offsetof(struct umad_smp, data), start, sizeof(start));
	deliver(fd, &packet, MAD_SIZE);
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
	} else if (packet->class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
		   be16toh(packet->attribute) == UMAD_SM_ATTR_NODE_INFO) {
		node_info_answer(fd, *packet);
	} else if ((size_t)length < sizeof(packet->header) + MAD_HEADER_SIZE ||
		   packet->class != CLASS_SA) {
		warnx("a MAD of %zd bytes and class %#x was refused", length, packet->class);
	} else if (packet->method & METHOD_RESPONSE || !packet->header.timeout_ms) {
		counts.report_acks += packet->method == METHOD_REPORT_RESPONSE;
		transmit(packet);
	} else {
		request_start(packet, fd);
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

void mads_take(int fd)
{
	static union {
		struct packet packet;
		char room[TABLE_LIMIT];
	} arrival;
	struct packet *packet = &arrival.packet;

	*packet = (struct packet){0};

	const ssize_t length = wire_receive(fd, &arrival, sizeof(arrival), NULL, MSG_DONTWAIT);
	const uint32_t serial = be32toh(packet->tid_low);
	struct request *request = &requests[serial % REQUEST_LIMIT];
	const bool is_rmpp = packet->mad[RMPP_HEADER_AT + 2] & RMPP_ACTIVE;
	const size_t size = is_rmpp ? (size_t)length - sizeof(packet->header) : MAD_SIZE;

	if (length < (ssize_t)sizeof(packet->header) + SA_DATA_AT)
		return;
	counts.sa_packets += is_rmpp ? rmpp_packets(size) : 1;
	packet->header =
		(struct ib_user_mad){.addr = {.qpn = htobe32(1), .lid = packet->header.addr.lid}};
	if (!(packet->method & METHOD_RESPONSE)) {
		mads_report(packet);
		return;
	}
	if (!request->in_use || request->serial != serial)
		return;
	if (is_rmpp)
		rmpp_header_fill(packet, size);
	if (faults.patch_count) {
		faults.patch_count--;
		memcpy(packet->mad + faults.patch_at, faults.patch, faults.patch_size);
	}
	request_answer(request, packet, size);
}
