/*
 * Preloaded into OpenSM, ahead of libumad2sim. Subnet management still goes through ibsim. SA
 * traffic goes straight to the bridges, with tables whole, and Reports are retried and timed out
 * as the kernel would. A request costs OpenSM one system call to receive and one to answer.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#include "simulator.h"

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
	/* Marks the requests of `rig direct`. OpenSM answers on the SL on which it was asked. */
	SL_OF_IBSIM = 15,
	/* The destination of what ibsim or a timeout brings. */
	DLID_LOCAL = 0
};

struct report {
	TAILQ_ENTRY(report) link;
	struct timespec deadline;
	uint16_t dlid;
	struct packet packet;
};

/* The file sa-counts, which outlives a restart. bed/fabric.py has the same layout. */
static struct {
	_Atomic uint64_t reports, failed_reports;
} * counts;

static __typeof__(umad_send) *ibsim_send;
static int wire, ibsim_port, sa_agent = -1;
static struct port_state own;

/* Oldest first. They all have one timeout, so that is the order of their deadlines too. */
static TAILQ_HEAD(, report) unanswered = TAILQ_HEAD_INITIALIZER(unanswered);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t report_added = PTHREAD_COND_INITIALIZER;

/* Unlike a packet from the wire, this waits for room. */
static void receive_locally(const struct packet *packet)
{
	const struct packet_to_sa local = {*packet, DLID_LOCAL};
	const struct station sa = station_named(STATION_OF_SA);

	sendto(wire, &local, sizeof(local), 0, (const struct sockaddr *)&sa.address, sa.size);
}

/* libumad2sim's descriptor is made up and cannot be polled among others, so a thread relays it. */
_Noreturn static void *ibsim_relay(UNUSED void *unused)
{
	__typeof__(umad_recv) *const ibsim_receive = REAL(umad_recv);

	for (;;) {
		struct packet packet = {0};
		int length = MAD_SIZE;

		if (ibsim_receive(ibsim_port, &packet, &length, -1) < 0)
			continue;
		if (packet.class == CLASS_SA)
			packet.header.addr.sl = SL_OF_IBSIM;
		receive_locally(&packet);
	}
}

static void report_transmit(struct report *report)
{
	clock_gettime(CLOCK_MONOTONIC, &report->deadline);

	const int64_t ns = report->deadline.tv_nsec + report->packet.header.timeout_ms * 1000000LL;

	report->deadline.tv_sec += ns / 1000000000;
	report->deadline.tv_nsec = ns % 1000000000;
	TAILQ_INSERT_TAIL(&unanswered, report, link);
	station_send(wire, station_named(STATION_FOR_MADS, report->dlid), &report->packet,
		     sizeof(report->packet));
}

_Noreturn static void *reports_expire(UNUSED void *unused)
{
	pthread_mutex_lock(&lock);
	for (;;) {
		struct report *report = TAILQ_FIRST(&unanswered);

		if (!report) {
			pthread_cond_wait(&report_added, &lock);
			continue;
		}

		const struct timespec deadline = report->deadline;

		if (!pthread_cond_clockwait(&report_added, &lock, CLOCK_MONOTONIC, &deadline))
			continue;
		report = TAILQ_FIRST(&unanswered);
		if (!report || memcmp(&report->deadline, &deadline, sizeof(deadline)))
			continue;
		TAILQ_REMOVE(&unanswered, report, link);
		if (report->packet.header.retries--) {
			report_transmit(report);
			continue;
		}
		pthread_mutex_unlock(&lock);
		counts->failed_reports++;
		report->packet.header.status = ETIMEDOUT;
		receive_locally(&report->packet);
		free(report);
		pthread_mutex_lock(&lock);
	}
}

static void report_start(const struct packet *packet, uint16_t dlid)
{
	struct report *report = malloc(sizeof(*report));

	if (!report)
		err(1, "malloc");
	*report = (struct report){.dlid = dlid, .packet = *packet};
	counts->reports++;
	pthread_mutex_lock(&lock);
	if (TAILQ_EMPTY(&unanswered))
		pthread_cond_signal(&report_added);
	report_transmit(report);
	pthread_mutex_unlock(&lock);
}

/* Returns whether a Report was waiting for this response. */
static bool report_end(const struct packet *response)
{
	struct report *report;

	pthread_mutex_lock(&lock);
	TAILQ_FOREACH(report, &unanswered, link)
		if (report->packet.tid_low == response->tid_low)
			break;
	if (report)
		TAILQ_REMOVE(&unanswered, report, link);
	pthread_mutex_unlock(&lock);

	const bool found = report;

	free(report);
	return found;
}

int umad_open_port(const char *device, int number)
{
	AUTO_CLOSE int file = open("sa-counts", O_RDWR);
	pthread_t thread;

	counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	wire = station_open(station_named(STATION_OF_SA));
	ibsim_send = REAL(umad_send);
	ibsim_port = REAL(umad_open_port)(device, number);
	if (counts == MAP_FAILED || wire < 0 || ibsim_port < 0 ||
	    pthread_create(&thread, NULL, ibsim_relay, NULL) ||
	    pthread_create(&thread, NULL, reports_expire, NULL))
		err(1, "the SA's shim");
	return ibsim_port;
}

int umad_register(int port, int class, int version, uint8_t rmpp, long methods[16 / sizeof(long)])
{
	const int agent = REAL(umad_register)(port, class, version, rmpp, methods);

	if (class == CLASS_SA)
		sa_agent = agent;
	return agent;
}

int umad_send(int port, int agent, void *umad, int length, int timeout_ms, int retries)
{
	struct packet *packet = umad;
	const uint16_t dlid = be16toh(packet->header.addr.lid);

	if (packet->class != CLASS_SA || packet->header.addr.sl == SL_OF_IBSIM)
		return ibsim_send(port, agent, umad, length, timeout_ms, retries);
	packet->header.agent_id = (uint32_t)agent;
	packet->header.timeout_ms = (uint32_t)timeout_ms;
	packet->header.retries = (uint32_t)retries;
	packet->header.addr.lid = htobe16(own.attr.lid);
	if (timeout_ms)
		report_start(packet, dlid);
	else
		station_send(wire, station_named(STATION_FOR_MADS, dlid), packet,
			     sizeof(packet->header) + (size_t)length);
	return 0;
}

static bool is_for_opensm(struct packet_to_sa *arrival)
{
	if (arrival->dlid == DLID_LOCAL)
		return true;
	if (arrival->dlid != own.attr.lid)
		simulator_read_port(getenv("SIM_HOST"), &own);
	arrival->packet.header.agent_id = (uint32_t)sa_agent;
	return arrival->dlid == own.attr.lid && sa_agent >= 0 &&
	       (!(arrival->packet.method & METHOD_RESPONSE) || report_end(&arrival->packet));
}

/* OpenSM has one reader, which waits without limit. */
int umad_recv(UNUSED int port, void *umad, int *length, UNUSED int timeout_ms)
{
	struct packet_to_sa arrival;

	while (recv(wire, &arrival, sizeof(arrival), 0) != sizeof(arrival) ||
	       !is_for_opensm(&arrival))
		continue;
	memcpy(umad, &arrival.packet, sizeof(arrival.packet));
	*length = MAD_SIZE;
	return (int)arrival.packet.header.agent_id;
}
