/*
 * The kernel multicasts each path query, waits 2 s for a reply, and then asks the SA. If no socket
 * takes the query, or the reply is an error, it asks the SA at once. So the rule is to take a query
 * only while a reply can follow.
 *
 * Replies go to the monitor through a pipe, a batch for each turn, and the broker never waits for
 * it. If the monitor stops reading, a socket filter turns every query away until it has caught up.
 * That has the effect of leaving the multicast group, which it would take root to join again.
 */
#include "broker/clients/kernel.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <sys/ioctl.h>

#include "broker/base/broker.h"
#include "broker/clients/codecs.h"
#include "broker/host/adapter.h"
#include "broker/host/netlink.h"
#include "broker/resolve/request.h"

/* The kernel shows this setting only in the first network namespace. */
#define ONLY_IN_FIRST_NAMESPACE "/proc/sys/net/core/netdev_max_backlog"

enum {
	/* Room for 12,000 queries or more. What does not fit goes to the SA at once. */
	QUERY_BUFFER_BYTES = 8 << 20,
	REPLY_BUFFER_BYTES = 1 << 20,
	STALL_MS = 250,
};

static void queries_ready(struct watch *watch, uint32_t events);
static void check_monitor(struct timer *timer);

static struct watch queries = {-1, EPOLLIN, queries_ready};
static enum kernel_state state;
static bool has_queries, is_in_other_namespace;

static struct {
	int pipe;
	struct kernel_reply batch[KERNEL_REPLY_BATCH];
	size_t count;
	uint64_t written_bytes;
	uint64_t due_bytes; /* what the monitor must have read when the timer fires */
	struct timer timer;
} replies = {.pipe = -1, .timer.expired = check_monitor};

enum kernel_state kernel_state(void)
{
	return is_in_other_namespace ? KERNEL_OTHER_NAMESPACE : state;
}

static void enter_state(enum kernel_state new_state)
{
	struct sock_filter take_nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog filter = {.len = 1, .filter = &take_nothing};

	state = new_state;
	setsockopt(queries.fd, SOL_SOCKET,
		   state == KERNEL_SERVED ? SO_DETACH_FILTER : SO_ATTACH_FILTER, &filter,
		   sizeof(filter));
}

static void watch_monitor(void)
{
	replies.due_bytes = replies.written_bytes;
	timer_start(&loop, &replies.timer, STALL_MS);
}

static void check_monitor(struct timer *timer UNUSED)
{
	int unread = 0;
	bool is_late;

	ioctl(replies.pipe, FIONREAD, &unread);
	is_late = replies.written_bytes - (uint64_t)unread < replies.due_bytes;
	if (is_late && state == KERNEL_SERVED) {
		log_warning("ibacm-monitor is stalled; the kernel asks the SA meanwhile");
		enter_state(KERNEL_MONITOR_STALLED);
	} else if (!is_late && state == KERNEL_MONITOR_STALLED) {
		log_notice("ibacm-monitor is running again");
		enter_state(KERNEL_SERVED);
	}
	if (unread || state == KERNEL_MONITOR_STALLED)
		watch_monitor();
}

/* The pipe holds more than can be asked before a stall is noticed. The kernel outlives a loss. */
static void replies_send(void)
{
	const ssize_t size =
		write(replies.pipe, replies.batch, replies.count * sizeof(*replies.batch));

	replies.count = 0;
	replies.written_bytes += (uint64_t)MAX(size, 0);
	if (!timer_is_running(&replies.timer))
		watch_monitor();
}

static void reply(const struct kernel_ticket *ticket, const struct answer *answer)
{
	kernel_reply_build(&replies.batch[replies.count++], ticket, answer);
	if (replies.count == KERNEL_REPLY_BATCH)
		replies_send();
}

static void answered(void *ticket, const struct answer *answer)
{
	reply(ticket, answer);
	free(ticket);
}

static void asked(struct nlmsghdr *message)
{
	static struct kernel_ticket *spare; /* so that a hit allocates nothing */
	struct kernel_ticket ticket;
	struct answer answer;
	struct query query;
	uint8_t status;

	if (RDMA_NL_GET_CLIENT(message->nlmsg_type) != RDMA_NL_LS)
		return;
	totals.kernel_requests++;
	status = kernel_parse(message, &ticket, &query);
	if (!spare)
		spare = malloc(sizeof(*spare));
	if (status || !spare) {
		answer = answer_refused(status ? REFUSAL_MALFORMED : REFUSAL_LIMIT);
		totals_record(NULL, &kernel_user, &answer, 0);
	} else if (request_start(&query, &kernel_user, answered, spare, &answer)) {
		*spare = ticket;
		spare = NULL;
		return;
	}
	reply(&ticket, &answer);
}

static void queries_ready(struct watch *watch UNUSED, uint32_t events UNUSED)
{
	has_queries = true;
}

/*
 * The kernel keeps the path that it is told, so a port's events must be seen before any query that
 * follows them. The first query was there before this turn, which has therefore had those events.
 */
static void queries_take(void)
{
	const int count = netlink_receive(queries.fd);

	if (count > 1 || loop.batch_size == LOOP_BATCH)
		adapters_take_events();
	netlink_deliver(count, asked);
}

void kernel_serve(void)
{
	if (has_queries)
		queries_take();
	has_queries = false;
	if (replies.count)
		replies_send();
}

static int listen_on(int fd)
{
	const int size = QUERY_BUFFER_BYTES;
	int error;

	if (fd < 0)
		return fd;
	queries.fd = fd;
	enter_state(KERNEL_NOT_LISTENING);
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size));
	error = loop_add(&loop, &queries);
	if (error)
		close_fd(&queries.fd);
	return error;
}

int kernel_open(int fd)
{
	int ends[2], error;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	replies.pipe = ends[1];
	fcntl(replies.pipe, F_SETFL, O_NONBLOCK);
	fcntl(replies.pipe, F_SETPIPE_SZ, REPLY_BUFFER_BYTES);
	is_in_other_namespace = access(ONLY_IN_FIRST_NAMESPACE, F_OK) && errno == ENOENT;
	error = listen_on(fd >= 0 ? fd : netlink_open(NETLINK_RDMA, 1U << (RDMA_NL_GROUP_LS - 1)));
	if (error)
		log_from(NULL, error == -EPROTONOSUPPORT ? LOG_INFO : LOG_WARNING,
			 "the kernel will ask the SA for its own paths: RDMA netlink: %s",
			 strerror(-error));
	return ends[0];
}

void kernel_start(void)
{
	if (queries.fd >= 0)
		enter_state(KERNEL_SERVED);
}

void kernel_stop(void)
{
	enter_state(KERNEL_NOT_LISTENING);
}
