/*
 * An ordinary librdmacm program that checks what it is told. It retries after EINTR, as it should.
 *
 *   resolver [OPTION=N]... IP/LID...     asks for each destination in turn, and prints counts
 *   resolver listen IP|any LID           accepts UD connections (SIDR), and replies with LID; with
 *                                        0, with that of the port that the request came in on
 *
 *   count=N      look-ups in each process
 *   info=1       rdma_getaddrinfo(), and not rdma_resolve_addr() and rdma_resolve_route()
 *   endpoint=1   rdma_getaddrinfo() and rdma_create_ep()
 *   connect=1    also connects; the listener has to reply with the LID
 *   alarm=US     a periodic signal; restart=1 gives its handler SA_RESTART
 *   gap=US       sleeps for up to twice this long between look-ups
 *   children=N   forks after its first look-up; parent and children then ask at once
 *   burst=1      starts all of its look-ups before it waits for any
 *   warm=1       first asks for each destination once, with no signal and uncounted
 *   event=ID     counts that tracepoint on the whole (one-CPU) machine
 *
 * The look-ups run in child processes, which are ended when none has made progress for 5 s.
 */
#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/sa.h>
#include <linux/perf_event.h>
#include <rdma/rdma_cma.h>

#include <util/base.h>

enum {
	PORT = 7174,
	ANY_QP = 77, /* no datagram follows, so a connection needs no real queue pair */
	MAX_PEERS = 256,
	MAX_PROCESSES = 64,
	TIMEOUT_MS = 2000,
	STUCK_S = 5,
};

enum result {
	RIGHT,
	WRONG,
	NO_PATH,
	WRONG_HOST,
	REFUSED,
	UNANSWERED,
	RESULTS
};

struct peer {
	struct sockaddr_in address;
	long lid;
};

struct tally {
	long results[RESULTS], asked;
	bool done;
};

/* In memory that all the processes share. The time and the events are the first one's. */
struct report {
	long nanoseconds, events;
	struct tally tallies[MAX_PROCESSES];
};

static struct {
	long count, info, endpoint, connect, alarm, restart, gap, children, burst, warm, event;
} options = {.count = 1};

static struct peer peers[MAX_PEERS];
static int peer_count;
static struct rdma_event_channel *channel;
static struct report *report;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void open_channel(void)
{
	channel = rdma_create_event_channel();
	if (!channel)
		err(2, "rdma_create_event_channel");
}

static struct rdma_cm_event *next_event(void)
{
	struct rdma_cm_event *event;

	while (rdma_get_cm_event(channel, &event))
		if (errno != EINTR)
			err(2, "rdma_get_cm_event");
	return event;
}

static bool arrives(enum rdma_cm_event_type wanted)
{
	struct rdma_cm_event *event = next_event();
	const bool is_wanted = event->event == wanted;

	rdma_ack_cm_event(event);
	return is_wanted;
}

/* ---- Look-ups ---- */

static enum result judge(__be16 dlid, const struct peer *peer)
{
	return be16toh(dlid) == peer->lid ? RIGHT : WRONG;
}

static enum result connect_to(struct rdma_cm_id *id, const struct peer *peer)
{
	struct pollfd events = {channel->fd, POLLIN, 0};
	enum result result = REFUSED;
	struct rdma_cm_event *event;
	__be16 lid;
	int ready;

	if (rdma_connect(id, &(struct rdma_conn_param){.qp_num = ANY_QP}))
		err(2, "rdma_connect");
	do
		ready = poll(&events, 1, TIMEOUT_MS);
	while (ready < 0 && errno == EINTR);
	if (ready <= 0)
		return UNANSWERED;
	event = next_event();
	if (event->event == RDMA_CM_EVENT_ESTABLISHED) {
		memcpy(&lid, event->param.ud.private_data, sizeof(lid));
		result = judge(lid, peer) == RIGHT ? RIGHT : WRONG_HOST;
	}
	rdma_ack_cm_event(event);
	return result;
}

static struct rdma_cm_id *start_resolving(struct peer *peer)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, peer, RDMA_PS_UDP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer->address, TIMEOUT_MS))
		err(2, "rdma_resolve_addr");
	return id;
}

static enum result ask_cm(struct peer *peer)
{
	struct rdma_cm_id *id = start_resolving(peer);
	enum result result = NO_PATH;

	if (arrives(RDMA_CM_EVENT_ADDR_RESOLVED) && !rdma_resolve_route(id, TIMEOUT_MS) &&
	    arrives(RDMA_CM_EVENT_ROUTE_RESOLVED))
		result = judge(id->route.path_rec->dlid, peer);
	if (options.connect && result != NO_PATH) {
		const enum result connection = connect_to(id, peer);

		if (connection != RIGHT)
			result = connection;
	}
	rdma_destroy_id(id);
	return result;
}

static enum result ask_info(struct peer *peer)
{
	const struct rdma_addrinfo hints = {
		.ai_family = AF_INET,
		.ai_port_space = RDMA_PS_UDP,
		.ai_qp_type = IBV_QPT_UD,
		.ai_dst_addr = (struct sockaddr *)&peer->address,
		.ai_dst_len = sizeof(peer->address),
	};
	enum result result = NO_PATH;
	struct rdma_addrinfo *found;
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(NULL, NULL, &hints, &found))
		err(2, "rdma_getaddrinfo");
	if (!options.endpoint && found->ai_route_len)
		result = judge(((struct ibv_path_data *)found->ai_route)->path.dlid, peer);
	if (options.endpoint && !rdma_create_ep(&id, found, NULL, NULL)) {
		result = judge(id->route.path_rec->dlid, peer);
		rdma_destroy_ep(id);
	}
	rdma_freeaddrinfo(found);
	return result;
}

static enum result ask(struct peer *peer)
{
	return options.info || options.endpoint ? ask_info(peer) : ask_cm(peer);
}

static void ask_at_once(struct tally *tally)
{
	struct rdma_cm_id **ids = calloc(options.count, sizeof(struct rdma_cm_id *));

	if (!ids)
		err(2, "calloc");
	for (long i = 0; i < options.count; i++)
		ids[i] = start_resolving(&peers[i % peer_count]);
	for (long i = 0; i < options.count; i++)
		if (!arrives(RDMA_CM_EVENT_ADDR_RESOLVED))
			errx(2, "an address was not resolved");
	for (long i = 0; i < options.count; i++)
		if (rdma_resolve_route(ids[i], TIMEOUT_MS))
			err(2, "rdma_resolve_route");
	for (; tally->asked < options.count; tally->asked++) {
		struct rdma_cm_event *event = next_event();
		enum result result = NO_PATH;

		if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
			result = judge(event->id->route.path_rec->dlid, event->id->context);
		tally->results[result]++;
		rdma_ack_cm_event(event);
	}
	free(ids);
}

static void sleep_a_while(void)
{
	const long nanoseconds = random() % (2000 * options.gap);
	struct timespec left = {nanoseconds / 1000000000, nanoseconds % 1000000000};

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

static void ask_in_turn(struct tally *tally, int first_peer)
{
	for (; tally->asked < options.count; tally->asked++) {
		tally->results[ask(&peers[(first_peer + tally->asked) % peer_count])]++;
		if (options.gap)
			sleep_a_while();
	}
}

/* ---- The processes ---- */

static void only_interrupt(int signal_number UNUSED)
{
}

static void work(int process)
{
	const struct timeval period = {options.alarm / 1000000, options.alarm % 1000000};
	const struct sigaction action = {.sa_handler = only_interrupt,
					 .sa_flags = options.restart ? SA_RESTART : 0};
	struct tally *tally = &report->tallies[process];

	open_channel();
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
	if (options.burst)
		ask_at_once(tally);
	else
		ask_in_turn(tally, process);
	tally->done = true;
}

static int open_event_counter(void)
{
	struct perf_event_attr what = {
		.type = PERF_TYPE_TRACEPOINT, .size = sizeof(what), .config = options.event};
	const int counter = (int)syscall(SYS_perf_event_open, &what, -1, 0, -1, 0);

	if (counter < 0)
		err(2, "tracepoint %ld", options.event);
	return counter;
}

static void work_and_measure(void)
{
	const int counter = options.event ? open_event_counter() : -1;
	const long start = now_ns();

	work(0);
	report->nanoseconds = now_ns() - start;
	if (counter >= 0 && read(counter, &report->events, sizeof(report->events)) < 0)
		err(2, "tracepoint %ld", options.event);
}

/* A look-up before fork() leaves the children with whatever librdmacm has opened for it. */
static void run_processes(void)
{
	const int first_look_ups = options.warm ? peer_count : options.children > 0;

	open_channel();
	rdma_free_devices(rdma_get_devices(NULL));
	for (int i = 0; i < first_look_ups; i++)
		ask(&peers[i]);
	for (int process = 1; process <= options.children; process++) {
		if (fork() == 0) {
			work(process);
			_exit(0);
		}
	}
	work_and_measure();
	while (wait(NULL) > 0 || errno == EINTR)
		;
}

static struct tally add_up(int *unfinished)
{
	struct tally total = {0};

	*unfinished = 0;
	for (int process = 0; process <= options.children; process++) {
		const struct tally *tally = &report->tallies[process];

		total.asked += tally->asked;
		*unfinished += !tally->done;
		for (int result = 0; result < RESULTS; result++)
			total.results[result] += tally->results[result];
	}
	return total;
}

static void supervise(void)
{
	long asked_before = -1;
	sigset_t ended;
	int unfinished;
	pid_t first;

	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (report == MAP_FAILED)
		err(2, "mmap");
	sigemptyset(&ended);
	sigaddset(&ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &ended, NULL);
	first = fork();
	if (first < 0)
		err(2, "fork");
	if (first == 0) {
		setpgid(0, 0);
		run_processes();
		_exit(0);
	}
	while (sigtimedwait(&ended, NULL, &(struct timespec){STUCK_S, 0}) < 0) {
		const long asked = add_up(&unfinished).asked;

		if (asked == asked_before)
			kill(-first, SIGKILL);
		asked_before = asked;
	}
}

static void print_report(void)
{
	int unfinished;
	const struct tally total = add_up(&unfinished);

	printf("asked=%ld right=%ld wrong=%ld no_path=%ld", total.asked, total.results[RIGHT],
	       total.results[WRONG], total.results[NO_PATH]);
	if (options.connect)
		printf(" wrong_host=%ld refused=%ld unanswered=%ld", total.results[WRONG_HOST],
		       total.results[REFUSED], total.results[UNANSWERED]);
	printf(" stuck=%d ns_each=%ld", unfinished, report->nanoseconds / options.count);
	if (options.event)
		printf(" events_each=%.1f", (double)report->events / (double)options.count);
	printf("\n");
}

/* ---- The listener ---- */

static void accept_with_lid(struct rdma_cm_id *id, uint16_t lid)
{
	struct ibv_port_attr port = {.lid = lid};
	__be16 reply;

	if (!lid && ibv_query_port(id->verbs, id->port_num, &port))
		err(2, "ibv_query_port");
	reply = htobe16(port.lid);
	rdma_accept(id, &(struct rdma_conn_param){.private_data = &reply,
						  .private_data_len = sizeof(reply),
						  .qp_num = ANY_QP});
	rdma_destroy_id(id);
}

static void serve(const char *ip, uint16_t lid)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
	struct rdma_cm_id *listener;

	if (strcmp(ip, "any") && inet_pton(AF_INET, ip, &address.sin_addr) != 1)
		errx(2, "%s is not an IPv4 address", ip);
	open_channel();
	if (rdma_create_id(channel, &listener, NULL, RDMA_PS_UDP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&address) || rdma_listen(listener, 1024))
		err(2, "rdma_listen");
	for (;;) {
		struct rdma_cm_event *event = next_event();
		const bool is_request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
		struct rdma_cm_id *id = event->id;

		rdma_ack_cm_event(event);
		if (is_request)
			accept_with_lid(id, lid);
	}
}

/* ---- The command line ---- */

static long *option_named(const char *name)
{
	const struct {
		const char *name;
		long *value;
	} known[] = {
		{"count", &options.count},	 {"info", &options.info},
		{"endpoint", &options.endpoint}, {"connect", &options.connect},
		{"alarm", &options.alarm},	 {"restart", &options.restart},
		{"gap", &options.gap},		 {"children", &options.children},
		{"burst", &options.burst},	 {"warm", &options.warm},
		{"event", &options.event},
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!strcmp(name, known[i].name))
			return known[i].value;
	errx(2, "%s is neither an option nor an IPv4 address", name);
}

static void parse_word(char *word)
{
	const char *name = strsep(&word, "=/");
	const long number = word ? strtol(word, NULL, 10) : 0;
	struct peer peer = {{.sin_family = AF_INET, .sin_port = htons(PORT)}, number};

	if (inet_pton(AF_INET, name, &peer.address.sin_addr) != 1)
		*option_named(name) = number;
	else if (peer_count == MAX_PEERS)
		errx(2, "more than %d destinations", MAX_PEERS);
	else
		peers[peer_count++] = peer;
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "listen"))
		serve(argv[2], strtoul(argv[3], NULL, 10));
	for (int i = 1; i < argc; i++)
		parse_word(argv[i]);
	if (!peer_count || options.count < 1 || options.children >= MAX_PROCESSES)
		errx(2, "usage: resolver [OPTION=N]... IP/LID... | resolver listen IP|any LID");
	supervise();
	print_report();
	return 0;
}
