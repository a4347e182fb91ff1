#include "worker/sa/sa_service.h"

#include <errno.h>
#include <stdio.h>
#include <sys/timerfd.h>

#include "worker/base/outbox.h"

enum {
	PACKETS_PER_TURN = 64,
	/* Linux lets an SA agent have this share of its queue for MADs open at once. */
	DEFAULT_RECV_QUEUE_SIZE = 512,
	RECV_QUEUE_PER_SLOT = 32,
};

struct provider_mad {
	struct sa_request request;
	void (*handler)(struct acm_sa_mad *mad);
	bool is_queued;
};

static void packets_ready(struct watch *watch, uint32_t events);
static void clock_ready(struct watch *watch, uint32_t events);

/*
 * Any thread may send, so the loop's own timers and its list of ready watches are out of reach:
 * the clock is a timerfd of our own, and one watch that is never freed stands for all ports.
 */
static struct {
	struct loop *loop;
	struct watch packets, clock;
	uint64_t clock_due_us;
	unsigned slots;
	struct sa_requests finished;
	pthread_cond_t handler_returned;
} service = {
	.packets = {-1, EPOLLIN, packets_ready},
	.clock = {-1, EPOLLIN, clock_ready},
	.clock_due_us = UINT64_MAX,
	.finished = TAILQ_HEAD_INITIALIZER(service.finished),
	.handler_returned = PTHREAD_COND_INITIALIZER,
};

static struct provider_mad *mad_from_public(const struct acm_sa_mad *mad)
{
	return CONTAINER_OF(mad, struct provider_mad, request.mad);
}

/* The clock only ever moves earlier, so a steady stream of requests does not touch it. */
static void clock_arm(uint64_t due_us)
{
	if (!TAILQ_EMPTY(&service.finished))
		due_us = 1;
	if (due_us < service.clock_due_us) {
		const struct itimerspec when = {
			.it_value = {(time_t)(due_us / 1000000), (long)(due_us % 1000000) * 1000}};

		timerfd_settime(service.clock.fd, TFD_TIMER_ABSTIME, &when, NULL);
		service.clock_due_us = due_us;
	}
}

/* Like the next two, this starts and ends with the lock held, and drops it for the provider. */
static void run_handlers(void)
{
	struct sa_request *request;

	/* Bounded, since a handler may send a MAD that fails at once, again and again. */
	for (int i = 0; i < SA_BACKLOG_MAX && (request = TAILQ_FIRST(&service.finished)); i++) {
		struct provider_mad *mad = mad_from_public(&request->mad);
		struct endpoint *endpoint = object_find(OBJECT_ENDPOINT, request->owner);
		void (*handler)(struct acm_sa_mad *) = mad->handler;

		TAILQ_REMOVE(&service.finished, request, link);
		mad->is_queued = false;
		worker_unlock();
		handler(&request->mad);
		if (worker.has_ext)
			outbox_flush();
		worker_lock();
		if (!--endpoint->sa_requests && endpoint->is_closing)
			pthread_cond_signal(&service.handler_returned);
	}
}

/* Once for each run of one error. */
static void log_send_errors(void)
{
	char name[IBV_SYSFS_NAME_MAX];
	int error = 0, number = 0;

	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		if (!error && port->sa.send_error != port->logged_send_error) {
			error = port->logged_send_error = port->sa.send_error;
			number = port->public.port_num;
			COPY_TEXT(name, port->public.dev->verbs->device->name);
		}
	if (!error)
		return;
	worker_unlock();
	acm_write(0, "%s port %d: cannot send to the SA: %s (errno %d)", name, number,
		  strerror(error), error);
	worker_lock();
}

static bool sa_is_away(const struct port *port)
{
	return port->sa.state == SA_SILENT || port->sa.state == SA_ABSENT;
}

/* Only with extensions, so this is the one thread that could close a port. */
static void tell_of_absent_sas(void)
{
	OBJECTS_FOREACH(port, port, OBJECT_PORT) {
		const bool is_news = sa_is_away(port) && !port->sa_was_away;

		port->sa_was_away = sa_is_away(port);
		if (is_news && worker.ext.sa_went_away) {
			worker_unlock();
			worker.ext.sa_went_away(port->object.context);
			outbox_flush();
			worker_lock();
		}
	}
}

static void finish_turn(void)
{
	/* Before the handlers, whose answers may take all the statistics along. */
	outbox_statistics_changed();
	log_send_errors();
	run_handlers();
	tell_of_absent_sas();
	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		clock_arm(port->sa.due_us);
	outbox_statistics_changed();
}

static void port_receive(struct port *port)
{
	/* Asking for no more than is expected saves the read that finds nothing. */
	for (unsigned left = MIN(MAX(port->sa.flying, 1U), (unsigned)PACKETS_PER_TURN);
	     left && port->sa.fd >= 0; left--) {
		struct umad_sa_packet report;
		const int result = sa_queue_receive(&port->sa, &report, now_us());

		if (result == -EAGAIN)
			return;
		if (result == -ENOMEM)
			worker_fail("there is no memory for a reply from the SA");
		/* The adapter is going away. Sends now fail at once, until the port is closed. */
		if (result < 0)
			sa_port_close(port);
		/* Only with extensions, so this is the one thread that could close the port. */
		if (result == 1 && worker.ext.sa_report) {
			run_handlers();
			worker_unlock();
			worker.ext.sa_report(port->object.context, &report);
			outbox_flush();
			worker_lock();
		}
	}
}

static void packets_ready(struct watch *watch UNUSED, uint32_t events UNUSED)
{
	worker_lock();
	OBJECTS_FOREACH(port, port, OBJECT_PORT)
		port_receive(port);
	finish_turn();
	worker_unlock();
}

static void clock_ready(struct watch *watch, uint32_t events UNUSED)
{
	uint64_t expiries;

	worker_lock();
	if (read(watch->fd, &expiries, sizeof(expiries)) > 0)
		service.clock_due_us = UINT64_MAX;
	/* After this process was held up, replies that have come must not be taken for lost. */
	OBJECTS_FOREACH(port, port, OBJECT_PORT) {
		if (port->sa.flying)
			port_receive(port);
		sa_queue_expire(&port->sa, now_us());
	}
	finish_turn();
	worker_unlock();
}

static void *run_thread(void *loop)
{
	for (;;)
		loop_turn(loop);
	return NULL;
}

static unsigned kernel_slots(void)
{
	FILE *file = fopen("/sys/module/ib_core/parameters/recv_queue_size", "re");
	unsigned long size = DEFAULT_RECV_QUEUE_SIZE;
	char text[16];

	if (file && fgets(text, sizeof(text), file))
		size = strtoul(text, NULL, 10);
	if (file)
		fclose(file);
	return (unsigned)MIN(MAX(size / RECV_QUEUE_PER_SLOT, 2), SA_MAX_SLOTS);
}

int sa_service_start(void)
{
	static struct loop own_loop;
	pthread_t thread;
	int error = worker.has_ext ? 0 : loop_open(&own_loop);

	if (error)
		return error;
	service.slots = kernel_slots();
	service.loop = worker.has_ext ? &worker.loop : &own_loop;
	service.clock.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	error = service.clock.fd < 0 ? -errno : loop_add(service.loop, &service.clock);
	if (error || worker.has_ext)
		return error;
	return -pthread_create(&thread, NULL, run_thread, &own_loop);
}

int sa_port_open(struct port *port, int umad_fd, uint32_t agent, const struct ipc_sm *sm)
{
	port->sa = (struct sa_queue){
		.fd = umad_fd,
		.read = read,
		.agent = agent,
		.sm = *sm,
		.depth = (unsigned)worker.options.sa_depth,
		.slots = service.slots,
		.timeout_ms = (uint32_t)MAX(worker.options.timeout, 1),
		.retries = (unsigned)worker.options.retries,
		.finished = &service.finished,
		.statistics = &outbox_statistics,
	};
	sa_queue_init(&port->sa);
	service.packets.fd = umad_fd;
	return loop_add(service.loop, &service.packets);
}

void sa_port_close(struct port *port)
{
	if (port->sa.fd >= 0)
		epoll_ctl(service.loop->epoll_fd, EPOLL_CTL_DEL, port->sa.fd, NULL);
	close_fd(&port->sa.fd);
}

void sa_port_redirect(struct port *port, const struct ipc_sm *sm)
{
	worker_lock();
	sa_queue_redirect(&port->sa, sm, now_us());
	port->sa_was_away = false;
	clock_arm(port->sa.due_us);
	outbox_statistics_changed();
	worker_unlock();
}

void sa_port_probe(uint64_t id)
{
	struct port *port = object_find(OBJECT_PORT, id);

	if (!port) {
		IPC_BODY(SA_STATUS, unknown);
		unknown.port = id;
		unknown.ends_probe = 1;
		broker_send(IPC(SA_STATUS, &unknown));
		return;
	}
	worker_lock();
	sa_queue_ping(&port->sa, now_us());
	clock_arm(port->sa.due_us);
	log_send_errors();
	outbox_statistics_changed();
	worker_unlock();
}

void sa_endpoint_drain(struct endpoint *endpoint)
{
	struct port *port = (struct port *)endpoint->object.parent;

	worker_lock();
	endpoint->is_closing = true;
	sa_queue_cancel(&port->sa, endpoint->object.id, now_us());
	clock_arm(port->sa.due_us);
	while (endpoint->sa_requests)
		if (worker.has_ext)
			run_handlers();
		else
			pthread_cond_wait(&service.handler_returned, &worker.lock);
	worker_unlock();
}

struct acm_sa_mad *acm_alloc_sa_mad(const struct acm_endpoint *public, void *context,
				    void (*handler)(struct acm_sa_mad *))
{
	const struct endpoint *endpoint;
	struct provider_mad *mad;

	worker_lock();
	endpoint = endpoint_from_public(public);
	mad = endpoint ? calloc(1, sizeof(*mad)) : NULL;
	if (mad) {
		mad->request.mad.context = context;
		mad->request.owner = endpoint->object.id;
		mad->handler = handler ? handler : acm_free_sa_mad;
	}
	worker_unlock();
	return mad ? &mad->request.mad : NULL;
}

void acm_free_sa_mad(struct acm_sa_mad *public)
{
	struct provider_mad *mad;

	if (!public)
		return;
	mad = mad_from_public(public);
	worker_lock();
	/* Freed while the queue has it: the provider has lost interest in the reply. */
	if (mad->is_queued) {
		mad->handler = acm_free_sa_mad;
	} else {
		free(mad->request.long_records);
		free(mad);
	}
	worker_unlock();
}

static int submit(struct provider_mad *mad, uint32_t user)
{
	struct endpoint *endpoint = object_find(OBJECT_ENDPOINT, mad->request.owner);
	struct port *port;
	int error;

	if (mad->is_queued)
		return -EALREADY;
	if (!endpoint || endpoint->is_closing)
		return -ENODEV;
	port = (struct port *)endpoint->object.parent;
	if (port->sa.fd < 0)
		return -ENODEV;
	free(mad->request.long_records);
	mad->request.long_records = NULL;
	mad->request.records_length = 0;
	error = sa_queue_submit(&port->sa, &mad->request, user, now_us());
	if (error)
		return error;
	mad->is_queued = true;
	endpoint->sa_requests++;
	endpoint->sa_requests_ever++;
	endpoint->has_asked_sa = true;
	clock_arm(port->sa.due_us);
	return 0;
}

int acm_send_sa_mad_for(struct acm_sa_mad *mad, uint32_t user)
{
	int error;

	worker_lock();
	error = submit(mad_from_public(mad), user);
	worker_unlock();
	return error;
}

int acm_post_sa_mad(const struct acm_port *public, const struct umad_sa_packet *mad)
{
	struct port *port;
	int error;

	worker_lock();
	port = port_from_public(public);
	error = port && port->sa.fd >= 0 ? sa_queue_post(&port->sa, mad) : -ENODEV;
	worker_unlock();
	return error;
}

bool acm_sa_is_away(const struct acm_port *public)
{
	const struct port *port = port_from_public(public);

	return port && sa_is_away(port);
}

const void *acm_sa_mad_records(const struct acm_sa_mad *mad, size_t *length)
{
	const struct sa_request *request = &mad_from_public(mad)->request;

	*length = request->records_length;
	if (mad->umad.status)
		return NULL;
	return request->long_records ? request->long_records : mad->sa_mad.data;
}
